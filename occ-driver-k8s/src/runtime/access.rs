//! Asking the API server whether we may work in a namespace.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, stream};
use k8s_openapi::api::{
    authorization::v1::{ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec},
    rbac::v1::PolicyRule,
};
use occ_driver::Error;

use super::{Partition, feed::Feed};
use crate::{api::Server, rbac};

const PARALLEL_CHECKS: usize = 16;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Verdict {
    Granted,
    /// A namespace that is being deleted loses its RoleBindings before our finalizers can run. So objects that
    /// are being deleted are still reconciled, for the kinds on which some cluster-wide grant allows it.
    Denied {
        right: String,
        finalizable: Vec<Feed>,
    },
}

pub(super) type Verdicts = BTreeMap<Partition, Verdict>;

/// The latest answers for each namespace.
pub(super) struct Checks {
    rights: Rights,
    to_finalize: Vec<(Feed, Rights)>,
    known: BTreeMap<Partition, (Lack, Verdict)>,
    round: usize,
}

impl Checks {
    pub(super) fn new(rules: Vec<PolicyRule>, reconciled: &[Feed]) -> Self {
        let to_finalize = reconciled.iter().map(|feed| {
            (
                feed.clone(),
                Rights::of(vec![feed.rule(&["list", "patch", "watch"])]),
            )
        });
        Self {
            rights: Rights::of(rules),
            to_finalize: to_finalize.collect(),
            known: BTreeMap::new(),
            round: 0,
        }
    }

    /// Also says whether every look-up succeeded. Where one failed, the last verdict stands.
    pub(super) async fn judge(
        &mut self,
        server: &Server,
        wanted: BTreeSet<Partition>,
        is_recheck: bool,
    ) -> (Verdicts, bool) {
        self.known.retain(|partition, _| wanted.contains(partition));
        self.round += usize::from(is_recheck);
        let due = wanted
            .into_iter()
            .filter(|partition| is_recheck || !self.known.contains_key(partition));
        let checks: Vec<_> = due.map(|partition| self.check(server, partition)).collect();
        let answers: Vec<_> = stream::iter(checks)
            .buffer_unordered(PARALLEL_CHECKS)
            .collect()
            .await;
        let failure = answers.iter().find_map(|answer| answer.as_ref().err());
        let is_complete = failure
            .inspect(|error| tracing::warn!(%error, "cannot check our rights"))
            .is_none();
        self.known.extend(answers.into_iter().flatten());
        (
            self.known
                .iter()
                .map(|(partition, (_, verdict))| (partition.clone(), verdict.clone()))
                .collect(),
            is_complete,
        )
    }

    async fn check(
        &self,
        server: &Server,
        partition: Partition,
    ) -> Result<(Partition, (Lack, Verdict)), Error> {
        let before = self.known.get(&partition).map(|(lack, _)| *lack);
        let Some(lack) = self
            .rights
            .check(server, &partition, before, self.round)
            .await?
        else {
            return Ok((partition, (None, Verdict::Granted)));
        };
        let mut finalizable = Vec::new();
        for (feed, rights) in &self.to_finalize {
            finalizable.extend(
                rights
                    .check(server, &partition, None, 0)
                    .await?
                    .is_none()
                    .then(|| feed.clone()),
            );
        }
        Ok((
            partition,
            (
                Some(lack),
                Verdict::Denied {
                    right: self.rights.describe(lack),
                    finalizable,
                },
            ),
        ))
    }
}

/// Each single right in some rules.
#[derive(Clone, Debug, Default)]
struct Rights(Vec<ResourceAttributes>);

/// `None` if all rights are held, and otherwise the position of one that is not.
type Lack = Option<usize>;

impl Rights {
    fn of(rules: Vec<PolicyRule>) -> Self {
        let mut rights = Vec::new();
        for rule in rbac::merge([rules]) {
            let first = |names: &Option<Vec<String>>| names.iter().flatten().next().cloned();
            let Some(path) = first(&rule.resources) else {
                continue;
            };
            let (resource, subresource) = path
                .split_once('/')
                .map_or((&*path, None), |(resource, sub)| {
                    (resource, Some(sub.to_owned()))
                });
            rights.extend(rule.verbs.iter().map(|verb| ResourceAttributes {
                verb: Some(verb.clone()),
                group: first(&rule.api_groups),
                resource: Some(resource.to_owned()),
                subresource: subresource.clone(),
                name: first(&rule.resource_names),
                ..ResourceAttributes::default()
            }));
        }
        Self(rights)
    }

    fn describe(&self, position: usize) -> String {
        let right = self.0.get(position).cloned().unwrap_or_default();
        let path: Vec<_> = right
            .resource
            .into_iter()
            .chain(right.subresource)
            .collect();
        format!(
            "the operator may not {} {}",
            right.verb.unwrap_or_default(),
            path.join("/")
        )
    }

    /// A new namespace is asked about every right. One that had them all is asked about one, another in each
    /// `round`, which at once finds a RoleBinding gone; one that lacked a right is asked about that first.
    async fn check(
        &self,
        server: &Server,
        partition: &Partition,
        before: Option<Lack>,
        round: usize,
    ) -> Result<Lack, Error> {
        let probe = before
            .and_then(|lack| lack.or(round.checked_rem(self.0.len())))
            .unwrap_or(0);
        let lack = self
            .first_lacking(server, partition, (probe..self.0.len()).take(1))
            .await?;
        if lack.is_some() || before == Some(None) {
            return Ok(lack);
        }
        self.first_lacking(
            server,
            partition,
            (0..self.0.len()).filter(|position| *position != probe),
        )
        .await
    }

    async fn first_lacking(
        &self,
        server: &Server,
        partition: &Partition,
        positions: impl Iterator<Item = usize>,
    ) -> Result<Lack, Error> {
        let reviews = server.cluster_wide();
        for position in positions {
            let attributes = ResourceAttributes {
                namespace: partition.as_ref().map(ToString::to_string),
                ..self.0[position].clone()
            };
            let spec = SelfSubjectAccessReviewSpec {
                resource_attributes: Some(attributes),
                non_resource_attributes: None,
            };
            let review = reviews
                .create(&SelfSubjectAccessReview {
                    spec,
                    ..SelfSubjectAccessReview::default()
                })
                .await?;
            if !review.status.is_some_and(|status| status.allowed) {
                return Ok(Some(position));
            }
        }
        Ok(None)
    }
}

//! Asking the API server whether we may work in a namespace.

use k8s_openapi::api::{
    authorization::v1::{ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec},
    rbac::v1::PolicyRule,
};
use kube::Api;
use occ_driver::Error;

use super::Partition;
use crate::{api::Server, rbac};

/// Each single right in some rules.
#[derive(Clone, Debug, Default)]
pub(super) struct Rights(Vec<ResourceAttributes>);

/// `None` if all rights are held, and otherwise the position of one that is not.
pub(super) type Lack = Option<usize>;

impl Rights {
    pub(super) fn of(rules: Vec<PolicyRule>) -> Self {
        let mut rights = Vec::new();
        for rule in rbac::merge([rules]) {
            let first = |names: &Option<Vec<String>>| names.iter().flatten().next().cloned();
            let Some(path) = first(&rule.resources) else { continue };
            let (resource, subresource) = path
                .split_once('/')
                .map_or((&*path, None), |(resource, sub)| (resource, Some(sub.to_owned())));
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

    pub(super) fn describe(&self, position: usize) -> String {
        let right = self.0.get(position).cloned().unwrap_or_default();
        let path: Vec<_> = right.resource.into_iter().chain(right.subresource).collect();
        format!("the operator may not {} {}", right.verb.unwrap_or_default(), path.join("/"))
    }

    /// A new namespace is asked about every right. One that had them all is asked about one, another in each
    /// `round`, which at once finds a RoleBinding gone; one that lacked a right is asked about that first.
    pub(super) async fn check(
        &self,
        server: &Server,
        partition: &Partition,
        before: Option<Lack>,
        round: usize,
    ) -> Result<Lack, Error> {
        let probe = before.and_then(|lack| lack.or(round.checked_rem(self.0.len()))).unwrap_or(0);
        let lack = self.first_lacking(server, partition, (probe..self.0.len()).take(1)).await?;
        if lack.is_some() || before == Some(None) {
            return Ok(lack);
        }
        self.first_lacking(server, partition, (0..self.0.len()).filter(|position| *position != probe)).await
    }

    async fn first_lacking(
        &self,
        server: &Server,
        partition: &Partition,
        positions: impl Iterator<Item = usize>,
    ) -> Result<Lack, Error> {
        let reviews = server.wrap(Api::all(server.client.clone()), "SelfSubjectAccessReview", None);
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
                .create(&SelfSubjectAccessReview { spec, ..SelfSubjectAccessReview::default() })
                .await?;
            if !review.status.is_some_and(|status| status.allowed) {
                return Ok(Some(position));
            }
        }
        Ok(None)
    }
}

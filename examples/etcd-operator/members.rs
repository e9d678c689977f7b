//! What etcd says about its members, and its say in each restart.

use std::sync::Arc;

use futures::future::join_all;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use occ::{Restart, driver::async_trait, prelude::*};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{gateway::Gateway, spec::peer_url};

/// Under load, a follower that keeps up is still this many entries behind now and then.
const MOST_ENTRIES_BEHIND: u64 = 1000;

#[derive(Clone)]
pub(crate) struct Members {
    pub(crate) gateway: Arc<dyn Gateway>,
    /// The address of the Service for clients.
    pub(crate) address: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Member {
    #[serde(rename = "ID")]
    id: String,
    /// This and the client URLs are empty until the member has first started.
    pub(crate) name: String,
    #[serde(rename = "clientURLs")]
    client_urls: Vec<String>,
    #[serde(skip)]
    status: Value,
}

/// The members as their leader has them.
pub(crate) struct Roster {
    pub(crate) members: Vec<Member>,
    leader: Member,
}

impl Member {
    fn url(&self) -> &str {
        self.client_urls.first().map_or("", String::as_str)
    }

    /// etcd writes its 64-bit numbers as texts.
    fn number(&self, field: &str) -> Option<u64> {
        self.status[field].as_str()?.parse().ok()
    }
}

impl Roster {
    fn has_caught_up(&self, member: &Member) -> bool {
        let applied = member
            .number("raftAppliedIndex")
            .map(|index| index + MOST_ENTRIES_BEHIND);
        member.status["leader"] == self.leader.id && applied >= self.leader.number("raftIndex")
    }

    /// Fails unless the cluster is whole without the member of this name.
    pub(crate) fn check_all_but(&self, name: &str) -> Result<(), Error> {
        let mut others = self
            .members
            .iter()
            .filter(|member| member.name != name || name.is_empty());
        match others.find(|member| !self.has_caught_up(member)) {
            Some(member) if member.name.is_empty() => {
                Err(Error::other("a new member has yet to join"))
            }
            Some(member) => Err(Error::other(format!(
                "the member {} is down or behind",
                member.name
            ))),
            None => Ok(()),
        }
    }
}

impl Members {
    async fn list(&self, url: &str) -> Result<Vec<Member>, Error> {
        let answer = self
            .gateway
            .call(url, "cluster/member/list", json!({}))
            .await?;
        Ok(decode(&answer["members"])?)
    }

    /// The members that whoever is at this address knows of. This needs no leader.
    pub(crate) async fn known_at(&self, address: &str) -> Result<Vec<Member>, Error> {
        // While TLS is being turned on or off, there are members of both kinds.
        match self.list(&format!("https://{address}:2379")).await {
            Ok(members) => Ok(members),
            Err(_) => self.list(&format!("http://{address}:2379")).await,
        }
    }

    pub(crate) async fn roster(&self) -> Result<Roster, Error> {
        let mut members = self.known_at(&self.address).await?;
        let questions = members.iter().map(|member| {
            self.gateway
                .call(member.url(), "maintenance/status", json!({}))
        });
        let statuses = join_all(questions).await;
        for (member, status) in members.iter_mut().zip(statuses) {
            member.status = status.unwrap_or_default();
        }
        let leaders = members
            .iter()
            .filter(|member| member.status["leader"] == member.id);
        let Some(leader) = leaders
            .max_by_key(|member| member.number("raftTerm"))
            .cloned()
        else {
            return Err(Error::other("etcd has no leader"));
        };
        // A follower may not know yet of a member that has just come or gone.
        if self.list(leader.url()).await?.len() != members.len() {
            return Err(Error::other("the members are changing"));
        }
        Ok(Roster { members, leader })
    }

    pub(crate) async fn add(&self, roster: &Roster, address: &str) -> Result<(), Error> {
        let request = json!({"peerURLs": [peer_url(address)]});
        self.gateway
            .call(roster.leader.url(), "cluster/member/add", request)
            .await?;
        Ok(())
    }

    /// Takes one step: a leader first hands over, and is removed by the next call. A member that has never started
    /// has no name yet.
    pub(crate) async fn remove(&self, roster: &Roster, name: &str) -> Result<(), Error> {
        let Some(member) = roster
            .members
            .iter()
            .find(|member| member.name == name || member.name.is_empty())
        else {
            return Err(Error::other(format!("etcd has no member {name}")));
        };
        if member.id == roster.leader.id {
            return self.hand_over(roster).await;
        }
        self.gateway
            .call(
                roster.leader.url(),
                "cluster/member/remove",
                json!({"ID": member.id}),
            )
            .await?;
        Ok(())
    }

    /// The successor is the first of the others, which is the last to go when the cluster shrinks.
    async fn hand_over(&self, roster: &Roster) -> Result<(), Error> {
        let others = roster
            .members
            .iter()
            .filter(|member| member.id != roster.leader.id && roster.has_caught_up(member));
        if let Some(successor) = others.min_by_key(|member| &member.name) {
            let request = json!({"targetID": successor.id});
            self.gateway
                .call(
                    roster.leader.url(),
                    "maintenance/transfer-leadership",
                    request,
                )
                .await?;
        }
        Ok(())
    }
}

#[async_trait]
impl Restart for Members {
    /// With the leader last, one election is enough.
    async fn order(&self, due: &mut [Pod]) -> Result<(), Error> {
        let roster = self.roster().await?;
        due.sort_by_key(|pod| pod.name_any() == roster.leader.name);
        Ok(())
    }

    async fn may_stop(&self, pod: &Pod, _others: &[Pod]) -> Result<(), Error> {
        self.roster().await?.check_all_but(&pod.name_any())
    }

    async fn before_stop(&self, pod: &Pod, _others: &[Pod]) -> Result<(), Error> {
        let roster = self.roster().await?;
        if roster.leader.name == pod.name_any() {
            self.hand_over(&roster).await?;
        }
        Ok(())
    }

    async fn is_back(&self, pod: &Pod) -> Result<bool, Error> {
        let roster = self.roster().await?;
        match roster
            .members
            .iter()
            .find(|member| member.name == pod.name_any())
        {
            Some(member) if !member.status.is_null() => Ok(roster.has_caught_up(member)),
            _ => Err(Error::other("it does not answer")),
        }
    }
}

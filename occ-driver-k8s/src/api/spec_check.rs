//! Asking the server once whether a cached spec is still the newest, before a pass acts on it.

use kube::api::ObjectMeta;
use occ_driver::{Error, ErrorKind};
use tokio::sync::OnceCell;

use super::Objects;
use crate::object::RawObject;

/// Each kind has its own watch, so events can overtake each other. If a user switches to Observe and then
/// edits the ConfigMap, the cache may show the edit first. Without this check, the edit would be undone.
#[derive(Debug)]
pub(crate) struct SpecCheck {
    owners: Objects<RawObject>,
    owner: ObjectMeta,
    is_current: OnceCell<bool>,
}

impl SpecCheck {
    pub(crate) fn new(owners: &Objects<RawObject>, owner: &ObjectMeta) -> Self {
        Self {
            owners: owners.fresh(),
            owner: owner.clone(),
            is_current: OnceCell::new(),
        }
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.is_current.get() == Some(&false)
    }

    /// Notes that another request has just shown the spec to be the newest.
    pub(crate) fn note_that_it_is_current(&self) {
        // An earlier answer stands.
        let _ = self.is_current.set(true);
    }

    /// Fails if the spec is outdated. Only the first call sends a request.
    pub(super) async fn confirm(&self) -> Result<(), Error> {
        if *self
            .is_current
            .get_or_try_init(|| self.ask_server())
            .await?
        {
            return Ok(());
        }
        let message = format!(
            "{} has changed while the operator was working on it; the operator starts again",
            self.owners.describe(self.name())
        );
        Err(Error::new(ErrorKind::Conflict, message))
    }

    fn name(&self) -> &str {
        self.owner.name.as_deref().unwrap_or_default()
    }

    async fn ask_server(&self) -> Result<bool, Error> {
        let Some(live) = self.owners.get(self.name()).await? else {
            return Ok(false);
        };
        Ok(live.metadata.uid == self.owner.uid
            && live.metadata.generation == self.owner.generation
            && live.metadata.deletion_timestamp.is_none())
    }
}

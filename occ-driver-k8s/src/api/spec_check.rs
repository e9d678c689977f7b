//! Asking the server once whether a cached spec is still the newest, before a pass acts on it.

use kube::api::ObjectMeta;
use occ_driver::{Error, ErrorKind};
use tokio::sync::OnceCell;

use super::{Objects, RawObject};

/// Each kind has its own watch. So a hand edit may be seen before the switch to Observe that was made ahead of it.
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

    pub(super) async fn confirm(&self) -> Result<(), Error> {
        let name = self.owner.name.as_deref().unwrap_or_default();
        let ask = || async {
            let is_same = |live: RawObject| {
                live.metadata.uid == self.owner.uid
                    && live.metadata.generation == self.owner.generation
                    && live.metadata.deletion_timestamp.is_none()
            };
            Ok::<_, Error>(self.owners.get(name).await?.is_some_and(is_same))
        };
        if *self.is_current.get_or_try_init(ask).await? {
            return Ok(());
        }
        let message = format!("{} has changed during the pass", self.owners.describe(name));
        Err(Error::new(ErrorKind::Conflict, message))
    }
}

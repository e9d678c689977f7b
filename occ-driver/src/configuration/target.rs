use async_trait::async_trait;
use occ_core::{
    management::{Revision, Write},
    model::Kind,
};

use super::{Configuration, Configurations, Key, Stored, entry::stale};
use crate::{Error, Target};

/// One Configuration as a [`Target`], so that a management policy can keep it.
#[derive(Clone, Debug)]
pub struct ConfigurationTarget {
    service: Configurations,
    key: Key,
    kind: Kind,
}

impl Configurations {
    /// A Configuration as a target. If a policy creates it, it gets this kind.
    pub fn target(&self, key: Key, kind: Kind) -> ConfigurationTarget {
        ConfigurationTarget {
            service: self.clone(),
            key,
            kind,
        }
    }
}

fn revision(stored: Stored) -> Revision {
    Revision::new(stored.configuration.values, stored.version).written_with(stored.target_stamp)
}

#[async_trait]
impl Target for ConfigurationTarget {
    async fn read(&self) -> Result<Option<Revision>, Error> {
        match self.service.read(&self.key).await {
            Err(error) if error.is_not_found() => Ok(None),
            stored => stored.map(revision).map(Some),
        }
    }

    async fn write(&self, write: &Write) -> Result<Revision, Error> {
        let (values, stamp) = (write.document().clone(), Some(write.stamp().clone()));
        let stored = match write.replaces() {
            None => {
                self.service
                    .create_stamped(&self.key, &self.kind, values, stamp)
                    .await
            }
            Some(version) => {
                self.service
                    .update_stamped(&self.key, version, values, stamp)
                    .await
            }
        };
        stored.map(revision).map_err(|error| {
            if error.is_not_found() {
                stale(&self.key)
            } else {
                error
            }
        })
    }

    async fn dry_run(&self, write: &Write) -> Result<(), Error> {
        Ok(self.service.validate(&Configuration::new(
            self.key.clone(),
            self.kind.clone(),
            write.document().clone(),
        ))?)
    }
}

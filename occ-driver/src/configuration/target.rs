//! A Configuration as the target of a management policy.

use async_trait::async_trait;
use occ_core::{
    management::{Revision, Write},
    model::Kind,
};

use super::{
    errors,
    model::{Configuration, Key},
    service::Configurations,
    stored::Stored,
};
use crate::{Error, Target};

#[derive(Clone, Debug)]
struct ConfigurationTarget {
    service: Configurations,
    key: Key,
    kind: Kind,
}

impl Configurations {
    /// A Configuration as a target. If a policy creates it, it gets this kind.
    pub fn target(&self, key: Key, kind: Kind) -> impl Target + use<> {
        ConfigurationTarget {
            service: self.clone(),
            key,
            kind,
        }
    }
}

fn to_revision(stored: Stored) -> Revision {
    Revision::new(stored.configuration.values, stored.version).written_with(stored.target_stamp)
}

#[async_trait]
impl Target for ConfigurationTarget {
    async fn read(&self) -> Result<Option<Revision>, Error> {
        match self.service.read(&self.key).await {
            Ok(stored) => Ok(Some(to_revision(stored))),
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(error),
        }
    }

    async fn write(&self, write: &Write) -> Result<Revision, Error> {
        let Self { service, key, kind } = self;
        let values = write.document().clone();
        let stamp = Some(write.stamp().clone());
        let written = match write.replaces() {
            None => service.create_stamped(key, kind, values, stamp).await,
            Some(version) => service.update_stamped(key, version, values, stamp).await,
        };
        match written {
            Ok(stored) => Ok(to_revision(stored)),
            // For a target, being deleted since the read is a change like any other.
            Err(error) if error.is_not_found() => Err(errors::stale(key)),
            Err(error) => Err(error),
        }
    }

    async fn dry_run(&self, write: &Write) -> Result<(), Error> {
        let values = write.document().clone();
        let configuration = Configuration::new(self.key.clone(), self.kind.clone(), values);
        Ok(self.service.validate(&configuration)?)
    }

    fn description(&self) -> Option<String> {
        Some(format!("the Configuration {}", self.key))
    }
}

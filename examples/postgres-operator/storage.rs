//! Where the servers keep their data.

use k8s_openapi::api::apps::v1::StatefulSet;
use occ::prelude::*;
use serde_json::json;

use crate::spec::Postgres;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Storage {
    /// Each server has a volume that outlasts its pod.
    Claimed,
    /// The data is in an `emptyDir`, as the user has asked.
    Ephemeral,
    /// The StatefulSet has an `emptyDir` that the user has not asked for. It cannot be given claims, and a restart would
    /// lose the data.
    AtRisk,
}

impl Storage {
    pub(crate) fn of(db: &Postgres, existing: Option<&StatefulSet>) -> Result<Self, Error> {
        let has_claims =
            existing.map(|set| !json!(set)["spec"]["volumeClaimTemplates"][0].is_null());
        match (has_claims, db.spec.ephemeral) {
            (Some(true), true) => Err(Error::invalid(
                "spec.ephemeral cannot be set once the servers have volumes; remove it, or create a new object",
            )),
            (Some(false), false) => Ok(Self::AtRisk),
            (_, true) => Ok(Self::Ephemeral),
            (_, false) => Ok(Self::Claimed),
        }
    }

    pub(crate) fn report(self, pass: &Pass) {
        let (reason, message) = match self {
            Self::Claimed => ("OnVolumes", "each server's data outlasts its pod"),
            Self::Ephemeral => (
                "Ephemeral",
                "each server's data ends with its pod, as spec.ephemeral asks",
            ),
            Self::AtRisk => (
                "OnEmptyDir",
                "the data is in an emptyDir and would end with its pod, so no change that needs a restart is applied; \
                 copy it with pg_dumpall to a new Postgres object, or set spec.ephemeral to true to accept its loss",
            ),
        };
        pass.set_condition("DataKept", self == Self::Claimed, reason, message);
    }
}

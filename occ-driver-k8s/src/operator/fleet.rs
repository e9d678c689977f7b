//! What all passes share about the fleet: which objects this operator has seen, and the ledger of the brake.

use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
    sync::{Mutex, MutexGuard, OnceLock, PoisonError},
    time::Duration,
};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::ObjectMeta;
use occ_core::{delivery::Fleet, jiff::Timestamp, model::OperatorName};
use occ_driver::{Error, ErrorKind, Marks};
use serde_json::json;

use super::Occ;
use crate::{
    api::Objects,
    clock,
    object::marks::{MANAGER_LABEL, label, new_metadata},
};

/// Another shard or an administrator may have changed the ledger, so it is read again after this time.
const TRUSTED_FOR: Duration = Duration::from_secs(10);
/// The clocks of the operator and the API server may differ by this much.
const CLOCK_MARGIN: Duration = Duration::from_secs(60);
const LEDGER_ENTRY: &str = "ledger";

pub(crate) fn ledger_name(operator: &OperatorName) -> String {
    format!("{operator}-fleet")
}

#[derive(Debug, Default)]
pub(crate) struct SharedFleet {
    started: OnceLock<Timestamp>,
    /// A hash of the uid of each object that this operator has compared with what an earlier one left.
    seen: Mutex<HashSet<u64>>,
    hasher: RandomState,
    /// This is locked from the read until the write, so that this operator's passes do not conflict with each other.
    pub(crate) ledger: tokio::sync::Mutex<Ledger>,
}

/// The ConfigMap `OPERATOR-fleet` in the operator's namespace, as it was last read.
#[derive(Debug, Default)]
pub(crate) struct Ledger {
    last_read: Option<(Timestamp, Result<Fleet, String>)>,
    /// It is `None` if there is no such ConfigMap.
    metadata: Option<ObjectMeta>,
}

impl SharedFleet {
    /// When this operator made its first pass. A replica that has stood by began only when it came to lead.
    pub(crate) fn started(&self) -> Timestamp {
        *self.started.get_or_init(clock::now)
    }

    fn seen(&self) -> MutexGuard<'_, HashSet<u64>> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether an earlier operator may have made this object's files and workloads, and this one has yet to look.
    pub(crate) fn is_inherited(&self, owner: &ObjectMeta) -> bool {
        let created = owner.creation_timestamp.as_ref().map(|time| time.0);
        let uid = owner.uid.as_deref().unwrap_or_default();
        created <= Some(self.started() + CLOCK_MARGIN)
            && !self.seen().contains(&self.hasher.hash_one(uid))
    }

    pub(crate) fn note_seen(&self, uid: &str) {
        self.seen().insert(self.hasher.hash_one(uid));
    }

    pub(crate) fn size(&self) -> usize {
        self.seen().len()
    }
}

impl Ledger {
    /// The fleet, or why the ledger cannot be used.
    pub(crate) async fn read(&mut self, occ: &Occ) -> Result<Fleet, String> {
        let now = clock::now();
        if let Some((time, fleet)) = &self.last_read
            && now < *time + TRUSTED_FOR
        {
            return fleet.clone();
        }
        let fleet = self.fetch(occ).await.map_err(|error| error.to_string());
        self.remember(occ, fleet.clone());
        fleet
    }

    #[cfg_attr(not(feature = "metrics"), allow(unused_variables))]
    fn remember(&mut self, occ: &Occ, fleet: Result<Fleet, String>) {
        #[cfg(feature = "metrics")]
        if let Ok(fleet) = &fleet {
            occ.meters.note_fleet(fleet);
        }
        self.last_read = Some((clock::now(), fleet));
    }

    async fn fetch(&mut self, occ: &Occ) -> Result<Fleet, Error> {
        let operator = &occ.settings.operator;
        let config_maps = config_maps_at_home(occ);
        let Some(stored) = config_maps.get(&ledger_name(operator)).await? else {
            self.metadata = None;
            return Ok(Fleet::default());
        };
        let text = stored.data.as_ref().and_then(|data| data.get(LEDGER_ENTRY));
        let fleet = text.and_then(|text| serde_json::from_str(text).ok());
        match fleet.filter(|_| label(&stored.metadata, MANAGER_LABEL) == Some(operator.as_str())) {
            Some(fleet) => {
                self.metadata = Some(stored.metadata);
                Ok(fleet)
            }
            None => {
                let object = config_maps.describe(&ledger_name(operator));
                Err(Error::new(
                    ErrorKind::Corrupt,
                    format!("{object} is not as the operator wrote it; delete it"),
                ))
            }
        }
    }

    /// After a conflict, the next read asks the server. After any other failure, it gives that failure for a while.
    pub(crate) async fn write(&mut self, occ: &Occ, fleet: &Fleet) -> Result<(), Error> {
        let operator = &occ.settings.operator;
        let home = occ.client().default_namespace();
        let name = ledger_name(operator);
        let mut state = fleet.to_string();
        if fleet.stopped_at.is_some() {
            state += &format!(
                " To go on with one further object, run: kubectl delete --namespace {home} configmap/{name}"
            );
        }
        let marks = Marks::default().label(MANAGER_LABEL, operator.as_str());
        let config_map = ConfigMap {
            metadata: self
                .metadata
                .take()
                .unwrap_or_else(|| new_metadata(home, &name, &marks)),
            data: Some(
                [
                    ("state".into(), state),
                    (LEDGER_ENTRY.into(), json!(fleet).to_string()),
                ]
                .into(),
            ),
            ..ConfigMap::default()
        };
        self.last_read = None;
        match config_maps_at_home(occ).save(&config_map).await {
            Ok(stored) => {
                self.metadata = Some(stored.metadata);
                self.remember(occ, Ok(fleet.clone()));
                Ok(())
            }
            Err(error) => {
                if !error.is_conflict() {
                    self.remember(occ, Err(error.to_string()));
                }
                Err(error)
            }
        }
    }
}

fn config_maps_at_home(occ: &Occ) -> Objects<ConfigMap> {
    occ.server.fresh().objects(occ.client().default_namespace())
}

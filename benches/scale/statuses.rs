//! Watching for which specs an operator has reported a condition.

use std::{collections::HashMap, time::Duration};

use anyhow::{Context, Result};
use futures::StreamExt;
use kube::{
    ResourceExt,
    api::DynamicObject,
    runtime::{WatchStreamExt, watcher},
};
use testkit::openstack::KINDS;
use tokio::{sync::watch, task::JoinSet, time::timeout};

use crate::cloud::Cloud;

const TIME_LIMIT: Duration = Duration::from_secs(1200);

pub(crate) struct Statuses {
    /// By the object's uid, the latest generation for which the condition was true.
    generations: watch::Sender<HashMap<String, i64>>,
    /// Dropping these stops them.
    _watches: JoinSet<()>,
}

fn generation_with(kind: &str, object: &DynamicObject) -> Option<i64> {
    let mut conditions = object.data["status"]["conditions"].as_array()?.iter();
    let found =
        conditions.find(|condition| condition["type"] == kind && condition["status"] == "True")?;
    found["observedGeneration"].as_i64()
}

impl Statuses {
    pub(crate) fn watch(cloud: &Cloud, condition: &'static str) -> Self {
        let generations = watch::Sender::new(HashMap::new());
        let mut watches = JoinSet::new();
        for kind in KINDS {
            let events = watcher(cloud.services(kind, None), watcher::Config::default());
            let mut objects = events.default_backoff().applied_objects().boxed();
            let generations = generations.clone();
            watches.spawn(async move {
                while let Some(object) = objects.next().await {
                    if let Ok(object) = object
                        && let Some(uid) = object.uid()
                        && let Some(generation) = generation_with(condition, &object)
                    {
                        generations.send_modify(|all| {
                            all.insert(uid, generation);
                        });
                    }
                }
            });
        }
        Self {
            generations,
            _watches: watches,
        }
    }

    async fn until(&self, holds: impl FnMut(&HashMap<String, i64>) -> bool) -> Result<()> {
        let mut generations = self.generations.subscribe();
        let waited = timeout(TIME_LIMIT, generations.wait_for(holds)).await;
        waited.context("the operator is stuck")??;
        Ok(())
    }

    /// Waits until this many objects have had the condition.
    pub(crate) async fn wait_for_all(&self, objects: usize) -> Result<()> {
        self.until(|all| all.len() == objects).await
    }

    /// Waits until this spec of the object, or a later one, has the condition.
    pub(crate) async fn wait_for(&self, object: &DynamicObject) -> Result<()> {
        let uid = object.uid().context("no uid")?;
        self.until(|all| all.get(&uid).copied() >= object.metadata.generation)
            .await
    }
}

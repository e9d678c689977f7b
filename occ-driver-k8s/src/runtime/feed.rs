//! One watch of one kind, which never gives up.

use std::time::Duration;

use futures::{Stream, StreamExt, TryStreamExt, stream::BoxStream};
use k8s_openapi::api::rbac::v1::PolicyRule;
use kube::{
    Api, Client, Resource,
    api::{ApiResource, DynamicObject},
    core::{ClusterResourceScope, PartialObjectMeta},
    runtime::watcher::{self, Event},
};

use super::Partition;

const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(8);
/// For each page of a list. kube's client has no read timeout.
const LIST_DEADLINE: Duration = Duration::from_secs(30);

/// What is watched. Controllers that name the same feed share its watches.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Feed {
    pub(super) resource: ApiResource,
    pub(super) is_cluster_scoped: bool,
    is_metadata_only: bool,
}

/// Objects stay untyped here, so that one which is malformed fails alone.
#[derive(Debug)]
pub(super) enum Change {
    /// All that there is now. It starts each watch, and follows each failure.
    Listed(Vec<DynamicObject>),
    Applied(Box<DynamicObject>),
    Deleted(Box<DynamicObject>),
    Failed {
        is_forbidden: bool,
        problem: String,
    },
}

type Events = BoxStream<'static, watcher::Result<Event<DynamicObject>>>;

impl Feed {
    pub(super) fn of<K: Resource<DynamicType = ()> + 'static>() -> Self {
        let is_cluster_scoped =
            std::any::TypeId::of::<K::Scope>() == std::any::TypeId::of::<ClusterResourceScope>();
        Self {
            resource: ApiResource::erase::<K>(&()),
            is_cluster_scoped,
            is_metadata_only: K::metadata_api(),
        }
    }

    pub(super) fn rule(&self, verbs: &[&str]) -> PolicyRule {
        crate::rbac::rule(&self.resource.group, &self.resource.plural, verbs)
    }

    pub(super) fn watch(
        &self,
        client: &Client,
        partition: &Partition,
        config: watcher::Config,
    ) -> BoxStream<'static, Change> {
        let (feed, client, partition) = (self.clone(), client.clone(), partition.clone());
        // Field ownership is often larger than the object that it describes.
        let slim = |event: Event<DynamicObject>| {
            event.modify(|object| object.metadata.managed_fields = None)
        };
        retried(move || {
            feed.events(client.clone(), &partition, config.clone())
                .map_ok(slim)
                .boxed()
        })
        .boxed()
    }

    fn events(&self, client: Client, partition: &Partition, config: watcher::Config) -> Events {
        let objects: Api<DynamicObject> = match partition {
            Some(namespace) => {
                Api::namespaced_with(client.clone(), namespace.as_str(), &self.resource)
            }
            None => Api::all_with(client.clone(), &self.resource),
        };
        if !self.is_metadata_only {
            return watcher::watcher(objects, config).boxed();
        }
        let metadata: Api<PartialObjectMeta<DynamicObject>> = match partition {
            Some(namespace) => Api::namespaced_with(client, namespace.as_str(), &self.resource),
            None => Api::all_with(client, &self.resource),
        };
        let whole =
            |mut partial: PartialObjectMeta<DynamicObject>| {
                // kubectl copies a Secret's content into an annotation.
                partial.metadata.annotations.iter_mut().for_each(|all| {
                    _ = all.remove("kubectl.kubernetes.io/last-applied-configuration")
                });

                DynamicObject {
                    types: None,
                    metadata: partial.metadata,
                    data: serde_json::json!({}),
                }
            };
        let convert = move |event| match event {
            Event::Init => Event::Init,
            Event::InitApply(partial) => Event::InitApply(whole(partial)),
            Event::InitDone => Event::InitDone,
            Event::Apply(partial) => Event::Apply(whole(partial)),
            Event::Delete(partial) => Event::Delete(whole(partial)),
        };
        watcher::watcher(metadata, config).map_ok(convert).boxed()
    }
}

struct Watch {
    events: Events,
    /// Present while a list is coming in.
    listing: Option<Vec<DynamicObject>>,
    listed_at: Option<tokio::time::Instant>,
}

impl Watch {
    async fn next(&mut self) -> Change {
        loop {
            let deadline = if self.listing.is_some() {
                LIST_DEADLINE
            } else {
                Duration::MAX
            };
            match tokio::time::timeout(deadline, self.events.next())
                .await
                .ok()
                .flatten()
            {
                Some(Ok(Event::Init)) => self.listing = Some(Vec::new()),
                Some(Ok(Event::InitApply(object))) => {
                    self.listing.get_or_insert_default().push(object)
                }
                Some(Ok(Event::InitDone)) => {
                    self.listed_at = Some(tokio::time::Instant::now());
                    return Change::Listed(self.listing.take().unwrap_or_default());
                }
                Some(Ok(Event::Apply(object))) => return Change::Applied(object.into()),
                Some(Ok(Event::Delete(object))) => return Change::Deleted(object.into()),
                Some(Err(error)) => {
                    return Change::Failed {
                        is_forbidden: is_forbidden(&error),
                        problem: error.to_string(),
                    };
                }
                None => {
                    return Change::Failed {
                        is_forbidden: false,
                        problem: "the list got no answer".into(),
                    };
                }
            }
        }
    }
}

/// Starts over from a list after each failure, since a watch that resumes does not say so.
fn retried(start: impl Fn() -> Events + Send + 'static) -> impl Stream<Item = Change> {
    let fresh = move || Watch {
        events: start(),
        listing: Some(Vec::new()),
        listed_at: None,
    };
    futures::stream::unfold(
        (fresh(), fresh, Duration::ZERO, false),
        async |(mut watch, fresh, mut wait, has_failed)| {
            if has_failed {
                let was_stable = watch
                    .listed_at
                    .is_some_and(|listed| listed.elapsed() > LONGEST_WAIT);
                wait = if was_stable {
                    FIRST_WAIT
                } else {
                    (2 * wait).clamp(FIRST_WAIT, LONGEST_WAIT)
                };
                // Watches that failed together must not all return together.
                tokio::time::sleep(wait.mul_f64(
                    0.5 + f64::from(getrandom::u32().unwrap_or_default()) / f64::from(u32::MAX),
                ))
                .await;
                watch = fresh();
            }
            let change = watch.next().await;
            let has_failed = matches!(change, Change::Failed { .. });
            Some((change, (watch, fresh, wait, has_failed)))
        },
    )
}

fn is_forbidden(error: &watcher::Error) -> bool {
    use watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
    match error {
        WatchError(status)
        | InitialListFailed(kube::Error::Api(status))
        | WatchStartFailed(kube::Error::Api(status))
        | WatchFailed(kube::Error::Api(status)) => status.code == 403,
        _ => false,
    }
}

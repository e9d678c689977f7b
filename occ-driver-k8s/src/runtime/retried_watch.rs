//! One watch of one kind, which never gives up.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use kube::{
    Api, Client,
    runtime::watcher::{self, Event},
};
use tokio::time::{Instant, sleep, timeout};

use super::{Partition, watch_spec::WatchSpec};
use crate::object::RawObject;

const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(8);
/// How long each page of a list may take. kube's client has no read timeout of its own.
const LIST_DEADLINE: Duration = Duration::from_secs(30);

/// What a watch reports. It starts with a list, and lists again after each failure.
#[derive(Debug)]
pub(super) enum Change {
    /// One object of the list.
    Listing(RawObject),
    /// The list is complete.
    Listed,
    /// An object was created or changed.
    Applied(RawObject),
    Deleted(RawObject),
    Failed {
        is_forbidden: bool,
        problem: String,
    },
}

type Events = BoxStream<'static, watcher::Result<Event<RawObject>>>;

impl WatchSpec {
    /// The changes of this kind in one partition. The stream never ends.
    pub(super) fn watch(
        &self,
        client: &Client,
        partition: &Partition,
        config: watcher::Config,
    ) -> BoxStream<'static, Change> {
        let watch = RetriedWatch {
            watch_spec: self.clone(),
            client: client.clone(),
            partition: partition.clone(),
            config,
            attempt: None,
            wait: Duration::ZERO,
        };
        futures::stream::unfold(watch, async |mut watch| Some((watch.next().await, watch))).boxed()
    }
}

/// Starts over from a list after each failure. kube's watcher could resume, but does not say when it has,
/// and the cache must know when it can be trusted again.
struct RetriedWatch {
    watch_spec: WatchSpec,
    client: Client,
    partition: Partition,
    config: watcher::Config,
    attempt: Option<Attempt>,
    /// How long to wait before the next attempt.
    wait: Duration,
}

impl RetriedWatch {
    async fn next(&mut self) -> Change {
        let mut attempt = match self.attempt.take() {
            Some(attempt) => attempt,
            None => self.start().await,
        };
        let change = attempt.next().await;
        if matches!(change, Change::Failed { .. }) {
            self.back_off_after(&attempt);
        } else {
            self.attempt = Some(attempt);
        }
        change
    }

    fn back_off_after(&mut self, failed: &Attempt) {
        let has_worked_a_while = failed
            .listed_at
            .is_some_and(|listed| listed.elapsed() > LONGEST_WAIT);
        self.wait = if has_worked_a_while {
            FIRST_WAIT
        } else {
            (2 * self.wait).clamp(FIRST_WAIT, LONGEST_WAIT)
        };
    }

    async fn start(&mut self) -> Attempt {
        // Watches that failed together must not all return together.
        let chance = f64::from(getrandom::u32().unwrap_or_default()) / f64::from(u32::MAX);
        sleep(self.wait.mul_f64(0.5 + chance)).await;
        let events = if self.watch_spec.is_metadata_only {
            self.events::<true>()
        } else {
            self.events::<false>()
        };
        Attempt {
            events,
            listed_at: None,
        }
    }

    fn events<const METADATA_ONLY: bool>(&self) -> Events {
        let client = self.client.clone();
        let objects: Api<RawObject<METADATA_ONLY>> = match &self.partition {
            Some(namespace) => {
                Api::namespaced_with(client, namespace.as_str(), &self.watch_spec.resource)
            }
            None => Api::all_with(client, &self.watch_spec.resource),
        };
        watcher::watcher(objects, self.config.clone())
            .map_ok(into_plain)
            .boxed()
    }
}

fn into_plain<const METADATA_ONLY: bool>(
    event: Event<RawObject<METADATA_ONLY>>,
) -> Event<RawObject> {
    match event {
        Event::Init => Event::Init,
        Event::InitApply(object) => Event::InitApply(object.into_plain()),
        Event::InitDone => Event::InitDone,
        Event::Apply(object) => Event::Apply(object.into_plain()),
        Event::Delete(object) => Event::Delete(object.into_plain()),
    }
}

/// One list, and the watch that follows it, until either fails.
struct Attempt {
    events: Events,
    listed_at: Option<Instant>,
}

impl Attempt {
    async fn next(&mut self) -> Change {
        loop {
            let event = match self.listed_at {
                Some(_) => self.events.next().await,
                None => timeout(LIST_DEADLINE, self.events.next())
                    .await
                    .unwrap_or_default(),
            };
            return match event {
                Some(Ok(Event::Init)) if self.listed_at.is_none() => continue,
                Some(Ok(Event::Init)) => {
                    failed("the watch has missed some changes, and starts over")
                }
                Some(Ok(Event::InitApply(object))) => Change::Listing(object),
                Some(Ok(Event::InitDone)) => {
                    self.listed_at = Some(Instant::now());
                    Change::Listed
                }
                Some(Ok(Event::Apply(object))) => Change::Applied(object),
                Some(Ok(Event::Delete(object))) => Change::Deleted(object),
                Some(Err(error)) if status_code(&error) == Some(404) => {
                    failed("the API server does not have this kind; install its CRD")
                }
                Some(Err(error)) => Change::Failed {
                    is_forbidden: status_code(&error) == Some(403),
                    problem: error.to_string(),
                },
                None => failed("the API server did not answer the list in time"),
            };
        }
    }
}

fn failed(problem: &str) -> Change {
    Change::Failed {
        is_forbidden: false,
        problem: problem.to_owned(),
    }
}

fn status_code(error: &watcher::Error) -> Option<u16> {
    use watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
    match error {
        WatchError(status)
        | InitialListFailed(kube::Error::Api(status))
        | WatchStartFailed(kube::Error::Api(status))
        | WatchFailed(kube::Error::Api(status)) => Some(status.code),
        _ => None,
    }
}

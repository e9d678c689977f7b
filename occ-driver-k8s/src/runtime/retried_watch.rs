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
/// For this long a watch that cannot connect counts as one that lags, and resumes where it was.
const LONGEST_INTERRUPTION: Duration = Duration::from_secs(30);

/// What a watch reports. It starts with a list, and lists again after each failure that it cannot resume from.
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

/// Starts over from a list after any failure but a short interruption. kube's watcher would go on resuming, but does not
/// say when it has, and the cache must know when it can be trusted again.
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
        sleep_about(self.wait).await;
        let events = if self.watch_spec.is_metadata_only {
            self.events::<true>()
        } else {
            self.events::<false>()
        };
        Attempt {
            events,
            listed_at: None,
            interruption: None,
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
    interruption: Option<Interruption>,
}

/// A run of failures to connect, with no event between them.
#[derive(Clone, Copy)]
struct Interruption {
    began: Instant,
    last_try: Instant,
}

/// Watches that failed together must not all return together.
async fn sleep_about(time: Duration) {
    let chance = f64::from(getrandom::u32().unwrap_or_default()) / f64::from(u32::MAX);
    sleep(time.mul_f64(0.5 + chance)).await;
}

impl Attempt {
    /// Waits before the next try, unless the watch must start over. Every operator listing everything anew is the last
    /// thing that a server needs when it has just restarted, or is overloaded.
    async fn wait_to_resume(&mut self, error: &watcher::Error) -> bool {
        let is_passing = match status_code(error) {
            Some(code) => code == 429,
            None => matches!(
                error,
                watcher::Error::WatchStartFailed(_)
                    | watcher::Error::WatchFailed(kube::Error::ReadEvents(_))
            ),
        };
        // A try that has lasted was a success.
        let ongoing = self
            .interruption
            .filter(|interruption| interruption.last_try.elapsed() < LONGEST_INTERRUPTION * 2);
        let began = ongoing.map_or_else(Instant::now, |interruption| interruption.began);
        if !is_passing || self.listed_at.is_none() || began.elapsed() > LONGEST_INTERRUPTION {
            return false;
        }
        sleep_about(began.elapsed().clamp(FIRST_WAIT, LONGEST_WAIT / 4)).await;
        self.interruption = Some(Interruption {
            began,
            last_try: Instant::now(),
        });
        true
    }

    async fn next(&mut self) -> Change {
        loop {
            let event = match self.listed_at {
                Some(_) => self.events.next().await,
                None => timeout(LIST_DEADLINE, self.events.next())
                    .await
                    .unwrap_or_default(),
            };
            match &event {
                Some(Err(error)) if self.wait_to_resume(error).await => continue,
                _ => self.interruption = None,
            }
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

#[cfg(test)]
mod tests {
    use std::sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    };

    use http::{Request, Response};
    use k8s_openapi::api::core::v1::ConfigMap;
    use kube::client::Body;
    use serde_json::json;

    use super::*;

    const EMPTY_LIST: &str = r#"{"metadata": {"resourceVersion": "1"}, "items": []}"#;
    /// The type must come first, as it does from the API server, and `json!` would sort the keys.
    const EVENT: &str =
        r#"{"type": "ADDED", "object": {"metadata": {"name": "a", "resourceVersion": "2"}}}"#;

    /// The first two changes of a watch whose first tries are answered with this code, or with `None` not at all.
    async fn changes_after(failures: usize, code: Option<u16>) -> Vec<Change> {
        let tries = Arc::new(AtomicUsize::new(0));
        let server = tower::service_fn(move |request: Request<Body>| {
            let answer = if !request.uri().to_string().contains("watch=true") {
                Ok((200, EMPTY_LIST.to_owned()))
            } else if tries.fetch_add(1, Ordering::Relaxed) >= failures {
                Ok((200, EVENT.to_owned()))
            } else {
                code.map(|code| (code, json!({"status": "Failure", "code": code}).to_string()))
                    .ok_or("connection refused")
            };
            let respond = |(code, body): (u16, String)| {
                Response::builder()
                    .status(code)
                    .body(Body::from(body.into_bytes()))
                    .unwrap()
            };
            std::future::ready(answer.map(respond))
        });
        let changes = WatchSpec::of::<ConfigMap>().watch(
            &Client::new(server, "default"),
            &None,
            watcher::Config::default(),
        );
        changes.take(2).collect().await
    }

    #[tokio::test(start_paused = true)]
    async fn a_watch_resumes_after_a_refused_connection_or_a_request_for_a_pause() {
        for code in [None, Some(429)] {
            let changes = changes_after(3, code).await;
            assert!(
                matches!(changes[..], [Change::Listed, Change::Applied(_)]),
                "{changes:?}"
            );
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_watch_starts_over_after_a_long_outage_or_any_other_failure() {
        for (failures, code) in [(1000, None), (1, Some(500))] {
            let changes = changes_after(failures, code).await;
            assert!(
                matches!(changes[..], [Change::Listed, Change::Failed { .. }]),
                "{changes:?}"
            );
        }
    }
}

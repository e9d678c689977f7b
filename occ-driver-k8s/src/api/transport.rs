//! Sending one request, and pausing when the server asks for that.

use std::{convert::Infallible, time::Duration};

use futures::FutureExt;
use http::{Request, Response, StatusCode, header::RETRY_AFTER};
use kube::{Client, client::Body, core::Status};
use occ_driver::{Error, ErrorKind};
use tokio::{task::JoinSet, time::Instant};
use tracing::{Instrument, instrument::WithSubscriber};

use super::{Server, errors};
use crate::cache::OpenRequest;

/// Whether a request may change something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    Write,
}

impl Access {
    /// The kind of error for a call that got no clear answer.
    pub(super) fn in_doubt(self) -> ErrorKind {
        match self {
            Self::Read => ErrorKind::Unavailable,
            Self::Write => ErrorKind::OutcomeUnknown,
        }
    }
}

impl Server {
    /// Gives the body of a successful answer, and lets the cache learn from it. `what` names the call in errors.
    pub(super) async fn send(
        &self,
        what: &str,
        access: Access,
        request: Request<Vec<u8>>,
        for_the_cache: Option<OpenRequest>,
    ) -> Result<Vec<u8>, Error> {
        let exchange = if self.context.is_some() {
            self.exchange_in_a_task(what, access, request, for_the_cache)
                .boxed()
        } else {
            self.exchange(what, access, request).boxed()
        };
        match access {
            Access::Read => self.deadline.read(what, exchange).await,
            Access::Write => self.deadline.write(what, exchange).await,
        }
    }

    /// Takes the exchange off a reconcile's own thread, to the runtime on which the client runs. It would otherwise switch
    /// threads several times. And what the cache keeps would lie scattered over the heaps of all those threads, so that
    /// none of them could shrink.
    async fn exchange_in_a_task(
        &self,
        what: &str,
        access: Access,
        request: Request<Vec<u8>>,
        for_the_cache: Option<OpenRequest>,
    ) -> Result<Vec<u8>, Error> {
        let server = self.clone();
        let name_of_the_call = what.to_owned();
        let exchange = async move {
            let answer = server.exchange(&name_of_the_call, access, request).await?;
            if let Some(open_request) = for_the_cache {
                open_request.found(&answer);
            }
            Ok(answer)
        };
        // Dropping the set cancels the task.
        let mut task = JoinSet::new();
        task.spawn(exchange.in_current_span().with_current_subscriber());
        let Some(Ok(answer)) = task.join_next().await else {
            let message = format!("cannot {what}: the client has stopped");
            return Err(Error::new(access.in_doubt(), message));
        };
        answer
    }

    async fn exchange(
        &self,
        what: &str,
        access: Access,
        request: Request<Vec<u8>>,
    ) -> Result<Vec<u8>, Error> {
        let failed = |error| errors::convert(what, error, access.in_doubt());
        let start = Instant::now();
        let mut response = send_once(&self.client, request.clone())
            .await
            .map_err(failed)?;
        while response.status() == StatusCode::TOO_MANY_REQUESTS {
            let pause = requested_pause(&response);
            // Giving up well before the deadline lets the error name the cause.
            if start.elapsed().saturating_add(pause) > self.deadline.0 / 2 {
                return Err(errors::throttled(what, pause));
            }
            tokio::time::sleep(pause).await;
            response = send_once(&self.client, request.clone())
                .await
                .map_err(failed)?;
        }
        if matches!(
            response.status(),
            StatusCode::SERVICE_UNAVAILABLE | StatusCode::GATEWAY_TIMEOUT
        ) {
            if response.headers().contains_key(RETRY_AFTER) {
                let pause = requested_pause(&response);
                if start.elapsed().saturating_add(pause) > self.deadline.0 / 2 {
                    return Err(gave_up_for(pause, what, access, response.status()));
                }
                tokio::time::sleep(pause).await;
            }
            // From here on these are left to the retry policy that the client was made with.
            response = self
                .client
                .send(request.map(Body::from))
                .await
                .map_err(failed)?;
        }

        let code = response.status();
        let body = response.into_body().collect_bytes().await.map_err(failed)?;
        if code.is_success() {
            return Ok(body.into());
        }
        Err(errors::from_status(
            what,
            &status_in(&body, code),
            access.in_doubt(),
        ))
    }
}

fn gave_up_for(pause: Duration, what: &str, access: Access, code: StatusCode) -> Error {
    let message = format!("cannot {what}: the API server answers {code}, and asks for a pause");
    // After a timeout a write may have happened, and that matters more than the pause.
    if access == Access::Write && code == StatusCode::GATEWAY_TIMEOUT {
        return Error::new(access.in_doubt(), message);
    }
    errors::asking_for_a_pause(message, pause)
}

/// The body of an answer that reports a failure.
pub(super) fn status_in(body: &[u8], code: StatusCode) -> Status {
    // A proxy, or a path that the server does not have, answers with plain text.
    let status = match serde_json::from_slice::<Status>(body) {
        Ok(status) => status,
        Err(_) => Status::failure(String::from_utf8_lossy(body).trim(), ""),
    };
    status.with_code(code.as_u16())
}

/// Sends a request without kube's own retries.
///
/// kube's default client resends after a 429 until our deadline has passed, and so hides the cause. It cannot
/// resend a body that is a stream. kube has no public constructor for such a body, but the body of each response
/// is one. So the bytes first go through a client that only echoes them, in memory.
pub(super) async fn send_once(
    client: &Client,
    request: Request<Vec<u8>>,
) -> kube::Result<Response<Body>> {
    let echo = tower::service_fn(async |request: Request<Body>| {
        Ok::<_, Infallible>(Response::new(request.into_body()))
    });
    let (head, bytes) = request.into_parts();
    let echoed = Client::new(echo, "")
        .send(Request::new(Body::from(bytes)))
        .await?;
    client
        .send(Request::from_parts(head, echoed.into_body()))
        .await
}

fn requested_pause(response: &Response<Body>) -> Duration {
    let header = response
        .headers()
        .get(RETRY_AFTER)
        .and_then(|value| value.to_str().ok());
    let seconds: u32 = header
        .and_then(|text| text.parse().ok())
        .unwrap_or_default();
    Duration::from_secs(seconds.into()).max(errors::DEFAULT_PAUSE)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What a read comes to, and after how long, if the server is back after the pause that it asks for.
    async fn read_from_a_server_that_asks_for(
        seconds: u64,
        code: u16,
    ) -> (Result<Vec<u8>, Error>, Duration) {
        let start = Instant::now();
        let answer = tower::service_fn(move |_: Request<Body>| {
            let code = if start.elapsed().as_secs() < seconds {
                code
            } else {
                200
            };
            std::future::ready(
                Response::builder()
                    .status(code)
                    .header(RETRY_AFTER, seconds)
                    .body(Body::empty()),
            )
        });
        let server = Server::new(Client::new(answer, "default"));
        (
            server
                .send("read", Access::Read, Request::default(), None)
                .await,
            start.elapsed(),
        )
    }

    #[tokio::test(start_paused = true)]
    async fn a_server_that_is_unavailable_gets_the_pause_that_it_asks_for() {
        for code in [503, 504] {
            let (answer, time) = read_from_a_server_that_asks_for(2, code).await;
            assert_eq!((answer.unwrap(), time.as_secs()), (Vec::new(), 2));
            let (answer, _) = read_from_a_server_that_asks_for(40, code).await;
            assert_eq!(
                answer.unwrap_err().retry_after,
                Some(Duration::from_secs(40))
            );
        }
    }
}

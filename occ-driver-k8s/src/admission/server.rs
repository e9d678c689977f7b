//! Serving a [`Reviewer`] over HTTPS.

use std::{convert::Infallible, sync::Arc, time::Duration};

use http::{Method, Request, Response, StatusCode, header::CONTENT_TYPE};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::{
    body::{Body, Bytes, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::Semaphore,
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;

use super::{Reviewer, caller::CallerToken};

/// A request holds an object twice, and the API server takes none that is larger than 3 MiB.
const LARGEST_REQUEST: usize = 7 * 1024 * 1024;
/// The handshake, the headers and the body may each take this long.
const READ_TIME: Duration = Duration::from_secs(2);
/// This ends a connection whose client does not read the response.
const CONNECTION_TIME: Duration = Duration::from_secs(15);
/// Further connections wait in the listener's queue.
const MOST_CONNECTIONS: usize = 256;
/// This bounds the memory that bodies take. Further requests wait for their turn.
const MOST_REQUESTS: usize = 16;

type Reply = Response<Full<Bytes>>;

/// What the connections share.
#[derive(Clone)]
struct Handler {
    reviewer: Reviewer,
    token: Arc<CallerToken>,
    requests: Arc<Semaphore>,
}

/// Never returns. Dropping it closes every connection.
pub(super) async fn serve(
    listener: TcpListener,
    tls: TlsAcceptor,
    reviewer: Reviewer,
    token: Arc<CallerToken>,
) {
    let handler = Handler {
        reviewer,
        token,
        requests: Arc::new(Semaphore::new(MOST_REQUESTS)),
    };
    let mut connections = JoinSet::new();
    loop {
        while connections.try_join_next().is_some() {}
        if connections.len() >= MOST_CONNECTIONS {
            connections.join_next().await;
        }
        match listener.accept().await {
            Ok((stream, _)) => {
                let serving = serve_connection(stream, tls.clone(), handler.clone());
                connections.spawn(timeout(CONNECTION_TIME, serving));
            }
            Err(error) => {
                tracing::warn!(%error, "the webhook cannot accept a connection");
                // The usual cause is a lack of file descriptors, which does not pass at once.
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

async fn serve_connection(stream: TcpStream, tls: TlsAcceptor, handler: Handler) {
    // Without this, the response would wait for the acknowledgement of the handshake's last message.
    if let Err(error) = stream.set_nodelay(true) {
        tracing::debug!(%error, "cannot turn off the delay of small packets");
    }
    let stream = match timeout(READ_TIME, tls.accept(stream)).await {
        Ok(Ok(stream)) => stream,
        Ok(Err(error)) => return tracing::debug!(%error, "a TLS handshake has failed"),
        Err(_) => return tracing::debug!("a TLS handshake took too long"),
    };
    let service = service_fn(|request| async { Ok::<_, Infallible>(handler.reply(request).await) });
    // A kept connection could be closed just as the API server uses it again, and that object would pass unchecked.
    let served = http1::Builder::new()
        .keep_alive(false)
        .timer(TokioTimer::new())
        .header_read_timeout(READ_TIME)
        .serve_connection(TokioIo::new(stream), service);
    if let Err(error) = served.await {
        tracing::debug!(%error, "a connection to the webhook has failed");
    }
}

impl Handler {
    async fn reply(&self, request: Request<Incoming>) -> Reply {
        if !self.token.admits(request.uri().path()) {
            return refusal(
                StatusCode::FORBIDDEN,
                "only the API server may call this webhook",
            );
        }
        if request.method() != Method::POST {
            return refusal(StatusCode::METHOD_NOT_ALLOWED, "use POST");
        }
        if request.body().size_hint().lower() > LARGEST_REQUEST as u64 {
            return too_large();
        }
        let Ok(_turn) = timeout(READ_TIME, self.requests.acquire()).await else {
            return refusal(StatusCode::SERVICE_UNAVAILABLE, "too many requests at once");
        };
        let reading = Limited::new(request.into_body(), LARGEST_REQUEST).collect();
        let body = match timeout(READ_TIME, reading).await {
            Ok(Ok(body)) => body.to_bytes(),
            Ok(Err(error)) if error.is::<LengthLimitError>() => return too_large(),
            Ok(Err(_)) => return refusal(StatusCode::BAD_REQUEST, "the body is incomplete"),
            Err(_) => {
                return refusal(
                    StatusCode::REQUEST_TIMEOUT,
                    "the body took more than 2 seconds",
                );
            }
        };
        let Ok(review) = serde_json::from_slice(&body) else {
            return refusal(
                StatusCode::BAD_REQUEST,
                "the body is not an AdmissionReview",
            );
        };
        match serde_json::to_vec(&self.reviewer.review(review).await) {
            Ok(json) => reply_with(StatusCode::OK, "application/json", json.into()),
            Err(_) => refusal(StatusCode::INTERNAL_SERVER_ERROR, "cannot write the answer"),
        }
    }
}

fn too_large() -> Reply {
    refusal(
        StatusCode::PAYLOAD_TOO_LARGE,
        "the body is larger than 7 MiB",
    )
}

fn refusal(status: StatusCode, why: &'static str) -> Reply {
    reply_with(status, "text/plain", why.into())
}

fn reply_with(status: StatusCode, content_type: &'static str, body: Bytes) -> Reply {
    let mut reply = Response::new(Full::new(body));
    *reply.status_mut() = status;
    let content_type = http::HeaderValue::from_static(content_type);
    reply.headers_mut().insert(CONTENT_TYPE, content_type);
    reply
}

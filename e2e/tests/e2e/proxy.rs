//! A loopback proxy in front of the API server that injects faults.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{
    Router,
    body::{Body, to_bytes},
    extract::Request,
    http::{Method, StatusCode},
    response::{IntoResponse, Response},
};
use futures::{StreamExt, stream};
use serde_json::json;
use tokio::{
    net::TcpListener,
    sync::{Notify, watch},
    task::JoinSet,
};

use crate::space::{Space, client_of};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fault {
    Delay,
    Status(u16),
    /// The request is carried out, and the connection is dropped.
    ReplyLost,
    NoAnswer,
    /// An access review is answered as when an authorizer's webhook is down.
    AuthorizerFails,
}

type Plan = Box<dyn FnMut(&Method, &str) -> Option<Fault> + Send>;

pub(crate) struct Proxy {
    pub(crate) kubeconfig: String,
    shared: Arc<Shared>,
    _server: JoinSet<std::io::Result<()>>,
}

struct Shared {
    upstream: kube::Client,
    plan: Mutex<Plan>,
    expiry: Notify,
    holds_events: watch::Sender<bool>,
}

impl Proxy {
    /// Forwards with the credentials of a kubeconfig.
    pub(crate) async fn start(space: &Space, kubeconfig: &str) -> Self {
        let shared = Arc::new(Shared {
            upstream: client_of(kubeconfig).await,
            plan: Mutex::new(Box::new(|_, _| None)),
            expiry: Notify::new(),
            holds_events: watch::Sender::new(false),
        });
        let (listener, mut server, state) = (
            TcpListener::bind("127.0.0.1:0").await.unwrap(),
            JoinSet::new(),
            shared.clone(),
        );
        let address = listener.local_addr().unwrap();
        server.spawn(
            axum::serve(
                listener,
                Router::new().fallback(move |request| forward(state, request)),
            )
            .into_future(),
        );
        let config = json!({
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": format!("http://{address}")}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "namespace": shared.upstream.default_namespace()}}],
        });
        let kubeconfig = space
            .cluster
            .folder()
            .write(
                &format!("proxy-{}.kubeconfig", address.port()),
                config.to_string(),
            )
            .unwrap();
        Self {
            kubeconfig,
            shared,
            _server: server,
        }
    }

    /// Decides each request's fault from its method and URI.
    pub(crate) fn inject(&self, plan: impl FnMut(&Method, &str) -> Option<Fault> + Send + 'static) {
        *self.shared.plan.lock().unwrap() = Box::new(plan);
    }

    /// While this is on, the events of watches pile up in the proxy. Expiring a watch then drops them.
    pub(crate) fn hold_events(&self, holds: bool) {
        self.shared.holds_events.send_replace(holds);
    }

    /// Ends every open watch with "410 Gone".
    pub(crate) fn expire_watches(&self) {
        self.shared.expiry.notify_waiters();
    }
}

fn failure(code: u16) -> serde_json::Value {
    json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "reason": "Injected", "message": "an injected fault"})
}

async fn forward(shared: Arc<Shared>, request: Request) -> Response {
    let (mut head, body) = request.into_parts();
    let (uri, body) = (
        head.uri.to_string(),
        to_bytes(body, usize::MAX).await.unwrap_or_default(),
    );
    let fault = (shared.plan.lock().unwrap())(&head.method, &uri);
    match fault {
        Some(Fault::Delay) => tokio::time::sleep(Duration::from_millis(200)).await,
        Some(Fault::Status(code)) => {
            return (
                StatusCode::from_u16(code).unwrap(),
                failure(code).to_string(),
            )
                .into_response();
        }
        Some(Fault::AuthorizerFails) => {
            let status = json!({"allowed": false, "evaluationError": "the webhook is down"});
            return json!({"spec": {}, "status": status})
                .to_string()
                .into_response();
        }
        Some(Fault::NoAnswer) => std::future::pending().await,
        _ => {}
    }
    head.headers.remove("host");
    let Ok(response) = shared
        .upstream
        .send(Request::from_parts(head, body.into()))
        .await
    else {
        return StatusCode::BAD_GATEWAY.into_response();
    };
    response.map(|body| {
        let chunks = Body::new(body).into_data_stream();
        if fault == Some(Fault::ReplyLost) {
            return Body::from_stream(stream::iter([Err::<String, _>("dropped")]));
        }
        if !uri.contains("watch=true") {
            return Body::from_stream(chunks);
        }
        let gone = format!("{}\n", json!({"type": "ERROR", "object": failure(410)}));
        let holds_events = shared.holds_events.subscribe();
        let when_released = move |chunk| {
            let mut holds_events = holds_events.clone();
            async move {
                let _ = holds_events.wait_for(|holds| !holds).await;
                chunk
            }
        };
        Body::from_stream(
            chunks
                .then(when_released)
                .take_until(async move { shared.expiry.notified().await })
                .chain(stream::iter([Ok(gone.into())])),
        )
    })
}

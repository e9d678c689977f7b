//! The service that is being configured. It knows nothing of occ.
//!
//! | Route | Holds |
//! |---|---|
//! | `/document` | JSON under an ETag. A write may carry a note, which the next write replaces. Literals below `env` are served masked |
//! | `/secrets/NAME` | Write-only values. `/secrets` lists their versions |
//! | `/pauses/NAME` | Booleans. `/pauses` lists them |

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    Json, Router,
    body::Bytes,
    extract::{Path, RawQuery, State},
    http::{HeaderMap, HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
    routing::{get, put},
};
use serde_json::Value;
use tokio::{net::TcpListener, sync::Mutex};

pub(crate) const NOTE: &str = "revision-note";
pub(crate) const MASK: &str = "__redacted__";

#[derive(Default)]
struct Store {
    document: Option<(Value, HeaderMap)>,
    secrets: BTreeMap<String, (u64, Bytes)>,
    pauses: BTreeMap<String, bool>,
    writes: u64,
}

type Shared = State<Arc<Mutex<Store>>>;

/// Starts an empty service on loopback, and gives its URL.
pub(crate) async fn start() -> std::io::Result<String> {
    let routes = Router::new()
        .route(
            "/document",
            get(async |State(store): Shared| serve(&*store.lock().await)).put(put_document),
        )
        .route("/secrets", get(secret_versions))
        .route("/secrets/{name}", put(put_secret).delete(delete_secret))
        .route(
            "/pauses",
            get(async |State(store): Shared| Json(store.lock().await.pauses.clone())),
        )
        .route("/pauses/{name}", put(put_pause));
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, routes.with_state(Arc::default())).into_future());
    Ok(url)
}

fn serve(store: &Store) -> Response {
    let Some((mut document, headers)) = store.document.clone() else {
        return StatusCode::NOT_FOUND.into_response();
    };
    for value in document
        .get_mut("env")
        .and_then(Value::as_object_mut)
        .into_iter()
        .flat_map(|env| env.values_mut())
    {
        if !value
            .as_str()
            .is_some_and(|text| text.starts_with("${") && text.ends_with('}'))
        {
            *value = MASK.into();
        }
    }
    (headers, Json(document)).into_response()
}

async fn put_document(
    State(store): Shared,
    RawQuery(query): RawQuery,
    request: HeaderMap,
    Json(document): Json<Value>,
) -> Response {
    let mut store = store.lock().await;
    let etag = store
        .document
        .as_ref()
        .and_then(|(_, headers)| headers.get(header::ETAG));
    let is_stale = request
        .get(header::IF_MATCH)
        .is_some_and(|wanted| Some(wanted) != etag);
    if is_stale || (request.contains_key(header::IF_NONE_MATCH) && etag.is_some()) {
        return StatusCode::PRECONDITION_FAILED.into_response();
    }
    if !document.is_object() {
        return (
            StatusCode::UNPROCESSABLE_ENTITY,
            "the document must be a map",
        )
            .into_response();
    }
    if query.as_deref() == Some("dry-run") {
        return StatusCode::NO_CONTENT.into_response();
    }
    store.writes += 1;
    let mut headers = HeaderMap::new();
    headers.extend(
        HeaderValue::try_from(format!("\"{}\"", store.writes)).map(|etag| (header::ETAG, etag)),
    );
    headers.extend(
        request
            .get(NOTE)
            .map(|note| (header::HeaderName::from_static(NOTE), note.clone())),
    );
    store.document = Some((document, headers));
    serve(&store)
}

async fn secret_versions(State(store): Shared) -> Json<BTreeMap<String, String>> {
    Json(
        store
            .lock()
            .await
            .secrets
            .iter()
            .map(|(name, (version, _))| (name.clone(), version.to_string()))
            .collect(),
    )
}

async fn put_secret(State(store): Shared, Path(name): Path<String>, value: Bytes) -> Json<String> {
    let mut store = store.lock().await;
    store.writes += 1;
    let version = store.writes;
    store.secrets.insert(name, (version, value));
    Json(version.to_string())
}

async fn delete_secret(State(store): Shared, Path(name): Path<String>) {
    store.lock().await.secrets.remove(&name);
}

async fn put_pause(State(store): Shared, Path(name): Path<String>, Json(paused): Json<bool>) {
    store.lock().await.pauses.insert(name, paused);
}

//! The API server's HTTP interface, over the store.

use std::{collections::BTreeMap, io};

use http::{
    Method, Request, Response,
    header::{CONTENT_TYPE, RETRY_AFTER},
    request::Parts,
};
use kube::{client::Body, core::Status};
use occ_core::json_patch;
use serde_json::{Value, json};
use tower::BoxError;

use super::{
    Call, Fault, MemoryCluster, eviction,
    store::{Answer, Collection, Part, Store, failure},
};

/// A request, taken apart.
struct Parsed {
    call: Call,
    collection: Collection,
    part: Part,
    query: BTreeMap<String, String>,
    content_type: String,
    body: Value,
}

pub(super) async fn answer(
    cluster: MemoryCluster,
    request: Request<Body>,
) -> Result<Response<Body>, BoxError> {
    let (head, body) = request.into_parts();
    let body = serde_json::from_slice(&body.collect_bytes().await?).unwrap_or_default();
    let Some(request) = parse(&head, body) else {
        return respond(Err(failure(
            404,
            "NotFound",
            "a cluster in memory serves only objects, their status and evictions",
        )));
    };

    let mut state = cluster.state();
    state.calls.push(request.call.clone());
    let fault = state
        .fault_plan
        .as_mut()
        .and_then(|plan| plan(&request.call));
    match fault {
        None => respond(carry_out(&mut state.store, &request)),
        Some(Fault::Unreachable) => Err(io::Error::from(io::ErrorKind::ConnectionRefused).into()),
        Some(Fault::AnswerLost) => {
            let _ = carry_out(&mut state.store, &request);
            Err(io::Error::from(io::ErrorKind::ConnectionReset).into())
        }
        Some(Fault::Refused(message)) => respond(Err(failure(403, "Forbidden", &message))),
        Some(Fault::Throttled(pause)) => {
            let mut response = respond(Err(failure(429, "TooManyRequests", "too many requests")))?;
            response
                .headers_mut()
                .insert(RETRY_AFTER, pause.as_secs().into());
            Ok(response)
        }
    }
}

fn respond(answer: Answer) -> Result<Response<Body>, BoxError> {
    let (code, body) = match answer {
        Ok(object) => (200, object),
        Err(status) => (status.code, json!(status)),
    };
    Ok(Response::builder()
        .status(code)
        .body(Body::from(body.to_string().into_bytes()))?)
}

/// What the path of a request's URL names.
struct Address<'a> {
    collection: Collection,
    name: Option<&'a str>,
    subresource: Option<&'a str>,
}

fn parse_path(path: &str) -> Option<Address<'_>> {
    let segments: Vec<&str> = path
        .split('/')
        .filter(|segment| !segment.is_empty())
        .collect();
    let (group, mut rest) = match segments.as_slice() {
        ["api", _version, rest @ ..] => ("", rest),
        ["apis", group, _version, rest @ ..] => (*group, rest),
        _ => return None,
    };
    let mut namespace = None;
    // With nothing or only `status` after it, the path names the Namespace object itself.
    if let ["namespaces", name, within @ ..] = rest
        && !within.is_empty()
        && within != ["status"]
    {
        namespace = Some((*name).to_owned());
        rest = within;
    }
    if !matches!(
        rest,
        [_] | [_, _] | [_, _, "status"] | ["pods", _, "eviction"]
    ) {
        return None;
    }
    let collection = Collection {
        group: group.to_owned(),
        plural: (*rest.first()?).to_owned(),
        namespace,
    };
    Some(Address {
        collection,
        name: rest.get(1).copied(),
        subresource: rest.get(2).copied(),
    })
}

fn parse(head: &Parts, body: Value) -> Option<Parsed> {
    let path = percent_encoding::percent_decode_str(head.uri.path())
        .decode_utf8()
        .ok()?;
    let Address {
        collection,
        name,
        subresource,
    } = parse_path(&path)?;
    let part = match subresource {
        Some("status") => Part::Status,
        _ => Part::Main,
    };
    let query: BTreeMap<String, String> =
        form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes())
            .into_owned()
            .collect();
    let verb = match head.method {
        Method::GET if name.is_some() => "get",
        Method::GET if query.contains_key("watch") => "watch",
        Method::GET => "list",
        Method::POST => "create",
        Method::PUT => "update",
        Method::PATCH => "patch",
        Method::DELETE if name.is_some() => "delete",
        _ => return None,
    };
    let is_dry_run = query.contains_key("dryRun") || body["dryRun"].is_array();
    let call = Call {
        verb,
        resource: match subresource {
            Some(subresource) => format!("{}/{subresource}", collection.plural),
            None => collection.plural.clone(),
        },
        name: name
            .or(body["metadata"]["name"].as_str())
            .unwrap_or_default()
            .to_owned(),
        is_write: !is_dry_run && !matches!(verb, "get" | "list" | "watch"),
        is_dry_run,
    };
    let content_type = head
        .headers
        .get(CONTENT_TYPE)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default()
        .to_owned();
    Some(Parsed {
        call,
        collection,
        part,
        query,
        content_type,
        body,
    })
}

fn carry_out(store: &mut Store, request: &Parsed) -> Answer {
    if request.call.is_dry_run {
        return carry_out_on(&mut store.clone(), request);
    }
    carry_out_on(store, request)
}

fn carry_out_on(store: &mut Store, request: &Parsed) -> Answer {
    let Parsed {
        call,
        collection,
        part,
        body,
        ..
    } = request;
    match call.verb {
        "get" => store.get(collection, &call.name),
        "list" => list(store, request),
        "create" if call.resource == "pods/eviction" => {
            eviction::evict(store, collection, &call.name, body)
        }
        "create" => store.create(collection, body.clone()),
        "update" => store.update(collection, &call.name, *part, body.clone()),
        "patch" => patch(store, request),
        "delete" => store.delete(collection, &call.name, body),
        verb => Err(not_offered(verb)),
    }
}

fn list(store: &Store, request: &Parsed) -> Answer {
    if request.query.contains_key("fieldSelector") {
        return Err(not_offered("field selectors"));
    }
    let selector = request
        .query
        .get("labelSelector")
        .map_or("", String::as_str);
    let mut items = store.list(&request.collection);
    let mut is_in_a_set = false;
    let ends_a_term = |character: char| {
        is_in_a_set = character == '(' || (is_in_a_set && character != ')');
        character == ',' && !is_in_a_set
    };
    for term in selector.split(ends_a_term).filter(|term| !term.is_empty()) {
        items.retain(|object| matches(&object["metadata"]["labels"], term.trim()));
    }
    Ok(json!({"metadata": {}, "items": items}))
}

fn matches(labels: &Value, term: &str) -> bool {
    let is_among = |label: &str, set: &str| {
        let mut values = set.trim_end_matches(')').split(',');
        values.any(|value| labels[label.trim()] == value.trim())
    };
    if let Some((label, set)) = term.split_once(" in (") {
        is_among(label, set)
    } else if let Some((label, set)) = term.split_once(" notin (") {
        !is_among(label, set)
    } else if let Some((label, value)) = term.split_once("!=") {
        labels[label] != value
    } else if let Some((label, value)) = term.split_once('=') {
        labels[label] == value.trim_start_matches('=')
    } else if let Some(label) = term.strip_prefix('!') {
        labels[label].is_null()
    } else {
        !labels[term].is_null()
    }
}

fn patch(store: &mut Store, request: &Parsed) -> Answer {
    let Parsed {
        call,
        collection,
        part,
        body,
        ..
    } = request;
    if request.content_type == "application/apply-patch+yaml" {
        let manager = request.query.get("fieldManager").map_or("", String::as_str);
        return store.apply(collection, &call.name, *part, manager, body.clone());
    }
    let mut object = store.get(collection, &call.name)?;
    match request.content_type.as_str() {
        "application/merge-patch+json" => json_patch::merge(&mut object, body),
        "application/json-patch+json" => {
            let operations: json_patch::Patch = serde_json::from_value(body.clone())
                .map_err(|error| failure(400, "BadRequest", &error.to_string()))?;
            for operation in operations.0 {
                if !is_test_for_absence(&operation, &object) {
                    json_patch::patch(&mut object, &[operation])
                        .map_err(|error| failure(422, "Invalid", &error.to_string()))?;
                }
            }
        }
        other => return Err(not_offered(other)),
    }
    store.update(collection, &call.name, *part, object)
}

/// Unlike RFC 6902, the API server lets an absent value pass a test for null. kube's `finalizer` relies on that.
fn is_test_for_absence(operation: &json_patch::PatchOperation, object: &Value) -> bool {
    let json_patch::PatchOperation::Test(test) = operation else {
        return false;
    };
    test.value.is_null() && object.pointer(test.path.as_str()).is_none()
}

fn not_offered(what: &str) -> Box<Status> {
    failure(
        400,
        "BadRequest",
        &format!("a cluster in memory does not offer {what}"),
    )
}

//! The places in an OpenClaw document where a model's credential must be a reference.

use occ_core::{Finding, Findings, model::Pointer};
use serde_json::Value;

use super::references::{is_reference, is_variable};

const CREDENTIAL_HEADERS: [&str; 3] = ["authorization", "api-key", "x-api-key"];
const CREDENTIAL_VARIABLES: [&str; 4] = [
    "OPENAI_API_KEY",
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "CODEX_ACCESS_TOKEN",
];

/// Gives an error for each credential that is written out in the document.
pub(super) fn refuse_inline(values: &Value) -> Findings {
    let mut findings = Findings::new();
    if let Some(providers) = values["models"]["providers"].as_object() {
        for (name, provider) in providers {
            let place = Pointer::from_iter(["models", "providers", name]);
            check_provider(provider, &place, &mut findings);
        }
    }
    for place in [
        Pointer::from_iter(["env"]),
        Pointer::from_iter(["env", "vars"]),
    ] {
        let Some(variables) = values.pointer(place.as_str()) else {
            continue;
        };
        for name in CREDENTIAL_VARIABLES {
            findings.keep(check_credential(&variables[name], place.join(name)));
        }
    }
    findings
}

fn check_provider(provider: &Value, place: &Pointer, findings: &mut Findings) {
    findings.keep(check_credential(&provider["apiKey"], place.join("apiKey")));
    let Some(headers) = provider["headers"].as_object() else {
        return;
    };
    for (header, value) in headers {
        let holds_credential = CREDENTIAL_HEADERS.contains(&header.to_lowercase().as_str());
        if holds_credential && !is_bearer_variable(header, value) {
            findings.keep(check_credential(value, place.join("headers").join(header)));
        }
    }
}

/// Whether the header is `Authorization: Bearer ${NAME}`.
fn is_bearer_variable(header: &str, value: &Value) -> bool {
    let token = value.as_str().and_then(|text| text.strip_prefix("Bearer "));
    header.eq_ignore_ascii_case("authorization") && token.is_some_and(is_variable)
}

fn check_credential(value: &Value, place: Pointer) -> Result<(), Finding> {
    if value.is_null() || is_reference(value) {
        return Ok(());
    }
    let message = "a credential cannot be stored in a Configuration";
    let remedy = "use a whole ${NAME}, or a reference with source, provider and id";
    Err(Finding::error("inline-credential", message, remedy).at(place))
}

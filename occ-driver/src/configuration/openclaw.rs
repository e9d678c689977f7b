//! The objects of OpenClaw Enterprise, and its proxy trust as an example of installation-owned values.
//!
//! ```
//! use occ_driver::configuration::{Admission, openclaw};
//!
//! let admission = Admission::new(openclaw::layout()?).installation_values(openclaw::proxy_trust(["10.0.0.0/8"])?);
//! # Ok::<(), occ_driver::occ_core::Finding>(())
//! ```

use std::{collections::BTreeSet, net::IpAddr};

use occ_core::{
    Finding, Findings,
    model::{Digest, FileSet, NamespaceName, Pointer},
};
use serde_json::{Value, json};

use super::{AdmittedRevision, Layout, admission::conflict};
use crate::snapshot::Snapshot;

const CREDENTIAL_HEADERS: [&str; 3] = ["authorization", "api-key", "x-api-key"];
const CREDENTIAL_VARIABLES: [&str; 4] = [
    "OPENAI_API_KEY",
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "CODEX_ACCESS_TOKEN",
];
const AUTH_KEYS: [&str; 6] = [
    "mode",
    "password",
    "allowTailscale",
    "identityScopes",
    "rateLimit",
    "trustedProxy",
];
const PASSWORD_VARIABLE: &str = "OPENCLAW_GATEWAY_PASSWORD";
const PROXY_USER: &str = "occ-workspace-files";

/// Reads and writes OpenClaw Enterprise's objects. Model credentials must be references. Snapshots are named by
/// agent and revision, have no owner, and are never pruned.
pub fn layout() -> Result<Layout, Finding> {
    let layout = Layout::new(
        "openclaw.dev",
        "openclaw-enterprise",
        "openclaw.json",
        ["agent"],
    )?;
    let mut layout = layout.mounted_at("/etc/openclaw", Some("OPENCLAW_CONFIG_PATH"));
    (layout.mount.volume, layout.is_openclaw) = ("openclaw-configuration".into(), true);
    Ok(layout)
}

pub(super) fn snapshot(
    layout: &Layout,
    revision: &AdmittedRevision,
    namespace: NamespaceName,
    files: FileSet,
) -> Result<Snapshot, Finding> {
    let (metadata, agent) = (
        &revision.configuration().metadata,
        revision.consumer().as_str(),
    );
    let marks = (layout.tenant_marks(&metadata.key.tenant))
        .label(layout.qualified("agent"), agent)
        .annotation(layout.qualified("agent-id"), agent)
        .annotation(
            layout.qualified("configuration-id"),
            metadata.key.id.as_str(),
        )
        .annotation(
            layout.qualified("configuration-kind"),
            metadata.kind.as_str(),
        )
        .annotation(
            layout.qualified("configuration-generation"),
            metadata.generation.to_string(),
        );
    let gateway = format!("gateway-{}", Digest::of_bytes(agent).short(12));
    let name = format!(
        "{gateway}-rev-{}",
        Digest::of_bytes(revision.id().as_str()).short(12)
    );
    Ok(Snapshot::prescribed(
        namespace,
        (gateway.parse()?, name.parse()?),
        marks,
        files,
    ))
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn is_variable(text: &str) -> bool {
    let name = text
        .strip_prefix("${")
        .and_then(|rest| rest.strip_suffix('}'))
        .unwrap_or_default();
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn is_reference(value: &Value) -> bool {
    let has = |field: &&str| value[field].as_str().is_some_and(|text| !text.is_empty());
    value.as_str().is_some_and(is_variable)
        || (entries(value).count() == 3 && ["source", "provider", "id"].iter().all(has))
}

pub(super) fn check_credentials(values: &Value) -> Findings {
    let mut slots = Vec::new();
    for (name, provider) in entries(&values["models"]["providers"]) {
        let place = Pointer::from_keys(["models", "providers", name]);
        slots.push((place.join("apiKey"), &provider["apiKey"]));
        let is_bearer = |header: &str, value: &Value| {
            header.eq_ignore_ascii_case("authorization")
                && value
                    .as_str()
                    .and_then(|text| text.strip_prefix("Bearer "))
                    .is_some_and(is_variable)
        };
        let headers = entries(&provider["headers"]).filter(|(header, value)| {
            CREDENTIAL_HEADERS.contains(&header.to_lowercase().as_str())
                && !is_bearer(header, value)
        });
        slots.extend(headers.map(|(header, value)| (place.join("headers").join(header), value)));
    }
    for place in [
        Pointer::from_keys(["env"]),
        Pointer::from_keys(["env", "vars"]),
    ] {
        slots.extend(
            CREDENTIAL_VARIABLES
                .iter()
                .filter_map(|name| Some((place.join(name), place.get(values)?.get(name)?))),
        );
    }
    let inline = slots
        .into_iter()
        .filter(|(_, value)| !value.is_null() && !is_reference(value));
    let remedy = "use a whole ${NAME}, or a reference with source, provider and id";
    inline
        .map(|(place, _)| {
            Finding::error(
                "inline-credential",
                "a credential cannot be stored here",
                remedy,
            )
            .at(place)
        })
        .collect()
}

/// Makes the gateway trust proxies in these address ranges, for [`Admission::installation_values`](super::Admission::installation_values).
pub fn proxy_trust(
    ranges: impl IntoIterator<Item = impl Into<String>>,
) -> Result<impl Fn(&Value) -> Result<Value, Findings> + Send + Sync + 'static, Finding> {
    let ranges: Vec<String> = ranges.into_iter().map(Into::into).collect();
    if ranges.is_empty() || !ranges.iter().all(|range| is_bounded_range(range)) {
        return Err(Finding::error(
            "invalid-field",
            "the trusted ranges are empty, malformed or cover everyone",
            "give CIDRs such as 10.0.0.0/8",
        ));
    }
    Ok(move |tenants: &Value| {
        let (gateway, as_set) = (&tenants["gateway"], |list: &Value| -> Option<BTreeSet<_>> {
            list.as_array()?
                .iter()
                .map(|range| range.as_str().map(str::to_lowercase))
                .collect()
        });
        check_gateway_auth(&gateway["auth"]).into_warnings()?;
        let (theirs, ours) = (&gateway["trustedProxies"], json!(ranges));
        Ok(json!({"gateway": {
            "trustedProxies": if as_set(theirs) == as_set(&ours) { theirs } else { &ours },
            "allowRealIpFallback": true,
            "auth": {
                "mode": "trusted-proxy",
                "trustedProxy": {"userHeader": "x-occ-identity", "allowUsers": [PROXY_USER]},
                "identityScopes": {PROXY_USER: ["operator.admin"]},
            },
        }}))
    })
}

fn check_gateway_auth(auth: &Value) -> Findings {
    let is_refused = |(key, value): &(&String, &Value)| match key.as_str() {
        "password" => {
            **value != format!("${{{PASSWORD_VARIABLE}}}")
                && !(is_reference(value)
                    && value["source"] == "env"
                    && value["id"] == PASSWORD_VARIABLE)
        }
        "trustedProxy" => value
            .get("allowLoopback")
            .is_some_and(|allowed| allowed != false),
        "identityScopes" => entries(value).any(|(user, _)| user != PROXY_USER),
        key => !AUTH_KEYS.contains(&key),
    };
    entries(auth)
        .filter(is_refused)
        .map(|(key, _)| conflict(Pointer::from_keys(["gateway", "auth", key])))
        .collect()
}

fn is_bounded_range(range: &str) -> bool {
    const MAPPED_IPV4: u128 = 0xffff << 32;
    let (address, bits) = range.split_once('/').unwrap_or_default();
    match (address.parse(), bits.parse::<u32>()) {
        (Ok(IpAddr::V4(_)), Ok(1..=32)) | (Ok(IpAddr::V6(_)), Ok(97..=128)) => true,
        (Ok(IpAddr::V6(address)), Ok(bits @ 1..=96)) => {
            (address.to_bits() ^ MAPPED_IPV4) >> (128 - bits) != 0
        }
        _ => false,
    }
}

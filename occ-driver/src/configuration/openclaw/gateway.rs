//! The values that make OpenClaw's gateway trust the installation's proxy.

use std::{
    collections::BTreeSet,
    net::{IpAddr, Ipv6Addr},
};

use occ_core::{Finding, Findings, model::Pointer};
use serde_json::{Value, json};

use super::references::is_reference;

const PASSWORD_VARIABLE: &str = "OPENCLAW_GATEWAY_PASSWORD";
const PROXY_USER: &str = "occ-workspace-files";

/// Makes the gateway trust proxies in these address ranges. Give the result to
/// [`Admission::installation_values`](crate::configuration::Admission::installation_values).
///
/// # Errors
///
/// Fails if there is no range, if one is not in CIDR notation, or if one covers every IPv4 address.
pub fn proxy_trust(
    ranges: impl IntoIterator<Item = impl Into<String>>,
) -> Result<impl Fn(&Value) -> Result<Value, Findings> + Send + Sync + 'static, Finding> {
    let ranges: Vec<String> = ranges.into_iter().map(Into::into).collect();
    if ranges.is_empty() || !ranges.iter().all(|range| is_bounded_range(range)) {
        return Err(Finding::error(
            "invalid-field",
            "the address ranges of trusted proxies are missing, malformed, or cover every address",
            "give CIDRs such as 10.0.0.0/8",
        ));
    }
    Ok(move |document: &Value| gateway_values(&document["gateway"], &ranges))
}

/// The installation's values, for a tenant whose document has this `gateway`.
fn gateway_values(gateway: &Value, ranges: &[String]) -> Result<Value, Findings> {
    check_auth(&gateway["auth"]).into_warnings()?;

    // A tenant may list the same ranges in another order or case. Its spelling is then kept, so it is no conflict.
    let mut trusted_proxies = json!(ranges);
    if as_set(&gateway["trustedProxies"]) == as_set(&trusted_proxies) {
        trusted_proxies = gateway["trustedProxies"].clone();
    }
    Ok(json!({"gateway": {
        "trustedProxies": trusted_proxies,
        "allowRealIpFallback": true,
        "auth": {
            "mode": "trusted-proxy",
            "trustedProxy": {"userHeader": "x-occ-identity", "allowUsers": [PROXY_USER]},
            "identityScopes": {PROXY_USER: ["operator.admin"]},
        },
    }}))
}

/// The ranges in lower case, or `None` if the value is not a list of texts.
fn as_set(ranges: &Value) -> Option<BTreeSet<String>> {
    let mut set = BTreeSet::new();
    for range in ranges.as_array()? {
        set.insert(range.as_str()?.to_lowercase());
    }
    Some(set)
}

/// Refuses the settings that would let someone in without passing the proxy.
fn check_auth(auth: &Value) -> Findings {
    let mut findings = Findings::new();
    let Some(settings) = auth.as_object() else {
        return findings;
    };
    for (key, value) in settings {
        if !is_allowed_auth_setting(key, value) {
            let message = "the installation decides who may reach the gateway, and this changes it";
            let remedy = "remove the key from the Configuration";
            let place = Pointer::from_iter(["gateway", "auth", key]);
            findings.push(Finding::error("protected-key", message, remedy).at(place));
        }
    }
    findings
}

fn is_allowed_auth_setting(key: &str, value: &Value) -> bool {
    match key {
        "password" => refers_to_password_variable(value),
        "trustedProxy" => value
            .get("allowLoopback")
            .is_none_or(|allows_loopback| allows_loopback == false),
        "identityScopes" => value
            .as_object()
            .is_none_or(|scopes| scopes.keys().all(|user| user == PROXY_USER)),
        // Another mode is refused later, since it differs from the installation's.
        "mode" | "allowTailscale" | "rateLimit" => true,
        _ => false,
    }
}

fn refers_to_password_variable(value: &Value) -> bool {
    if let Some(text) = value.as_str() {
        return text == format!("${{{PASSWORD_VARIABLE}}}");
    }
    is_reference(value) && value["source"] == "env" && value["id"] == PASSWORD_VARIABLE
}

/// Whether the text is a CIDR that leaves some addresses out.
fn is_bounded_range(range: &str) -> bool {
    let Some((address, prefix_length)) = range.split_once('/') else {
        return false;
    };
    let Ok(prefix_length) = prefix_length.parse::<u32>() else {
        return false;
    };
    match address.parse() {
        Ok(IpAddr::V4(_)) => (1..=32).contains(&prefix_length),
        Ok(IpAddr::V6(address)) => {
            (1..=128).contains(&prefix_length) && !covers_all_of_ipv4(address, prefix_length)
        }
        Err(_) => false,
    }
}

/// IPv6 holds all of IPv4 as `::ffff:0:0/96`. The prefix length must be from 1 to 128.
fn covers_all_of_ipv4(address: Ipv6Addr, prefix_length: u32) -> bool {
    const MAPPED_IPV4: u128 = 0xffff << 32;
    let host_bits = 128 - prefix_length;
    prefix_length <= 96 && address.to_bits() >> host_bits == MAPPED_IPV4 >> host_bits
}

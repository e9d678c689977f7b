//! The options behind the method of a pg_hba.conf rule. PostgreSQL does not start if one of them is wrong.

use occ_core::Finding;

use crate::dialect::value::malformed;

const TAKE_A_MAP: [&str; 6] = ["ident", "peer", "gss", "sspi", "cert", "oauth"];
const FOR_CERTIFICATES: [&str; 2] = ["clientcert", "clientname"];
/// With these, the server builds the user's name in the directory.
const LDAP_BINDING: [&str; 2] = ["ldapprefix", "ldapsuffix"];
/// With these, the server searches the directory for the user.
const LDAP_SEARCH: [&str; 5] = [
    "ldapbasedn",
    "ldapbinddn",
    "ldapbindpasswd",
    "ldapsearchattribute",
    "ldapsearchfilter",
];

/// The options that belong to this method alone, up to PostgreSQL 18.
fn options_of(method: &str) -> Vec<&'static str> {
    match method {
        "ldap" => {
            let connection = ["ldapurl", "ldapserver", "ldapport", "ldapscheme", "ldaptls"];
            [&connection[..], &LDAP_BINDING, &LDAP_SEARCH].concat()
        }
        "radius" => vec![
            "radiusservers",
            "radiusports",
            "radiussecrets",
            "radiusidentifiers",
        ],
        "pam" => vec!["pamservice", "pam_use_hostname"],
        "gss" => vec!["include_realm", "krb_realm"],
        "sspi" => vec!["include_realm", "krb_realm", "compat_realm", "upn_username"],
        "oauth" => vec!["issuer", "scope", "validator", "delegate_ident_mapping"],
        _ => Vec::new(),
    }
}

/// `kind` is the rule's first word.
pub(super) fn check(kind: &str, method: &str, options: &[&str]) -> Result<(), Finding> {
    let mut allowed = options_of(method);
    if TAKE_A_MAP.contains(&method) {
        allowed.push("map");
    }
    if kind == "hostssl" {
        allowed.extend(FOR_CERTIFICATES);
    }

    let mut names = Vec::new();
    for option in options {
        let Some((name, _)) = option.split_once('=') else {
            let remedy = "write each option as `name=value`, with the value in double quotes";
            return Err(malformed(
                "what follows the method is not an option",
                remedy,
            ));
        };
        let name = name.trim_matches('"');
        if !allowed.contains(&name) {
            let remedy = if allowed.is_empty() {
                "remove it".to_owned()
            } else {
                format!(
                    "use one of {}, and put a value that has a comma in double quotes",
                    allowed.join(", ")
                )
            };
            return Err(malformed(
                "the rule's type and method do not take this option",
                &remedy,
            ));
        }
        names.push(name);
    }
    check_combination(method, &names)
}

fn check_combination(method: &str, names: &[&str]) -> Result<(), Finding> {
    let has = |name: &str| names.contains(&name);
    let has_any = |group: &[&str]| group.iter().any(|name| has(name));
    let remedy = match method {
        "ldap" if has_any(&LDAP_BINDING) && has_any(&LDAP_SEARCH) => {
            "give either ldapprefix and ldapsuffix, or the options for a search"
        }
        "ldap" if !has_any(&LDAP_BINDING) && !has("ldapbasedn") && !has("ldapurl") => {
            "give ldapbasedn, ldapprefix, ldapsuffix or ldapurl"
        }
        "radius" if !has("radiusservers") || !has("radiussecrets") => {
            "give radiusservers and radiussecrets"
        }
        "oauth" if !has("issuer") || !has("scope") => "give issuer and scope",
        _ => return Ok(()),
    };
    Err(malformed(
        "the method cannot work with these options",
        remedy,
    ))
}

//! The rules of a pg_hba.conf that can never match, since the first match wins.

use std::{collections::BTreeMap, net::IpAddr};

/// A rule for more pairs of a database and a user than this is not looked at, which keeps the cost linear.
const MOST_PAIRS: usize = 64;

/// Which connections a rule is for.
pub(super) struct Connections<'a> {
    pub(super) kind: &'a str,
    pub(super) databases: &'a [&'a str],
    pub(super) users: &'a [&'a str],
    /// This is empty in a `local` rule.
    pub(super) address: &'a str,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Login {
    kind: String,
    database: String,
    user: String,
}

/// For each login, the addresses that the rules so far have matched, each with its rule's index.
#[derive(Default)]
pub(super) struct EarlierRules(BTreeMap<Login, BTreeMap<String, usize>>);

impl EarlierRules {
    /// Adds a rule. If earlier ones match all of its connections, this gives the index of one of them.
    pub(super) fn add(&mut self, index: usize, rule: &Connections<'_>) -> Option<usize> {
        if rule.databases.len() * rule.users.len() > MOST_PAIRS {
            return None;
        }
        let addresses = addresses_that_cover(rule.address);
        let mut coverers = Vec::new();
        for database in rule.databases {
            for user in rule.users {
                let login = Login {
                    kind: rule.kind.to_owned(),
                    database: (*database).to_owned(),
                    user: (*user).to_owned(),
                };
                coverers.push(
                    self.rule_for(&login, &addresses)
                        .filter(|earlier| *earlier != index),
                );
                let matched = self.0.entry(login).or_default();
                matched.entry(addresses[0].clone()).or_insert(index);
            }
        }
        let coverers: Option<Vec<usize>> = coverers.into_iter().collect();
        coverers?.first().copied()
    }

    fn rule_for(&self, login: &Login, addresses: &[String]) -> Option<usize> {
        let wider_kind = if login.kind == "local" {
            "local"
        } else {
            "host"
        };
        // `all` does not match the connections for replication.
        let wider_database = if login.database == "replication" {
            "replication"
        } else {
            "all"
        };
        for kind in [&login.kind, wider_kind] {
            for database in [&login.database, wider_database] {
                for user in [&login.user, "all"] {
                    let wider = Login {
                        kind: kind.to_owned(),
                        database: database.to_owned(),
                        user: user.to_owned(),
                    };
                    if let Some(matched) = self.0.get(&wider)
                        && let Some(index) =
                            addresses.iter().find_map(|address| matched.get(address))
                    {
                        return Some(*index);
                    }
                }
            }
        }
        None
    }
}

/// The address itself, and then each wider one. A range is given as its family and its leading bits.
fn addresses_that_cover(address: &str) -> Vec<String> {
    let mut addresses = Vec::new();
    if let Some((ip, length)) = address.split_once('/')
        && let (Ok(ip), Ok(length)) = (ip.parse::<IpAddr>(), length.parse::<usize>())
    {
        let (family, bits) = match ip {
            IpAddr::V4(ip) => (4, format!("{:032b}", ip.to_bits())),
            IpAddr::V6(ip) => (6, format!("{:0128b}", ip.to_bits())),
        };
        for shorter in (0..=length.min(bits.len())).rev() {
            addresses.push(format!("{family}/{}", &bits[..shorter]));
        }
    } else {
        addresses.push(address.to_owned());
    }
    addresses.push("all".to_owned());
    addresses
}

use std::{fs, process::Command, sync::Arc};

use occ_render::Dialect;
use proptest::{prelude::*, sample::select};
use serde_json::json;
use testkit::{Postgres, Scratch, arbitrary::samples, output_of, program};

use super::{
    Judge,
    spellings::{Settings, assert_protection_holds},
    written_anew,
};

pub(super) fn setting(postgres: &str, folder: &Scratch, path: &str, name: &str) -> Option<String> {
    let mut command = Command::new(postgres);
    command
        .args(["-C", name, &format!("--config-file={path}"), "-D"])
        .arg(folder.path());
    Some(output_of(&mut command).ok()?.strip_suffix('\n')?.to_owned())
}

fn judge() -> Judge {
    Judge {
        format: Arc::new(Dialect::postgresql()),
        place: "/app.note",
        before_value: "app.note = ",
        read: |folder, path| setting("postgres", folder, path, "app.note"),
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgresql_reads_each_value() {
    judge().assert_values_arrive(200);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgresql_reads_a_text_as_before() {
    judge().assert_texts_keep_their_meaning(300);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn no_spelling_that_postgresql_takes_for_a_protected_setting_is_accepted() {
    let server = Postgres::start().unwrap();
    let database = server.fresh_database().unwrap();
    let ask = |query: &str| {
        let mut psql = Command::new(program("psql").unwrap());
        output_of(psql.args(["-XAt", "-c", query, &database])).unwrap()
    };
    let mut changes = vec![
        ("sort_mem".to_owned(), json!(100)),
        ("vacuum_mem".to_owned(), json!(2000)),
    ];
    let switches =
        "SELECT name, boot_val FROM pg_settings WHERE vartype = 'bool' AND context = 'user'";
    for (name, default) in ask(switches)
        .lines()
        .filter_map(|line| line.split_once('|'))
    {
        changes.push((name.to_owned(), json!(default == "off")));
    }

    // The server reads its files anew for this view, and applies nothing.
    let path = ask("SHOW config_file");
    let read = |text: &str| {
        fs::write(path.trim(), text).unwrap();
        let rows = ask("SELECT lower(name), setting FROM pg_file_settings WHERE error IS NULL");
        let mut settings = Settings::new();
        for (name, value) in rows.lines().filter_map(|line| line.split_once('|')) {
            let name = name
                .replace("sort_mem", "work_mem")
                .replace("vacuum_mem", "maintenance_work_mem");
            settings.insert(name, value.to_owned());
        }
        Some(settings)
    };
    assert_protection_holds(Dialect::postgresql(), "", changes, 150, read);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_expression_is_refused_exactly_if_postgresql_refuses_it() {
    let server = Postgres::start().unwrap();
    let database = server.fresh_database().unwrap();
    for expression in [
        "^a.*$", "(a", "a)", "[a", "*a", "[z-a]", "a{3,1}", "(?=a)a", "(a)\\1", "[[]", "\\ma",
    ] {
        let rule = format!("local \"/{expression}\" all trust\n");
        let query = format!("SELECT '' ~ '{expression}'");
        let mut psql = Command::new(program("psql").unwrap());
        let is_valid = output_of(psql.args(["-Xc", &query, &database])).is_ok();
        assert_eq!(
            written_anew(Dialect::pg_hba(), &rule).is_some(),
            is_valid,
            "{rule}"
        );
    }
}

/// The rules and errors that the server finds in a pg_hba.conf, which it does not load.
pub(super) fn hba_rules(database: &str, text: &str) -> String {
    let ask = |query: &str| {
        let mut psql = Command::new(program("psql").unwrap());
        output_of(psql.args(["-XAt", "-c", query, database])).unwrap()
    };
    fs::write(ask("SHOW hba_file").trim(), text).unwrap();
    ask(
        "SELECT type, database, user_name, address, netmask, auth_method, options, error FROM pg_hba_file_rules",
    )
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgresql_reads_each_rule_as_before() {
    let name = || {
        select(
            &[
                "all",
                "\"all\"",
                "a,b",
                "a, b",
                "\"a b\"",
                "+g",
                "\"a#b\"",
                "a\"b\"c",
                "\"a\"\"b\"",
            ][..],
        )
    };
    let addresses = [
        "all",
        "192.0.2.0/24",
        "192.0.2.0 255.255.255.0",
        "::1/128",
        ".example.com",
        "192.0.2.0/33",
    ];
    let methods = [
        "md5",
        "reject # no",
        "ident map=m",
        "peer",
        "trust\\\n",
        "md6",
        "md5 map=m",
        "md5 nonesuch=1",
        "md5 clientcert=verify-ca",
        "ldap ldapserver=l",
        "ldap ldapserver=l ldapbasedn=ou=a,dc=x",
        "ldap ldapserver=l ldapbasedn=\"ou=a,dc=x\"",
        "ldap ldapserver=l ldapprefix=a ldapbasedn=b",
        "radius radiussecrets=s",
    ];
    let rule = (
        select(&["host", "hostnossl", "\thost"][..]),
        name(),
        name(),
        select(addresses.to_vec()),
        select(methods.to_vec()),
    )
        .prop_map(|(kind, database, user, address, method)| {
            format!("{kind}  {database}\t{user} {address} {method}\n")
        });

    let (mut accepted, mut written, mut refused) = (String::new(), String::new(), Vec::new());
    for rule in samples(rule, 300) {
        match written_anew(Dialect::pg_hba(), &rule) {
            Some(text) => {
                accepted += &rule;
                written += &text;
            }
            None => refused.push(rule),
        }
    }
    let server = Postgres::start().unwrap();
    let database = server.fresh_database().unwrap();
    let read = hba_rules(&database, &written);
    assert_eq!(read, hba_rules(&database, &accepted));
    let has_no_error = |line: &&str| line.ends_with('|') && !line.starts_with('|');
    assert_eq!(
        read.lines().filter(has_no_error).count() + refused.len(),
        samples(0..1, 300).len()
    );
    assert_eq!(
        hba_rules(&database, &refused.concat())
            .lines()
            .find(has_no_error),
        None
    );
}

//! etcd, which comes with the API server.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use occ_render::Yaml;
use serde_json::{Value, json};
use testkit::{Scratch, free_port, output_of, program};

use super::spellings::{Settings, assert_protection_holds};

/// The switches and numbers that etcd logs as it starts on this file.
fn etcd_settings(text: &str) -> Option<Settings> {
    let folder = Scratch::new().unwrap();
    let url = || format!("http://127.0.0.1:{}", free_port().unwrap());
    let (client_url, peer_url) = (url(), url());
    let own_part = format!(
        "data-dir: {}\nlisten-client-urls: {client_url}\nadvertise-client-urls: {client_url}\nlisten-peer-urls: {peer_url}\n",
        folder.file("data")
    );
    let path = folder
        .write("etcd.yaml", format!("{text}{own_part}"))
        .unwrap();
    let mut etcd = Command::new(program("etcd").unwrap())
        .args(["--config-file", &path])
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut log = BufReader::new(etcd.stderr.take().unwrap())
        .lines()
        .map_while(Result::ok);
    let line = log.find(|line| line.contains("starting an etcd server"));
    etcd.kill().unwrap();
    etcd.wait().unwrap();

    let logged: serde_json::Map<String, Value> = serde_json::from_str(&line?).unwrap();
    let mut settings = Settings::new();
    for (name, value) in logged {
        if value.is_boolean() || value.is_number() {
            settings.insert(name, value.to_string());
        }
    }
    Some(settings)
}

#[test]
#[ignore = "needs an API server"]
fn no_spelling_that_etcd_takes_for_a_protected_setting_is_accepted() {
    let authors = "logger: zap\n";
    let help = output_of(Command::new(program("etcd").unwrap()).arg("--help")).unwrap();
    let mut changes = Vec::new();
    for (name, default) in etcd_settings(authors).unwrap() {
        if help.contains(&format!("--{name} ")) {
            let other = default
                .parse::<bool>()
                .map_or(json!(7000), |default| json!(!default));
            changes.push((name, other));
        }
    }
    assert!(changes.iter().any(|(name, _)| name == "force-new-cluster"));
    assert_protection_holds(Yaml, authors, changes, 40, etcd_settings);
}

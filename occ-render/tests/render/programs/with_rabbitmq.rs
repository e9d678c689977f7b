//! RabbitMQ's own parser and schema.

use std::process::Command;

use occ_render::{Dialect, occ_core::model::SecretValue};
use proptest::{collection::vec, sample::select};
use serde_json::{Value, json};
use testkit::{
    Scratch,
    arbitrary::{samples, text},
    output_of,
};

use super::{lines_starting_with, with_value, written_anew};
use crate::one_file::{file, render, text_of};

/// The settings that RabbitMQ gets from each text, under its inner names. They are null if it refuses the text.
fn settings_in(texts: &[String]) -> Vec<Value> {
    let installation = std::env::var("OCC_RABBITMQ").unwrap();
    let folder = Scratch::new().unwrap();
    let mut judge = Command::new(format!("{installation}/bin/escript"));
    judge.arg(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../testkit/rabbitmq.escript"
    ));
    judge.arg(format!("{installation}/lib/rabbitmq/plugins"));
    for (number, text) in texts.iter().enumerate() {
        judge.arg(folder.write(&format!("{number}.conf"), text).unwrap());
    }
    let printed = output_of(&mut judge).unwrap();
    printed
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
#[ignore = "needs RabbitMQ"]
fn rabbitmq_reads_each_value() {
    let (mut files, mut meant) = (Vec::new(), Vec::new());
    for value in samples(text(), 300) {
        if let Some(text) = with_value(Dialect::rabbitmq(), "/log.syslog.identity", &value) {
            files.push(text);
            meant.push(value);
        }
    }
    assert!(
        files.len() > 150,
        "only {} values were accepted",
        files.len()
    );
    for (read, meant) in settings_in(&files).iter().zip(&meant) {
        assert_eq!(read["app_name"], *meant);
    }
}

#[test]
#[ignore = "needs RabbitMQ"]
fn rabbitmq_reads_a_text_as_before() {
    let (mut originals, mut ours) = (Vec::new(), Vec::new());
    for original in lines_starting_with("log.syslog.identity = ", 300) {
        if let Some(text) = written_anew(Dialect::rabbitmq(), &original) {
            originals.push(original);
            ours.push(text);
        }
    }
    assert!(ours.len() > 100, "only {} texts were accepted", ours.len());
    let read = settings_in(&ours);
    for (number, meant) in settings_in(&originals).iter().enumerate() {
        assert_eq!(
            read[number]["app_name"], meant["app_name"],
            "{:?}",
            originals[number]
        );
    }
}

#[test]
#[ignore = "needs RabbitMQ"]
fn no_accepted_override_changes_a_protected_value_or_shows_a_secret() {
    let authors = "log.syslog.identity = $(cluster_name)/log\ncluster_name = app\n";
    let keys = vec!["cluster_name", "default_user", "default_vhost", "motd_file"];
    let parts = vec![
        "$",
        "(",
        ")",
        "$(",
        "$(default_user)",
        "$(default_vhost)",
        "default_pass",
        "(default_pass)",
        " ",
    ];
    let line = (select(keys), vec(select(parts), 1..4));
    let mut accepted = Vec::new();
    for lines in samples(vec(line, 1..4), 500) {
        let mut text = authors.to_owned();
        for (key, parts) in lines {
            text += &format!("{key} = {}\n", parts.concat());
        }
        let broker = file(Dialect::rabbitmq(), authors)
            .protect(["/log.syslog.identity"])
            .secret("/default_pass", Ok(SecretValue::new("hunter2")));
        accepted.extend(
            render(broker, json!({"replace": text}))
                .as_ref()
                .map(text_of),
        );
    }
    let mut compared = 0;
    for (read, text) in settings_in(&accepted).iter().zip(&accepted) {
        if !read.is_null() {
            assert_eq!(read["app_name"], "app/log", "{text}");
            assert_eq!(read.to_string().matches("hunter2").count(), 1, "{text}");
            compared += 1;
        }
    }
    assert!(compared > 50, "only {compared} files were read");
}

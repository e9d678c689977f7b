//! Rendering files.

use serde_json::{Value, json};

use crate::{
    diagnostic::errors,
    files::{ConfigOverrides, File, FileOverride, Files, Inputs, SecretKeyRef},
    format::{Json, decode},
};

fn files() -> Files {
    let inputs = Inputs::new().with_secret("db", [("password", "hunter2")]);
    let password = || inputs.secret(&SecretKeyRef::new("db", "password"));
    Files::new()
        .file(
            File::new("app.json", Json)
                .layer("defaults", &json!({"port": 80, "data": "/data", "old": 1}))
                .protect(["/data"]),
        )
        .file(
            File::new("db.json", Json)
                .layer("defaults", &json!({"user": "app"}))
                .secret("/password", password()),
        )
        .text("motd", "hello")
        .protected_text("start.sh", "exec app")
        .secret("token", password())
}

fn overrides(value: Value) -> ConfigOverrides {
    decode(&value).unwrap()
}

#[test]
fn overrides_set_remove_and_replace_and_the_last_wins() {
    let role = overrides(
        json!({"app.json": {"set": {"port": 81, "role": true}, "remove": ["/old"]}, "motd": {"replace": "hi"}}),
    );
    let group = overrides(json!({"app.json": {"set": {"port": 82}}}));
    let rendered = files()
        .overrides("role", &role)
        .overrides("group", &group)
        .render()
        .unwrap();
    assert_eq!(
        rendered.merged("app.json").unwrap().document,
        json!({"port": 82, "role": true, "data": "/data"})
    );
    assert_eq!(rendered.files().public()["motd"], "hi");
    assert!(
        rendered
            .explain()
            .contains("/port = 82  (from group; replaces 81 from role; replaces 80 from defaults)")
    );
}

#[test]
fn protection_holds_against_all_three() {
    for change in [
        json!({"set": {"data": "/etc"}}),
        json!({"remove": ["/data"]}),
        json!({"replace": "{}"}),
    ] {
        let refused = files()
            .overrides("user", &overrides(json!({"app.json": change})))
            .render()
            .unwrap_err();
        assert_eq!(errors(&refused), ["protected-key /data"]);
    }
    let repeats = overrides(json!({"app.json": {"replace": r#"{"data": "/data"}"#}}));
    assert!(
        files()
            .overrides("user", &repeats)
            .render()
            .unwrap()
            .get::<u16>("app.json", "/port")
            .is_err()
    );
}

#[test]
fn all_mistakes_are_reported_together() {
    let replace = json!({"replace": "x"});
    let user = json!({"ap.json": {}, "db.json": {"set": {"password": "x"}}, "motd": {"remove": ["/a"]}, "start.sh": replace, "token": replace});
    let refused = files()
        .overrides("user", &overrides(user))
        .render()
        .unwrap_err();
    let expected = [
        "unknown-file ap.json",
        "protected-key /password",
        "opaque-file motd",
        "protected-file start.sh",
        "protected-file token",
    ];
    assert_eq!(errors(&refused), expected);
    assert_eq!(refused[0].remedy(), "did you mean `app.json`?");
}

#[test]
fn a_secret_makes_its_file_secret_and_shows_nowhere() {
    let rendered = files().render().unwrap();
    assert!(
        rendered.files().secret()["db.json"]
            .expose_text()
            .unwrap()
            .contains("hunter2")
    );
    assert!(
        !format!(
            "{rendered:?}{}{}",
            rendered.explain(),
            rendered.files().to_document()
        )
        .contains("hunter2")
    );
}

#[test]
fn edited_files_pass_protection_before_they_are_used() {
    let rendered = files().render().unwrap();
    let edited = |file: &str, text: Option<&str>| {
        let mut live = rendered.files().to_document();
        live.as_object_mut().unwrap().remove(file);
        text.into_iter().for_each(|text| live[file] = text.into());
        rendered.with_live(&live, None)
    };
    let tuned = edited("app.json", Some(r#"{"port": 1, "data": "/data"}"#)).unwrap();
    assert_eq!(
        (
            tuned.get::<u16>("app.json", "/port").unwrap(),
            tuned.files().secret().len()
        ),
        (1, 2)
    );
    for (file, text, error) in [
        (
            "app.json",
            Some(r#"{"data": "/etc"}"#),
            "protected-key /data",
        ),
        ("app.json", Some("{"), "syntax app.json"),
        ("app.json", None, "protected-file app.json"),
        ("start.sh", Some("rm -r"), "protected-file start.sh"),
        ("token", Some("mine"), "unknown-file token"),
    ] {
        assert_eq!(errors(&edited(file, text).unwrap_err()), [error]);
    }
}

#[test]
fn a_check_sees_every_way_of_dropping_a_key() {
    let file = File::new("a.json", Json)
        .layer("defaults", &json!({"tls": {"on": true}, "b": 1}))
        .check(|proposal| {
            let refusal = || crate::Finding::error("tls-off", "TLS must stay on", "keep it");
            proposal
                .drops(&"/tls/on".parse().unwrap())
                .then(refusal)
                .into_iter()
                .collect()
        });
    let render = |change| {
        Files::new()
            .file(file.clone())
            .overrides("user", &ConfigOverrides::new().with("a.json", change))
            .render()
    };
    let change = FileOverride::new;
    for dropping in [
        change().remove("/tls"),
        change().remove("/tls/on"),
        change().set("tls", 0),
        change().replace("{}"),
    ] {
        assert!(
            render(dropping)
                .unwrap_err()
                .iter()
                .any(|finding| finding.code() == "tls-off")
        );
    }
    let rendered = render(change().remove("/b").set("tls", json!({"port": 443}))).unwrap();
    assert_eq!(
        rendered
            .with_live(&json!({"a.json": "{}"}), None)
            .unwrap_err()[0]
            .code(),
        "tls-off"
    );
}

#[test]
fn an_edit_is_forgiven_only_the_findings_that_the_written_file_has_too() {
    for place in ["/min", "spec.limits"] {
        let file = File::new("a.json", Json)
            .layer("defaults", &json!({"min": 1, "max": 5}))
            .check(move |proposal| {
                let number = |key: &str| proposal.values[key].as_i64();
                let mut findings = crate::Findings::new();
                if number("min") > number("max") {
                    let problem = "min is above max";
                    findings.push(crate::Finding::error("bounds", problem, "lower it").at(place));
                }
                findings
            });
        let rendered = Files::new().file(file).render().unwrap();
        let seeded = json!({"a.json": r#"{"min": 1, "max": 5}"#});
        let edited = json!({"a.json": r#"{"min": 1, "max": 0}"#});
        let findings = rendered.with_live(&edited, Some(&seeded)).unwrap_err();
        assert_eq!(findings[0].code(), "bounds");
        assert!(rendered.with_live(&edited, Some(&edited)).is_ok());
    }
}

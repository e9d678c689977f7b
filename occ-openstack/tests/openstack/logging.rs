//! The options that `logging.conf` has to stand in for.

use serde_json::{Value, json};

use crate::{
    overrides::{codes, setting},
    services::{overlay, render, text_of},
};

fn without_logging(mut changes: Value) -> Value {
    changes["logging"] = Value::Null;
    changes
}

#[test]
fn debug_and_use_json_work_in_every_form_of_override() {
    for (key, effect) in [
        ("debug", "[logger_nova]\nhandlers =\nlevel = DEBUG\n"),
        ("use_json", "JSONFormatter"),
    ] {
        let text = format!("[DEFAULT]\n{key} = True");
        for (changes, objects, is_on) in [
            (setting("DEFAULT", key, json!(true)), vec![], true),
            (json!({"customConfig": text}), vec![], true),
            (json!({}), vec![overlay("nova", "a.conf", &text)], true),
            (
                json!({"customConfig": text}),
                vec![overlay("nova", "a.conf", &text.replace("True", "no"))],
                false,
            ),
        ] {
            let config = render("Nova", without_logging(changes), &objects).unwrap();
            assert_eq!(
                text_of(&config, "logging.conf").contains(effect),
                is_on,
                "{key}"
            );
            assert!(
                config.rendered().warnings.is_empty(),
                "{}",
                config.rendered().warnings
            );
        }
    }
}

#[test]
fn a_level_that_the_user_set_beats_debug_with_a_warning() {
    let in_file = json!({"logging.conf": {"logger_nova": {"level": "INFO"}}});
    for mut changes in [
        json!({"logging": {"level": "INFO"}}),
        without_logging(json!({"configOverrides": in_file})),
    ] {
        changes["customConfig"] = "[DEFAULT]\ndebug = true".into();
        let config = render("Nova", changes, &[]).unwrap();
        assert!(!text_of(&config, "logging.conf").contains("DEBUG"));
        assert_eq!(codes(Ok(config)), ["ignored-option"]);
    }
}

#[test]
fn what_oslo_log_would_ignore_gets_a_warning() {
    let format = json!({"configOverrides": {"logging.conf": {"formatter_default": {"format": "%(message)s"}}}});
    for changes in [
        setting("DEFAULT", "log_file", json!("/tmp/log")),
        setting("DEFAULT", "use_syslog", json!(true)),
        format,
    ] {
        assert_eq!(
            codes(render("Nova", changes.clone(), &[])),
            ["ignored-option"],
            "{changes}"
        );
    }
}

#[test]
fn only_text_logs_get_a_date_format() {
    let date_format = "datefmt = %Y-%m-%d %H:%M:%S\n";
    assert!(
        text_of(
            &render("Nova", without_logging(json!({})), &[]).unwrap(),
            "logging.conf"
        )
        .contains(date_format)
    );
    assert!(!text_of(&render("Nova", json!({}), &[]).unwrap(), "logging.conf").contains("datefmt"));
}

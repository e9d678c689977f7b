//! Names, digests and sets of files.

use proptest::prelude::*;
use serde_json::json;
use testkit::arbitrary::{document, seeded};

use crate::{
    Limits,
    format::{FormatExt, Json, decode},
    model::{Digest, DigestKey, FileName, FileSet, NamespaceName, ObjectName, SecretValue},
};

#[test]
fn names_are_validated_when_made() {
    for bad in ["", "A", "-a", "a.b", "a/b", &"a".repeat(64)] {
        assert!(NamespaceName::new(bad).is_err(), "{bad}");
    }
    for bad in ["", "/etc/x", "../x", "a//b", "a/./b", "a..b", "a b", "é"] {
        assert!(FileName::new(bad).is_err(), "{bad}");
    }
    let nested = FileName::new("conf.d/.hidden/10-x.conf").unwrap();
    assert_eq!(FileName::from_key(&nested.to_key()).unwrap(), nested);
}

#[test]
fn long_names_stay_valid_and_distinct() {
    let [a, b] = ["a", "b"].map(|end| ObjectName::new("x.".repeat(126) + end).unwrap());
    assert_ne!(
        a.with_suffix("config").unwrap(),
        b.with_suffix("config").unwrap()
    );
    assert_ne!(
        NamespaceName::new(a.to_label()).unwrap(),
        NamespaceName::new(b.to_label()).unwrap()
    );
    assert_eq!(
        ObjectName::new("shop")
            .unwrap()
            .with_suffix("config")
            .unwrap()
            .as_str(),
        "shop-config"
    );
}

#[test]
fn digests_go_by_exact_value() {
    assert_eq!(
        Digest::of(&json!({"a": 2, "b": 0})),
        Digest::of(&json!({"b": -0.0, "a": 2.0}))
    );
    assert_ne!(
        Digest::of(&json!(9007199254740993u64)),
        Digest::of(&json!(9007199254740992u64))
    );
    assert_ne!(
        Digest::of(&json!(["ab", "c"])),
        Digest::of(&json!(["a", "bc"]))
    );
    assert_eq!(
        Digest::of(&json!({"k": [true, 300]})),
        Digest::of_bytes(b"occ1m\x01s\x01kl\x02t+\xac\x02")
    );
}

#[test]
fn secrets_need_a_key_and_never_show() {
    let mut files = FileSet::default();
    files
        .add_secret("token".parse().unwrap(), SecretValue::new("hunter2"))
        .unwrap();
    let [one, two] = [1, 2].map(|byte| {
        files
            .secret_digest(Some(&DigestKey::new([byte; 32]).unwrap()))
            .unwrap()
    });
    assert_ne!(one, two);
    assert!(files.secret_digest(None).is_err() && DigestKey::new([0; 31]).is_err());
    assert!(!format!("{files:?}").contains("hunter2"));
}

#[test]
fn a_path_is_a_file_or_a_folder() {
    let mut files = FileSet::default();
    files.add_public("a/b".parse().unwrap(), "").unwrap();
    for taken in ["a", "a/b", "a/b/c"] {
        assert!(
            files
                .add_secret(taken.parse().unwrap(), SecretValue::new(""))
                .is_err(),
            "{taken}"
        );
    }
}

#[test]
fn stored_files_may_reach_the_limit_and_not_pass_it() {
    for (text, fits) in [
        ("x".repeat((1 << 20) - 1), true),
        ("x".repeat(1 << 20), false),
        ("\0".repeat(600_000), false),
    ] {
        let mut files = FileSet::default();
        files.add_public("a".parse().unwrap(), text).unwrap();
        assert_eq!(files.check_size(&Limits::default()).is_ok(), fits);
    }
}

#[test]
fn json_is_read_strictly() {
    let duplicate = Json.parse("{\n\"a\": 1,\n\"a\": 2}").unwrap_err();
    assert_eq!(
        (duplicate[0].code(), duplicate[0].line()),
        ("duplicate-key", Some(3))
    );
    assert!(Json.parse("{} {}").is_err() && Json.parse("1e400").is_err());
    assert_eq!(Json.parse("\u{feff}[1]\r\n").unwrap(), json!([1]));
}

#[test]
fn nesting_and_text_may_reach_their_limits_and_not_pass_them() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert!(Json.parse(&nested(64)).is_ok());
    assert_eq!(Json.parse(&nested(65)).unwrap_err()[0].code(), "too-deep");
    let padded = |bytes: usize| " ".repeat(bytes - 1) + "1";
    assert!(Json.parse(&padded(16 << 20)).is_ok());
    assert_eq!(
        Json.parse(&padded((16 << 20) + 1)).unwrap_err()[0].code(),
        "too-large"
    );
}

#[test]
fn a_decoding_error_names_the_field_and_not_its_value() {
    let error =
        decode::<std::collections::BTreeMap<String, Vec<u16>>>(&json!({"ports": [1, "hunter2"]}))
            .unwrap_err();
    assert_eq!(error.place(), Some("ports[1]"));
    assert!(!error.to_string().contains("hunter2"), "{error}");
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn json_reads_back_what_it_wrote(document in document()) {
        prop_assert_eq!(Json.parse(&Json.print(&document)?)?, document);
    }
}

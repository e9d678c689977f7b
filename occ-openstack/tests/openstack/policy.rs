use occ_core::format::FormatExt;
use occ_openstack::oslo::policy::{OsloPolicy, Policy, PolicyChecker, PolicyRules, Request};
use proptest::{
    collection::vec,
    prelude::*,
    sample::{select, subsequence},
};
use serde_json::{Value, json};
use testkit::{arbitrary::samples, ask_python};

fn codes(checker: &PolicyChecker, rules: &[(&str, &str)]) -> Vec<String> {
    checker
        .check(&rules.iter().copied().collect())
        .iter()
        .map(|finding| {
            let severity = if finding.is_error() {
                "Error"
            } else {
                "Warning"
            };
            format!("{severity} {}", finding.code())
        })
        .collect()
}

#[test]
fn old_forms_become_text() {
    let old = "{\n\t\"any\": [],\n\t\"none\": [[]],\n\t\"some\": [[\"role:a\", \"role:b\"], [], \"role:c\"]\n}";
    let written = OsloPolicy
        .print(&serde_json::json!(PolicyRules::parse(old).unwrap()))
        .unwrap();
    assert_eq!(
        written,
        "\"any\": \"\"\n\"none\": \"!\"\n\"some\": \"(role:a and role:b) or role:c\"\n"
    );
}

#[test]
fn what_oslo_would_take_for_allow_everyone_is_refused_with_its_line() {
    for rule in [
        "!",
        "",
        "~",
        "null",
        "false",
        "0",
        "{}",
        "[[\"role:a or role:b\"]]",
        "\"role:a\"\nb: \"@\"",
    ] {
        let refused = PolicyRules::parse(&format!("a: role:a\nb: {rule}\n")).unwrap_err();
        assert!(
            refused[0].line() >= Some(2) && refused[0].place().unwrap().starts_with("/b"),
            "{rule}: {refused}"
        );
    }
}

#[test]
fn rules_that_fail_open_or_break_are_refused() {
    let broken = [
        "off",
        "not admin",
        " ",
        "role:a or",
        "and role:a",
        "(role:a",
        "role:a)",
        "role: a",
        "not(role:a)",
        "(role:a)or(role:b)",
        "not",
        "'role:a'",
        "x:100%",
        ":x",
        "class:x",
    ];
    for rule in broken {
        assert_eq!(
            codes(&PolicyChecker::new(), &[("a", rule)]),
            ["Error policy-syntax"],
            "{rule}"
        );
    }
    assert_eq!(
        codes(
            &PolicyChecker::new(),
            &[("a", "rule:b"), ("b", "not rule:a")]
        ),
        ["Error policy-cycle"]
    );
    assert_eq!(
        codes(&PolicyChecker::new(), &[("a", "https://policy.invalid")]),
        ["Error remote-check"]
    );
    assert!(
        codes(
            &PolicyChecker::new().allow_remote_checks(),
            &[("a", "https://policy.invalid")]
        )
        .is_empty()
    );
}

#[test]
fn doubtful_rules_get_a_warning() {
    let checker = PolicyChecker::new();
    assert_eq!(
        codes(&checker, &[("a", "role:x or not rule:b"), ("b", "!")]),
        ["Warning allows-everyone"]
    );
    assert_eq!(codes(&checker, &[("a", "")]), ["Warning allows-everyone"]);
    assert_eq!(
        codes(&checker, &[("a", "not rule:missing")]),
        ["Warning undefined-rule"]
    );
    assert_eq!(
        codes(&checker, &[("a", "is_admin:true")]),
        ["Warning never-matches"]
    );
}

#[test]
fn a_check_that_never_matches_is_refused_under_not() {
    for check in ["rol:admin", "Role:admin", "is_admin:true"] {
        assert_eq!(
            codes(&PolicyChecker::new(), &[("a", &format!("not {check}"))]),
            ["Error never-matches"]
        );
    }
}

#[test]
fn an_undefined_rule_stands_for_the_default_only_once_the_code_is_known() {
    let rules = [
        ("default", "rule:admin_or_owner"),
        ("admin_or_owner", "rule:in_code"),
    ];
    assert_eq!(
        codes(&PolicyChecker::new(), &rules),
        ["Warning undefined-rule"]
    );
    assert_eq!(
        codes(
            &PolicyChecker::new().defaults(PolicyRules::default()),
            &rules
        )[0],
        "Error policy-cycle"
    );
}

#[test]
fn the_rules_in_code_reveal_misspelt_names() {
    let defaults = [
        ("os_compute_api:servers:create", "rule:admin_api"),
        ("admin_api", "role:admin"),
    ];
    let checker = PolicyChecker::new().defaults(defaults.into_iter().collect());
    assert_eq!(
        checker.check(&PolicyRules::from_iter([("compute:create", "role:a")]))[0].remedy(),
        "did you mean `os_compute_api:servers:create`?"
    );
    assert_eq!(
        codes(&checker, &[("admin_api", "not rule:missing")]),
        ["Error undefined-rule"]
    );
    assert_eq!(
        codes(
            &checker,
            &[("admin_api", "rule:os_compute_api:servers:create")]
        ),
        ["Error policy-cycle"]
    );
    assert!(
        codes(
            &checker,
            &[("helper", "role:a"), ("admin_api", "rule:helper")]
        )
        .is_empty()
    );
}

#[test]
fn a_rule_may_nest_to_the_limit_and_references_may_chain_without_one() {
    let nested = |depth| format!("{}role:a{}", "(".repeat(depth), ")".repeat(depth));
    assert!(codes(&PolicyChecker::new(), &[("a", &nested(64))]).is_empty());
    assert_eq!(
        codes(&PolicyChecker::new(), &[("a", &nested(65))]),
        ["Error too-deep"]
    );

    let links =
        (0..20_000).map(|link| (link.to_string(), format!("rule:{0} and rule:{0}", link + 1)));
    let chain: PolicyRules = links.chain([("20000".into(), "role:a".into())]).collect();
    assert!(PolicyChecker::new().check(&chain).is_empty());
    assert_eq!(
        Policy::new(&chain)
            .unwrap()
            .allows("0", &Request::with_roles(["A"])),
        Some(true)
    );
}

fn rule(references: &'static [&'static str]) -> impl Strategy<Value = String> {
    let checks = [
        "@",
        "!",
        "role:admin",
        "role:Member",
        "role:%(role)s",
        "project_id:%(project_id)s",
        "project_id:p",
        "is_admin:True",
        "is_admin:1",
        "user.groups.id:g",
        "user.groups.id:%(group)s",
        "'p':%(project_id)s",
        "None:%(owner)s",
        "1:%(count)s",
        "system:all",
        "x:5%%",
        "roles:reader",
    ];
    select([&checks[..], references].concat()).prop_map(String::from).prop_recursive(4, 12, 3, |inner| {
        prop_oneof![
            3 => (inner.clone(), select(&[" and ", " or ", "  AND\t", " Or "][..]), inner.clone()).prop_map(|(a, word, b)| a + word + &b),
            1 => inner.clone().prop_map(|rule| format!("not {rule}")),
            2 => inner.prop_map(|rule| format!("({rule})")),
        ]
    })
}

fn some_of(entries: Value) -> impl Strategy<Value = Value> {
    let entries: Vec<_> = entries.as_object().unwrap().clone().into_iter().collect();
    subsequence(entries.clone(), 0..=entries.len()).prop_map(Value::from_iter)
}

#[test]
#[ignore = "needs Python"]
fn with_python_the_evaluator_agrees_with_oslo_policy() {
    let rules = (
        rule(&["rule:helper", "rule:missing"]),
        rule(&["rule:missing"]),
        proptest::option::of(rule(&[])),
    );
    let credentials = some_of(
        json!({"project_id": "p", "is_admin": true, "system_scope": "all", "x": "5%", "user": {"groups": [{"id": "f"}, {"id": "g"}]}}),
    );
    let target = some_of(
        json!({"project_id": "p", "role": "READER", "group": "f", "owner": null, "count": 1}),
    );
    let roles = vec(select(&["Admin", "member", "reader"][..]), 0..3);

    let (mut inputs, mut ours) = (Vec::new(), Vec::new());
    for ((action, helper, default), mut credentials, roles, target) in
        samples((rules, credentials, roles, target), 10_000)
    {
        credentials["roles"] = json!(roles);
        let rules: PolicyRules = [("action", action), ("helper", helper)]
            .into_iter()
            .chain(default.map(|rule| ("default", rule)))
            .collect();
        inputs.push(json!({"file": OsloPolicy.print(&serde_json::json!(rules)).unwrap(), "action": "action", "credentials": credentials, "target": target}));
        ours.push(json!(
            Policy::new(&rules)
                .unwrap()
                .allows("action", &Request::new(credentials, target))
        ));
    }
    assert!(
        (2000..8000).contains(
            &ours
                .iter()
                .take(10_000)
                .filter(|verdict| **verdict == true)
                .count()
        )
    );
    for ((input, ours), theirs) in inputs
        .iter()
        .zip(ours)
        .zip(ask_python("enforce", &inputs).unwrap())
    {
        assert_eq!(ours, theirs, "{input}");
    }
}

//! Scopes from variables, and from OLM.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{
    Findings,
    diagnostic::errors,
    scope::{
        InstallMode::*, InstallModes, LabelSelector, OlmChannel, Scope, ScopeSpec, Shard, Variables,
    },
};

fn spec(variables: &[(&str, &str)]) -> Result<ScopeSpec, Findings> {
    let get = |name: &str| {
        variables
            .iter()
            .find(|(suffix, _)| format!("WATCH_NAMESPACE{suffix}") == name)
            .map(|(_, value)| value.to_string())
    };
    ScopeSpec::from_variables(&Variables::default(), &"home".parse().unwrap(), get)
}

#[test]
fn the_environment_gives_all_one_or_a_list_with_the_operators_own() {
    for (variables, fixed) in [
        (&[][..], "all namespaces"),
        (&[("", " "), ("_SELECTOR", "")], "all namespaces"),
        (&[("", " a\n")], "a"),
        (&[("", "a, b,,a")], "a,b,home"),
        (&[("", ",")], "home"),
        (&[("_SELECTOR", "team")], "home"),
        (&[("", "a"), ("_CONFIG_MAP", "scope")], "a,home"),
    ] {
        assert_eq!(spec(variables).unwrap().fixed.to_string(), fixed);
    }
    assert!(!Scope::Only(Default::default()).contains("a"));
}

#[test]
fn every_bad_variable_is_named() {
    let refused = spec(&[("", "a b,ok"), ("_SELECTOR", "a=b=c"), ("_ALLOW", ",")]).unwrap_err();
    assert_eq!(
        errors(&refused),
        [
            "invalid-name WATCH_NAMESPACE",
            "invalid-selector WATCH_NAMESPACE_SELECTOR",
            "invalid-name WATCH_NAMESPACE_ALLOW"
        ]
    );
}

#[test]
fn variables_can_be_renamed() {
    let names = Variables {
        namespaces: "MY_SCOPE".into(),
        ..Variables::default()
    };
    let spec = ScopeSpec::from_variables(&names, &"home".parse().unwrap(), |name| {
        (name == "MY_SCOPE").then(|| "a".into())
    });
    assert_eq!(spec.unwrap().fixed.to_string(), "a");
}

#[test]
fn selectors_follow_the_kubernetes_grammar() {
    for valid in [
        "a",
        "!a",
        "example.com/a = b",
        "a==b,c!=",
        "a in (b, c),d notin(e)",
        "a>1",
    ] {
        assert!(valid.parse::<LabelSelector>().is_ok(), "{valid}");
    }
    for invalid in [
        "",
        ",",
        "a,",
        "a b",
        "a in b",
        "a in (b",
        "!a=b",
        "a=b c",
        "a>b",
        "A_/b",
        "a=&watch=1",
    ] {
        assert!(invalid.parse::<LabelSelector>().is_err(), "{invalid}");
    }
}

#[test]
fn deny_beats_allow() {
    let spec = spec(&[("_ALLOW", "team-*,shared,a*b*a"), ("_DENY", "*-prod")]).unwrap();
    let names = [
        "team-a",
        "team-a-prod",
        "shared",
        "shared-2",
        "aba",
        "a",
        "kube-system",
    ];
    assert_eq!(
        names
            .into_iter()
            .filter(|name| spec.admits(&name.parse().unwrap()))
            .collect::<Vec<_>>(),
        ["team-a", "shared", "aba"]
    );
}

#[test]
fn every_object_has_exactly_one_shard() {
    let shards = ["", "a", "b"].map(|id| {
        let mut shard = Shard::new(id).unwrap();
        shard.annotation = "example.com/id".into();
        shard
    });
    for (annotation, owner) in [
        (None, "default"),
        (Some(""), "default"),
        (Some("default"), "default"),
        (Some("a"), "a"),
    ] {
        let annotations: BTreeMap<_, _> = annotation
            .map(|id| ("example.com/id".into(), id.into()))
            .into_iter()
            .collect();
        assert_eq!(
            shards
                .iter()
                .filter(|shard| shard.owns(&annotations))
                .map(|shard| &shard.id)
                .collect::<Vec<_>>(),
            [owner]
        );
    }
}

#[test]
fn install_modes_give_olms_verdicts() {
    let (all, own, single, required, invalid) = (
        "all namespaces",
        "own-namespace-only",
        "single-namespace-only",
        "watch-namespace-required",
        "invalid-configuration",
    );
    // Omitted, null, the install namespace, another, empty, and not a string.
    let table = [
        (
            &[AllNamespaces][..],
            [all, invalid, invalid, invalid, invalid, invalid],
        ),
        (
            &[OwnNamespace],
            [required, required, "home", own, invalid, invalid],
        ),
        (
            &[SingleNamespace],
            [required, required, single, "away", invalid, invalid],
        ),
        (
            &[OwnNamespace, SingleNamespace],
            [required, required, "home", "away", invalid, invalid],
        ),
        (
            &[AllNamespaces, OwnNamespace],
            [all, all, "home", own, invalid, invalid],
        ),
        (
            &[AllNamespaces, SingleNamespace],
            [all, all, single, "away", invalid, invalid],
        ),
        (
            &[AllNamespaces, OwnNamespace, SingleNamespace],
            [all, all, "home", "away", invalid, invalid],
        ),
        (&[], ["unsupported-install-modes"; 6]),
    ];
    let values = [
        None,
        Some(json!(null)),
        Some(json!("home")),
        Some(json!("away")),
        Some(json!("")),
        Some(json!(7)),
    ];
    for (modes, verdicts) in table {
        let modes: InstallModes = modes.iter().copied().chain([MultiNamespace]).collect();
        let found = values.clone().map(|value| {
            let config = value
                .map(|value| json!({"configType": "Inline", "inline": {"watchNamespace": value}}));
            modes
                .scope_on(
                    OlmChannel::Experimental,
                    &"home".parse().unwrap(),
                    config.as_ref(),
                )
                .map_or_else(
                    |refused| refused[0].code().to_owned(),
                    |scope| scope.to_string(),
                )
        });
        assert_eq!(found, verdicts, "{modes:?}");
    }
}

#[test]
fn flags_can_say_what_the_variables_do() {
    let mut spec = ScopeSpec::from(Scope::All).with_selector("team".parse().unwrap());
    spec.config_map = Some("list".parse().unwrap());
    let spec = spec
        .with_allowed("team-*")
        .unwrap()
        .with_denied("*-old")
        .unwrap();
    assert_eq!(spec.fixed.to_string(), "no namespace");
    assert_eq!(
        ["team-a", "team-old", "b"].map(|name| spec.admits(&name.parse().unwrap())),
        [true, false, false]
    );
}

fn inline(fields: Value) -> Value {
    json!({"configType": "Inline", "inline": fields})
}

#[test]
fn the_experimental_channel_takes_a_deployment_config() {
    let home = "home".parse().unwrap();
    let deployment = json!({
        "affinity": {},
        "annotations": {"a": "b"},
        "env": [{"name": "LEVEL", "value": "debug"}],
        "envFrom": [{"secretRef": {"name": "proxy"}}],
        "nodeSelector": {"disk": "ssd"},
        "resources": {"limits": {"cpu": 1}},
        "tolerations": [{"operator": "Exists"}],
        "volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}],
        "volumes": [{"name": "tmp", "emptyDir": {}}],
    });
    let both = inline(json!({"watchNamespace": "away", "deploymentConfig": deployment}));
    let single = InstallModes::from_iter([SingleNamespace]);
    assert_eq!(
        single
            .scope_on(OlmChannel::Experimental, &home, Some(&both))
            .unwrap()
            .to_string(),
        "away"
    );

    let alone = inline(json!({"deploymentConfig": deployment}));
    let all = InstallModes::from_iter([AllNamespaces]);
    assert_eq!(
        all.scope_on(OlmChannel::Experimental, &home, Some(&alone))
            .unwrap(),
        Scope::All
    );
    assert_eq!(
        errors(
            &single
                .scope_on(OlmChannel::Experimental, &home, Some(&alone))
                .unwrap_err()
        ),
        ["watch-namespace-required spec.config.inline.watchNamespace"]
    );
}

#[test]
fn a_deployment_config_that_sets_the_variable_decides_the_scope() {
    let scope_with = |mut variable: Value| {
        variable["name"] = "WATCH_NAMESPACE".into();
        let config = inline(json!({"deploymentConfig": {"env": [variable]}}));
        let scope = InstallModes::from_iter([AllNamespaces]).scope_on(
            OlmChannel::Experimental,
            &"home".parse().unwrap(),
            Some(&config),
        );
        scope.ok().map(|scope| scope.to_string())
    };
    assert_eq!(scope_with(json!({"value": "shop"})).unwrap(), "shop");
    assert_eq!(scope_with(json!({"value": ""})).unwrap(), "all namespaces");
    assert_eq!(
        scope_with(json!({"valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}}))
            .unwrap(),
        "home"
    );
    assert_eq!(
        scope_with(json!({"valueFrom": {"configMapKeyRef": {"name": "a", "key": "b"}}})),
        None
    );
}

#[test]
fn a_malformed_deployment_config_is_refused_at_its_field() {
    let modes = InstallModes::from_iter([AllNamespaces]);
    for (deployment, field) in [
        (json!(null), ""),
        (json!({"replicas": 2}), ".replicas"),
        (json!({"resources": []}), ".resources"),
        (json!({"nodeSelector": {"ssd": true}}), ".nodeSelector"),
        (json!({"tolerations": ["a"]}), ".tolerations"),
        (json!({"env": [{"value": "a"}]}), ".env"),
    ] {
        let config = inline(json!({"deploymentConfig": deployment}));
        let refused = modes.scope_on(
            OlmChannel::Experimental,
            &"home".parse().unwrap(),
            Some(&config),
        );
        assert_eq!(
            errors(&refused.unwrap_err()),
            [format!(
                "invalid-configuration spec.config.inline.deploymentConfig{field}"
            )]
        );
    }
}

#[test]
fn the_standard_channel_needs_all_namespaces_and_takes_no_config() {
    let home = "home".parse().unwrap();
    let config = inline(json!({"watchNamespace": "home"}));
    let either = InstallModes::from_iter([AllNamespaces, OwnNamespace]);
    assert_eq!(
        either.scope_on(OlmChannel::Standard, &home, None),
        Ok(Scope::All)
    );
    let refused = either.scope_on(OlmChannel::Standard, &home, Some(&config));
    assert_eq!(
        errors(&refused.unwrap_err()),
        ["invalid-configuration spec.config"]
    );

    let own = InstallModes::from_iter([OwnNamespace]);
    for config in [None, Some(&config)] {
        let refused = own.scope_on(OlmChannel::Standard, &home, config);
        assert_eq!(refused.unwrap_err()[0].code(), "unsupported-install-modes");
    }
}

//! `policy.yaml`, from the inline rules and the ConfigMap of `spec.policyOverrides`.

use occ_core::{
    Finding, Findings,
    files::{ConfigMapKeyRef, File},
    format::{FormatExt, decode, without_bom},
    merge::Proposal,
    model::Pointer,
};

use crate::{
    blueprint::Blueprint,
    oslo::{OsloPolicy, policy::PolicyRules},
    pod_paths::POLICY_FILE,
    spec::LocalRef,
};

const INLINE_LAYER: &str = "policyOverrides.rules";

/// The file, unless the spec has no policy or its rules cannot be merged.
pub(super) fn build(blueprint: &mut Blueprint<'_>) -> Option<File> {
    let policy = blueprint.policy.take()?;
    let inline_rules = policy.rules.unwrap_or_default();
    let stored = StoredPolicy::read(blueprint, &policy.config_map_ref);

    // An inline rule beats the ConfigMap's.
    let rules: PolicyRules = stored.rules.iter().chain(inline_rules.iter()).collect();

    // The rules refer to each other, so they are checked together. Each finding then goes back to its rule's source.
    let checker = blueprint.settings.policy_checker.clone();
    let bundled = blueprint.catalogues().bundled();
    let mut stored_findings = Findings::new();
    let mut inline_findings = Findings::new();
    for finding in checker.check_with_advice(&rules, bundled) {
        if is_about_one_of(&inline_rules, &finding) {
            inline_findings.push(finding.in_layer(INLINE_LAYER));
        } else {
            stored_findings.push(finding);
        }
    }
    if !stored_findings.is_empty() {
        let with_lines = stored_findings.on_lines(&OsloPolicy.key_lines(stored.text));
        blueprint.findings.extend(stored.locate(with_lines));
    }
    blueprint.findings.extend(inline_findings);

    let check_hand_edit = move |edit: &Proposal<'_>| match decode(edit.values) {
        Ok(rules) => checker.check_with_advice(&rules, bundled),
        Err(malformed) => Findings::from(malformed),
    };
    let file = File::new(POLICY_FILE, OsloPolicy)
        .layer(stored.layer, &stored.rules)
        .layer(INLINE_LAYER, &inline_rules)
        .check(check_hand_edit)
        .required();
    Some(file)
}

/// The policy in a ConfigMap. It is empty if the spec names none, or if it cannot be read.
struct StoredPolicy<'a> {
    layer: String,
    text: &'a str,
    rules: PolicyRules,
}

impl<'a> StoredPolicy<'a> {
    fn read(blueprint: &mut Blueprint<'a>, config_map: &Option<LocalRef>) -> Self {
        let mut name = "";
        let mut text = "";
        if let Some(config_map) = config_map {
            name = &config_map.name;
            match blueprint.inputs.config_map(&ConfigMapKeyRef {
                name: name.into(),
                key: POLICY_FILE.into(),
            }) {
                Ok(found) => text = without_bom(found),
                Err(missing) => blueprint.report("policyOverrides.configMapRef", missing),
            }
        }

        let mut stored = Self {
            layer: format!("ConfigMap {name}"),
            text,
            rules: PolicyRules::default(),
        };
        match PolicyRules::parse(text) {
            Ok(rules) => stored.rules = rules,
            Err(findings) => blueprint.findings.extend(stored.locate(findings)),
        }
        stored
    }

    fn locate(&self, findings: Findings) -> Findings {
        findings.map(|finding| finding.in_layer(&self.layer).in_file(POLICY_FILE))
    }
}

fn is_about_one_of(rules: &PolicyRules, finding: &Finding) -> bool {
    let Some(Ok(place)) = finding.place().map(str::parse::<Pointer>) else {
        return false;
    };
    place.keys().any(|rule| rules.contains_key(&*rule))
}

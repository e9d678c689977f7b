//! Rules that pass the checker read back unchanged, can be evaluated, and allow everyone when it says so.
#![no_main]

use occ_openstack::oslo::policy::{OsloPolicy, Policy, PolicyChecker, PolicyRules, Request};
use occ_render::occ_core::{format::FormatExt, model::Pointer};

libfuzzer_sys::fuzz_target!(|input: &str| occ_fuzz::check_at_each_size(input, property));

fn property(text: &str) {
    let Ok(rules) = PolicyRules::parse(text) else {
        return;
    };
    let written = OsloPolicy.print(&serde_json::json!(rules)).unwrap();
    assert_eq!(PolicyRules::parse(&written).unwrap(), rules);

    let checker = PolicyChecker::new().defaults(PolicyRules::default());
    let Ok(warnings) = checker.check(&rules).into_warnings() else {
        return;
    };
    let policy = Policy::new(&rules).unwrap();
    let open_rules = warnings
        .iter()
        .filter(|finding| finding.code() == "allows-everyone");
    // Each evaluation may walk all rules, so only the first few are tried.
    for finding in open_rules.take(8) {
        let place: Pointer = finding.place().unwrap().parse().unwrap();
        let name = place.keys().next().unwrap();
        let request = Request::with_roles(["member"]);
        assert_eq!(policy.allows(&name, &request), Some(true));
    }
}

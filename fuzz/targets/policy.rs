//! Rules that pass the checker read back unchanged, can be evaluated, and allow everyone when it says so.
#![no_main]

use occ_render::oslo::policy::{OsloPolicy, Policy, PolicyChecker, Request};

libfuzzer_sys::fuzz_target!(|input: &str| occ_fuzz::check_at_each_size(input, property));

fn property(text: &str) {
    let Ok(rules) = OsloPolicy::parse_rules(text) else {
        return;
    };
    assert_eq!(
        OsloPolicy::parse_rules(&OsloPolicy::write_rules(&rules)).unwrap(),
        rules
    );
    let Ok(warnings) = PolicyChecker::new()
        .defaults(Default::default())
        .check(&rules)
        .into_warnings()
    else {
        return;
    };
    let policy = Policy::new(&rules).unwrap();
    for finding in warnings
        .iter()
        .filter(|finding| finding.code() == "allows-everyone")
        // Each evaluation may walk all rules.
        .take(8)
    {
        let name = finding.place().unwrap()[1..]
            .replace("~1", "/")
            .replace("~0", "~");
        assert_eq!(
            policy.allows(&name, &Request::with_roles(["member"])),
            Some(true)
        );
    }
}

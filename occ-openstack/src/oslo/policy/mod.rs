//! oslo.policy: its files, its rule language, and the mistakes that would make it fail open.
//!
//! ```
//! use occ::oslo::policy::{PolicyChecker, PolicyRules};
//!
//! let rules = PolicyRules::parse(r#"{"delete": [["role:admin"], ["role:member", "rule:owner"]]}"#)?;
//! assert_eq!(rules["delete"], "role:admin or (role:member and rule:owner)");
//!
//! let findings = PolicyChecker::new().check(&rules);
//! assert_eq!(findings[0].code(), "undefined-rule");
//! # Ok::<(), occ::Findings>(())
//! ```

// A rule's text is parsed by `language` into an expression, whose single checks are `leaf`s. `rule_set` has what
// concerns the references between rules. `checker` and `evaluator` both build on these three.

mod checker;
mod evaluator;
mod language;
mod leaf;
mod rule_set;
mod rules;

pub use checker::PolicyChecker;
pub use evaluator::{AccessChanges, Policy, Request};
pub use occ_render::oslo::OsloPolicy;
pub use rules::PolicyRules;

//! The behaviour that every implementation of a trait must have, as tests that you can run on yours.
//!
//! Each suite takes a function that makes a fresh, empty backend, runs every case on one of its own, and
//! reports all failures together. Suites may gain cases in any release.
//!
//! ```no_run
//! # async fn test(fresh_target: impl AsyncFn() -> Box<dyn occ_driver::Target>) {
//! let verdict = occ_driver::conformance::target(fresh_target).await;
//! assert!(verdict.is_ok(), "{verdict:?}");
//! # }
//! ```

/// Fails the case unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($problem:tt)+) => {
        if !$condition {
            return Err(format!($($problem)+).into());
        }
    };
}

/// Runs each case on a fresh backend.
macro_rules! run_cases {
    (|$backend:pat_param| $arguments:tt in $fresh:expr, $($case:ident),+ $(,)?) => {{
        let mut failures = Vec::new();
        $(
            let $backend = &$fresh.await;
            if let Err(problem) = $case $arguments.await {
                failures.push(format!("{}: {problem}", stringify!($case)));
            }
        )+
        if failures.is_empty() { Ok(()) } else { Err($crate::conformance::Failures(failures)) }
    }};
}

mod configurations;
mod metadata;
mod snapshots;
mod target;

pub use configurations::configurations;
pub use metadata::metadata_store;
pub use snapshots::snapshots;
pub use target::target;

use crate::{Error, ErrorKind};

type CaseResult = Result<(), Box<dyn std::error::Error + Send + Sync>>;

/// The cases that failed, each with its problem.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.join("\n"))]
pub struct Failures(Vec<String>);

fn expect_error<T>(kind: ErrorKind, what: &str, result: Result<T, Error>) -> CaseResult {
    let found = result.err().map(|error| error.kind());
    ensure!(found == Some(kind), "{what} gave {found:?}, not {kind:?}");
    Ok(())
}

//! Running cases, and collecting their failures.

use std::time::Duration;

use crate::{Error, ErrorKind};

const CASE_TIME_LIMIT: Duration = Duration::from_secs(120);

/// How often a racing writer tries. It can lose only to a write of its rivals, and they make far fewer than this.
pub(super) const MOST_RACE_ATTEMPTS: usize = 500;

pub(super) type CaseResult = Result<(), Box<dyn std::error::Error + Send + Sync>>;

/// Fails the case unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($problem:tt)+) => {
        if !$condition {
            return Err(format!($($problem)+).into());
        }
    };
}

/// Runs each of the named functions on a new value of `$fresh`, and adds what fails to the report. The part that
/// looks like a closure turns a reference to that value into the function's argument.
macro_rules! run_cases {
    ($report:ident, $fresh:expr, |$backend:pat_param| $argument:expr, [$($case:ident),+ $(,)?]) => {
        $({
            let $backend = &$fresh;
            $report.run(stringify!($case), $case($argument)).await;
        })+
    };
}

/// The failures of a suite so far.
#[derive(Default)]
pub(super) struct Report {
    failures: Vec<String>,
}

impl Report {
    pub(super) async fn run(&mut self, name: &str, case: impl Future<Output = CaseResult>) {
        let problem = match tokio::time::timeout(CASE_TIME_LIMIT, case).await {
            Ok(Ok(())) => return,
            Ok(Err(problem)) => problem.to_string(),
            Err(_) => format!("it did not finish within {CASE_TIME_LIMIT:?}"),
        };
        self.fail(name, &problem);
    }

    pub(super) fn fail(&mut self, name: &str, problem: &str) {
        self.failures.push(format!("{name}: {problem}"));
    }

    pub(super) fn finish(self) -> Result<(), Error> {
        if self.failures.is_empty() {
            Ok(())
        } else {
            Err(Error::new(ErrorKind::Invalid, self.failures.join("\n")))
        }
    }
}

/// Fails the case unless `result` is an error of this kind. `what` names the call.
pub(super) fn expect_error<T>(kind: ErrorKind, what: &str, result: Result<T, Error>) -> CaseResult {
    let Err(error) = result else {
        return Err(format!("{what} succeeded, but must fail as {kind:?}").into());
    };
    let found = error.kind();
    ensure!(
        found == kind,
        "{what} failed as {found:?}, not {kind:?}: {error}"
    );
    Ok(())
}

//! The files of the simulated program, and what it does on them.

/// What a value does to the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Quality {
    Good,
    /// The program does not start on it, and refuses to reload it.
    Crashes,
    /// The program takes it, and then neither serves nor answers.
    LocksOut,
    /// It is good, but the program asks for a restart when it is told to reload it.
    NeedsRestart,
    /// The program asks for a restart, and then does not start.
    NeedsRestartAndCrashes,
}

/// The number tells a value from all others of its run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Value(pub(crate) u32, pub(crate) Quality);

impl Value {
    pub(crate) const FIRST: Self = Self(0, Quality::Good);

    pub(crate) fn is_bad(self) -> bool {
        !matches!(self.1, Quality::Good | Quality::NeedsRestart)
    }

    pub(crate) fn keeps_from_starting(self) -> bool {
        matches!(self.1, Quality::Crashes | Quality::NeedsRestartAndCrashes)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Files {
    /// The setting that needs a restart.
    pub(crate) for_start: Value,
    pub(crate) reloadable: Value,
}

impl Files {
    pub(crate) const FIRST: Self = Self {
        for_start: Value::FIRST,
        reloadable: Value::FIRST,
    };

    pub(crate) fn digest(self) -> String {
        format!("{}.{}", self.for_start.0, self.reloadable.0)
    }

    pub(crate) fn snapshot(self) -> String {
        format!("snapshot-{}", self.digest())
    }

    pub(crate) fn shared_copy(self) -> String {
        format!("live-{}.", self.for_start.0)
    }

    pub(crate) fn own_copy(self) -> String {
        format!("live-{}", self.digest())
    }

    pub(crate) fn keep_from_starting(self) -> bool {
        self.for_start.keeps_from_starting() || self.reloadable.keeps_from_starting()
    }

    pub(crate) fn is_bad(self) -> bool {
        self.for_start.is_bad() || self.reloadable.is_bad()
    }
}

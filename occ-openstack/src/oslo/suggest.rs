//! When a finding may look for the name that a user meant.

/// Each search goes through every known name, so only this many findings get one.
const MOST_SUGGESTIONS: usize = 100;

/// Whether the finding for an unknown name looks for a similar known one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Suggest {
    Yes,
    No,
}

impl Suggest {
    /// The choice for the finding that follows so many others.
    pub(crate) fn after(earlier_findings: usize) -> Self {
        if earlier_findings < MOST_SUGGESTIONS {
            Self::Yes
        } else {
            Self::No
        }
    }
}

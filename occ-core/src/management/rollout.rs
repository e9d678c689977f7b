//! What `Ready` says of one workload.

/// How far a workload has got with its newest template. The text says why, and names the workload.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rollout {
    /// All its pods run that template and are ready, or its Job has succeeded.
    Done,
    /// It is on its way.
    Pending(String),
    /// Its controller has given up.
    Failed(String),
}

impl Rollout {
    /// The state of a workload whose pods are still being made. The text has no counts, since each change of it costs
    /// a write of the status.
    pub fn under_way(workload: &str) -> Self {
        Self::Pending(format!(
            "{workload} has not rolled out yet; see `kubectl get pods`"
        ))
    }
}

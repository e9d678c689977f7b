//! The time of day, which a cluster in memory can put forward.

use occ_core::jiff::Timestamp;

#[cfg(feature = "memory")]
tokio::task_local! {
    /// How far the cluster in memory that runs this task is ahead of the machine's clock.
    pub(crate) static AHEAD: std::time::Duration;
}

pub(crate) fn now() -> Timestamp {
    #[cfg(feature = "memory")]
    if let Ok(ahead) = AHEAD.try_with(|ahead| *ahead) {
        return Timestamp::now() + ahead;
    }
    Timestamp::now()
}

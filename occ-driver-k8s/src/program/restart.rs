//! What an author supplies so that a clustered program has a say in each restart.

use async_trait::async_trait;
use k8s_openapi::api::core::v1::Pod;

use crate::Error;

/// Four questions that occ asks before it restarts a pod. Give the answers to
/// [`Pass::restart_with`](crate::Pass::restart_with).
///
/// Each has a default, may take five seconds, and may be asked again at any time. The text of an error goes into the
/// object's status, so it must hold no secret.
///
/// ```
/// use k8s_openapi::api::core::v1::Pod;
/// use occ::{Error, Restart, driver::async_trait};
/// # async fn lag_of(_: &Pod) -> Result<u64, Error> { Ok(0) }
///
/// struct Replicas;
///
/// #[async_trait]
/// impl Restart for Replicas {
///     async fn is_back(&self, pod: &Pod) -> Result<bool, Error> {
///         Ok(lag_of(pod).await? < 100)
///     }
/// }
/// ```
#[async_trait]
pub trait Restart: Send + Sync + 'static {
    /// Sorts the pods that must still restart. The first goes next, and then this is asked again, since leaders move.
    /// By default, the last pod of the first StatefulSet goes next.
    ///
    /// # Errors
    ///
    /// The program cannot be asked. No pod restarts then.
    async fn order(&self, _due: &mut [Pod]) -> Result<(), Error> {
        Ok(())
    }

    /// The gate: whether this pod may stop now. It is asked only while every pod is available and back.
    ///
    /// # Errors
    ///
    /// It may not, and the error says why.
    async fn may_stop(&self, _pod: &Pod, _others: &[Pod]) -> Result<(), Error> {
        Ok(())
    }

    /// Does what must happen before the pod stops, such as handing its leadership over. The pod may stay all the same,
    /// as when a disruption budget refuses the eviction.
    ///
    /// # Errors
    ///
    /// That has failed, so the pod must stay for now.
    async fn before_stop(&self, _pod: &Pod, _others: &[Pod]) -> Result<(), Error> {
        Ok(())
    }

    /// Whether the program in a ready pod has caught up. No other pod restarts until it has.
    ///
    /// # Errors
    ///
    /// The program cannot be asked. That is waited out too, but never counts against the files.
    async fn is_back(&self, _pod: &Pod) -> Result<bool, Error> {
        Ok(true)
    }
}

impl std::fmt::Debug for dyn Restart {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Restart(..)")
    }
}

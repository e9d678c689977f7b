//! What an author supplies so that pods can reload.

use async_trait::async_trait;
use k8s_openapi::api::core::v1::Pod;
use occ_core::files::ChangedKey;

use crate::Error;

/// The calls with which occ has a running program load new files. Give it to
/// [`Pass::reload_with`](crate::Pass::reload_with).
///
/// They reach the pod over the network, so the operator needs no right to exec. Each call may take five seconds. The text
/// of an error goes into the object's status, so it must hold no secret.
///
/// | A call gives | The program | occ |
/// |---|---|---|
/// | [`invalid`](Error::invalid) | Refuses the files | Puts the last healthy ones back, and keeps the pod |
/// | [`needs_restart`](Error::needs_restart) | Reads them only when it starts | Evicts the pod, once that is safe |
/// | Any other error | Cannot be asked | Keeps the pod, asks again, and says so |
///
/// ```
/// use k8s_openapi::api::core::v1::Pod;
/// use occ::{Error, Reload, driver::async_trait};
/// # async fn http(_: &str, _: &Pod, _: &str) -> Result<String, Error> { Ok(String::new()) }
///
/// struct AdminApi;
///
/// #[async_trait]
/// impl Reload for AdminApi {
///     async fn reload(&self, pod: &Pod) -> Result<(), Error> {
///         http("POST", pod, "/-/reload").await?;
///         Ok(())
///     }
///
///     async fn running_digest(&self, pod: &Pod) -> Result<String, Error> {
///         http("GET", pod, "/-/settings/digest").await
///     }
/// }
/// ```
#[async_trait]
pub trait Reload: Send + Sync + 'static {
    /// Has the program read its files again. It may be called before the new files have reached the pod, and is then
    /// called again.
    ///
    /// # Errors
    ///
    /// The program refuses the files, needs a restart for them, or cannot be asked.
    async fn reload(&self, pod: &Pod) -> Result<(), Error>;

    /// For a program that takes its settings one by one: gives it each that it may lack, and then `digest` to report.
    /// It is called before each [`reload`](Self::reload), and by default does nothing.
    ///
    /// # Errors
    ///
    /// As for [`reload`](Self::reload).
    async fn set_keys(&self, _pod: &Pod, _keys: &[ChangedKey], _digest: &str) -> Result<(), Error> {
        Ok(())
    }

    /// Asks the program for the digest that it has loaded, which `File::digest_at` or `Files::digest_file` put among its
    /// files.
    ///
    /// # Errors
    ///
    /// As for [`reload`](Self::reload). A program that has loaded only a part of its files has refused them.
    async fn running_digest(&self, pod: &Pod) -> Result<String, Error>;
}

impl std::fmt::Debug for dyn Reload {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Reload(..)")
    }
}

//! A validating webhook. It refuses an invalid spec at `kubectl apply`, and answers an update with its effect.
//!
//! It is made from the function that renders your files, so no rule is written twice.
//!
//! ```no_run
//! use occ::admission::{Endpoint, Reviewer, Validator, Webhook};
//! use occ::{Findings, files::{Inputs, Rendered}};
//! use occ::{Occ, runtime::Manager};
//! # use k8s_openapi::api::core::v1::Service as App;
//! # fn files(_: &App, _: &Inputs) -> Result<Rendered, Findings> { Err(Findings::new()) }
//!
//! # async fn run(occ: Occ, manager: Manager) -> Result<(), Box<dyn std::error::Error>> {
//! let reviewer = Reviewer::new(&occ).within(&manager).validate(Validator::new("config", files));
//! let endpoint = Endpoint::service("app-operator".parse()?, 443);
//! let _webhook = Webhook::new("app-operator".parse()?, reviewer, endpoint).start("0.0.0.0:9443".parse()?).await?;
//! manager.run_until_signal().await?;
//! # Ok(()) }
//! ```
//!
//! The pass checks every spec again, so safety never depends on the webhook. While it is down, applies go through.

// The way of a request: `server` reads it if the `caller` is the API server, and the `reviewer` picks the `validator` of
// its kind. The `review` comes to a `judgement` and a `preview`, and `answer` fits them into the API server's limits.
//
// Beside that, `upkeep` regularly takes a `certificate` from the replicas' shared `authority` or from a TLS Secret,
// and keeps the `registration` that leads the API server to the `endpoint`.

mod answer;
mod authority;
mod caller;
mod certificate;
mod endpoint;
mod judgement;
mod preview;
mod registration;
mod review;
mod reviewer;
mod server;
mod signing;
mod upkeep;
mod validator;
mod webhook;

pub(crate) use authority::secret_name as authority_secret_name;
pub use endpoint::Endpoint;
pub use kube::core::admission::{AdmissionRequest, AdmissionResponse, AdmissionReview};
pub use reviewer::Reviewer;
pub use validator::Validator;
pub use webhook::{RunningWebhook, Webhook};

//! A program's files: layered, overridden by users, protected, and rendered. All of it is pure, so it can
//! be tested without a cluster.
//!
//! A [`File`] is made from layers. [`Files`] collects the files of one program and the user's [`ConfigOverrides`], and
//! renders them to [`Rendered`]. Values from Secrets and ConfigMaps come in through [`Inputs`].
//!
//! ```
//! use occ::{files::{ConfigOverrides, File, Files}, format::Json, model::SecretValue};
//! use serde_json::json;
//!
//! let overrides: ConfigOverrides = serde_json::from_value(json!({"app.json": {"set": {"port": 9090}}}))?;
//! let rendered = Files::new()
//!     .file(File::new("app.json", Json).layer("defaults", &json!({"port": 80, "data": "/data"})).protect(["/data"]))
//!     .secret("token", Ok(SecretValue::new("s3cr3t")))
//!     .overrides("configOverrides", &overrides)
//!     .render()?;
//!
//! assert_eq!(rendered.get::<u16>("app.json", "/port")?, 9090);
//! assert_eq!(rendered.files().public()["app.json"], "{\n  \"data\": \"/data\",\n  \"port\": 9090\n}\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// To follow a rendering, start at `builder`. It has `file` write each structured file, which has a format and keys, and
// `opaque` each other one. `rendered` is the result. Modules such as `change`, `digests` and `going_back` each add
// methods to `Rendered`, and `rendered` uses none of them.
mod all_secrets;
mod builder;
mod change;
mod changed_keys;
mod content;
mod copies;
mod digests;
mod environment;
mod explain;
mod file;
mod going_back;
mod holding_back;
mod inputs;
mod live;
mod opaque;
mod overrides;
mod preview;
mod references;
mod refusals;
mod rendered;
mod secret_text;
mod settings;
mod structured;

#[cfg(test)]
mod tests;

pub use builder::Files;
pub use change::{Change, KeyChange};
pub use changed_keys::ChangedKey;
pub use environment::{Environment, MergedEnvironment};
pub use file::File;
pub use going_back::SecretPlaces;
pub use inputs::Inputs;
pub use overrides::{ConfigOverrides, FileOverride};
pub use preview::{PodAction, Preview};
pub use references::{ConfigMapKeyRef, References, SecretKeyRef};
pub use rendered::Rendered;

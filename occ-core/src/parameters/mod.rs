//! Catalogues of a program's settings: which exist, which values they take, and what it takes to change one.
//!
//! ```
//! use occ::{files::{File, Files}, format::Json};
//! use occ::parameters::{Parameter, Parameters, Units};
//! use serde_json::json;
//!
//! let parameters = Parameters::new()
//!     .units(Units::postgresql())
//!     .with("cache", Parameter::integer().unit("kB").min(64).reloads())
//!     .with("workers", Parameter::integer().min(1).max(64));
//!
//! let file = File::new("app.json", Json).parameters(parameters).layer("spec", &json!({"wrokers": 4}));
//! let findings = Files::new().file(file).render().unwrap_err();
//! assert_eq!(findings[0].remedy(), "did you mean `workers`?");
//! ```

mod catalogue;
mod check;
mod json_schema;
mod leaves;
mod meaning;
mod parameter;
mod pg_settings;
mod units;

pub use catalogue::Parameters;
pub(crate) use leaves::Leaf;
pub use parameter::{Effect, Parameter};
pub use units::Units;

//! The values that everything else works on: names, paths, digests, secrets and sets of files.

mod digest;
mod file_set;
mod generation;
pub(crate) mod loose_names;
mod name;
pub(crate) mod pattern;
pub(crate) mod pointer;
mod secret;
pub(crate) mod value;

#[cfg(test)]
mod tests;

pub use digest::{Digest, DigestKey};
pub use file_set::FileSet;
pub use generation::Generation;
pub(crate) use name::is_label_value;
pub use name::{
    ConfigurationId, ConsumerId, FileName, Kind, NamespaceName, ObjectName, OperatorName,
    RevisionId, TenantId, WriterId,
};
pub(crate) use pattern::fits_glob;
pub use pointer::Pointer;
pub use secret::SecretValue;

//! The fields that several services' specs have. Each file holds one kind of field, and adds to `Blueprint` the
//! methods that turn it into options and files.

pub(super) mod cache;
pub(super) mod ceph;
pub(super) mod database;
pub(super) mod extra_files;
pub(super) mod keystone_auth;
mod logging;
pub(super) mod login;
pub(super) mod messaging;
mod overrides;
pub(super) mod servers;
pub(super) mod tls;

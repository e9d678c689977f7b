//! A client's calls, and what can go wrong with one.

use std::time::Duration;

/// One request of a client.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Call {
    /// The verb as RBAC spells it: `get`, `list`, `watch`, `create`, `update`, `patch` or `delete`. An apply is a patch.
    pub verb: &'static str,
    /// The resource as RBAC spells it, such as `configmaps` or `apps/status`.
    pub resource: String,
    /// The object's name. A list has none, and its name is empty.
    pub name: String,
    /// Whether the server only tries the write.
    pub is_dry_run: bool,
    /// Whether it may change something.
    pub is_write: bool,
}

/// What goes wrong with a call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// The server cannot be reached, and nothing happens.
    Unreachable,
    /// The call is carried out, and its answer is lost.
    AnswerLost,
    /// An admission policy or a quota refuses it with this message.
    Refused(String),
    /// The server has too many requests, and asks for this pause.
    Throttled(Duration),
}

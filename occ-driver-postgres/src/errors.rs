//! Turning sqlx's errors into ours, each with its cause and a remedy.

use occ_core::management::Reason;
use occ_driver::{Error, ErrorKind};

// PostgreSQL's error codes, under the names that its manual gives them.
const CHECK_VIOLATION: &str = "23514";
const READ_ONLY_SQL_TRANSACTION: &str = "25006";
const INVALID_AUTHORIZATION_SPECIFICATION: &str = "28000";
const INVALID_PASSWORD: &str = "28P01";
const INVALID_CATALOG_NAME: &str = "3D000";
const INVALID_SCHEMA_NAME: &str = "3F000";
const SERIALIZATION_FAILURE: &str = "40001";
const DEADLOCK_DETECTED: &str = "40P01";
const INSUFFICIENT_PRIVILEGE: &str = "42501";
const UNDEFINED_TABLE: &str = "42P01";
const DISK_FULL: &str = "53100";
const LOCK_NOT_AVAILABLE: &str = "55P03";
const QUERY_CANCELED: &str = "57014";

/// What was being done when the error came.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Step {
    Connect,
    Read,
    Write,
    ReadMigrations,
    Migrate,
}

impl Step {
    fn needed_right(self) -> &'static str {
        match self {
            Self::Connect => "CONNECT on the database",
            Self::Read | Self::Write => "SELECT, INSERT, UPDATE and DELETE on occ_configurations",
            Self::ReadMigrations => "SELECT on occ_migrations",
            Self::Migrate => "CREATE on the schema, or migrate once as the owner of occ's tables",
        }
    }

    /// The kind of error for a statement that got no clear answer.
    fn kind_in_doubt(self) -> ErrorKind {
        match self {
            Self::Write => ErrorKind::OutcomeUnknown,
            _ => ErrorKind::Unavailable,
        }
    }
}

/// `what` completes the words "cannot …". PostgreSQL's own text is kept as the error's source.
pub(crate) fn convert(what: &str, step: Step, error: sqlx::Error) -> Error {
    let code = error.as_database_error().and_then(|answer| answer.code());
    let converted = match code {
        Some(code) => from_code(what, step, &code),
        None => without_answer(what, step, &error),
    };
    converted.caused_by(error)
}

fn from_code(what: &str, step: Step, code: &str) -> Error {
    let message = format!("cannot {what}: {}", explain(step, code));
    match code {
        CHECK_VIOLATION => Error::new(ErrorKind::Invalid, message),
        // Above read committed, this is how PostgreSQL tells the loser of a race. Its write was undone.
        SERIALIZATION_FAILURE if step == Step::Write => Error::new(ErrorKind::Conflict, message),
        INSUFFICIENT_PRIVILEGE
        | READ_ONLY_SQL_TRANSACTION
        | INVALID_AUTHORIZATION_SPECIFICATION
        | INVALID_PASSWORD => Error::turned_away(Reason::Refused, message),
        SERIALIZATION_FAILURE
        | DEADLOCK_DETECTED
        | UNDEFINED_TABLE
        | DISK_FULL
        | LOCK_NOT_AVAILABLE
        | QUERY_CANCELED => Error::new(ErrorKind::Unavailable, message),
        // An error such as a shutdown may come after the commit.
        _ => Error::new(step.kind_in_doubt(), message),
    }
}

fn explain(step: Step, code: &str) -> String {
    let explanation = match code {
        INSUFFICIENT_PRIVILEGE => {
            let right = step.needed_right();
            return format!("PostgreSQL denies permission; grant the role {right}");
        }
        CHECK_VIOLATION => "a Configuration's kind and creation time cannot change; keep both",
        READ_ONLY_SQL_TRANSACTION => {
            "PostgreSQL is read-only; connect to the primary, with default_transaction_read_only off"
        }
        INVALID_PASSWORD => "PostgreSQL rejects the user or the password; correct them",
        INVALID_AUTHORIZATION_SPECIFICATION => {
            "PostgreSQL does not let this role log in; check the role, and pg_hba.conf"
        }
        INVALID_CATALOG_NAME => {
            "the PostgreSQL database does not exist; create it, or correct its name"
        }
        INVALID_SCHEMA_NAME => {
            "the role can use no schema in its search_path; create one, or grant USAGE on it"
        }
        UNDEFINED_TABLE => {
            "PostgreSQL has no table occ_configurations in the role's search_path; have the program call `migrate`"
        }
        SERIALIZATION_FAILURE | DEADLOCK_DETECTED => {
            "another writer got to it first in PostgreSQL; read it again"
        }
        DISK_FULL => "PostgreSQL's disk is full; give it more space",
        LOCK_NOT_AVAILABLE | QUERY_CANCELED => {
            "PostgreSQL cancelled the statement; try again, or raise its statement_timeout and lock_timeout"
        }
        _ => return format!("PostgreSQL gave the error code {code}; see its log"),
    };
    explanation.to_owned()
}

fn without_answer(what: &str, step: Step, error: &sqlx::Error) -> Error {
    let explanation = match error {
        sqlx::Error::PoolClosed => "the pool of PostgreSQL connections is closed; open a new one",
        sqlx::Error::Tls(_) => "TLS with PostgreSQL failed; check sslmode and the certificates",
        _ if step == Step::Connect => {
            "no connection to PostgreSQL could be had; check its address, and its limit on connections"
        }
        _ => "PostgreSQL failed to answer; try again",
    };
    Error::new(
        step.kind_in_doubt(),
        format!("cannot {what}: {explanation}"),
    )
}

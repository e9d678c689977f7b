//! occ's [`MetadataStore`] on PostgreSQL. It holds no configuration values.
//!
//! ```no_run
//! use occ_driver_postgres::{PostgresMetadata, occ_driver::configuration::{ConfigurationDriver, Configurations}, sqlx::PgPool};
//!
//! # async fn run(driver: impl ConfigurationDriver + 'static) -> Result<(), Box<dyn std::error::Error>> {
//! let store = PostgresMetadata::new(PgPool::connect("postgres://occ@localhost/occ").await?);
//! store.migrate().await?;
//! let configurations = Configurations::new(driver, store);
//! configurations.recover().await?;
//! # Ok(()) }
//! ```
//!
//! For TLS, enable one of sqlx's `tls-*` features in your binary.

mod migrations;

use async_trait::async_trait;
pub use occ_core;
use occ_core::{
    jiff::Timestamp,
    model::{ConfigurationId, TenantId},
};
pub use occ_driver;
use occ_driver::{
    Deadline, Error, ErrorKind,
    configuration::{Key, Metadata, MetadataStore, Row},
};
pub use sqlx;
use sqlx::{
    FromRow, PgPool, Postgres,
    postgres::{PgArguments, PgRow},
    query::Query,
};

macro_rules! select {
    ($rest:literal) => {
        sqlx::query(concat!(
            "SELECT tenant, id, kind, generation, (extract(epoch FROM created_at) * 1000)::bigint, token, progress \
             FROM occ_configurations ",
            $rest
        ))
    };
}

const INSERT: &str = "INSERT INTO occ_configurations (tenant, id, kind, generation, created_at, token, progress, listed, settled) \
    VALUES ($1, $2, $3, $4, $5::timestamptz, $6, $7, $8, $9) ON CONFLICT DO NOTHING";
const UPDATE: &str = "UPDATE occ_configurations \
    SET kind = $3, generation = $4, created_at = $5::timestamptz, token = $6, progress = $7, listed = $8, settled = $9 \
    WHERE tenant = $1 AND id = $2 AND token = $10";

/// The table `occ_configurations`, in the pool's default schema. Each call is one statement, and holds no lock.
#[derive(Clone, Debug)]
#[must_use]
pub struct PostgresMetadata {
    pool: PgPool,
    deadline: Deadline,
}

impl PostgresMetadata {
    /// A store that uses this pool. It sends nothing; call [`migrate`](Self::migrate) before its first use.
    pub fn new(pool: PgPool) -> Self {
        Self {
            pool,
            deadline: Deadline::default(),
        }
    }

    /// How long each call may take.
    pub fn deadline(self, deadline: impl Into<Deadline>) -> Self {
        Self {
            deadline: deadline.into(),
            ..self
        }
    }

    async fn fetch(&self, query: Query<'_, Postgres, PgArguments>) -> Result<Vec<Row>, Error> {
        let fetch = async {
            query
                .fetch_all(&self.pool)
                .await
                .map_err(|error| convert(error, ErrorKind::Unavailable))
        };
        self.deadline
            .read("read the metadata", fetch)
            .await?
            .iter()
            .map(decode)
            .collect()
    }

    async fn change_one(
        &self,
        key: &Key,
        query: Query<'_, Postgres, PgArguments>,
    ) -> Result<(), Error> {
        let execute = async {
            query
                .execute(&self.pool)
                .await
                .map_err(|error| convert(error, ErrorKind::OutcomeUnknown))
        };
        match self
            .deadline
            .write("write the metadata", execute)
            .await?
            .rows_affected()
        {
            0 => Err(Error::new(
                ErrorKind::Conflict,
                format!("the metadata of {key} has changed"),
            )),
            _ => Ok(()),
        }
    }
}

fn decode(row: &PgRow) -> Result<Row, Error> {
    let parse = || -> Result<Row, Box<dyn std::error::Error + Send + Sync>> {
        let (tenant, id, kind, generation, created_at, token, progress): (
            &str,
            &str,
            &str,
            i64,
            i64,
            &str,
            &str,
        ) = FromRow::from_row(row)?;
        let (key, generation) = (
            Key::new(tenant.parse()?, id.parse()?),
            u64::try_from(generation)?.try_into()?,
        );
        Ok(Row::from_parts(
            Metadata::new(
                key,
                kind.parse()?,
                generation,
                Timestamp::from_millisecond(created_at)?,
            ),
            token,
            progress,
        )?)
    };
    parse().map_err(|error| {
        Error::new(
            ErrorKind::Corrupt,
            "a row of occ_configurations is malformed",
        )
        .caused_by(error)
    })
}

/// `in_doubt` is the kind for a statement that got no clear answer.
fn convert(error: sqlx::Error, in_doubt: ErrorKind) -> Error {
    let code = error
        .as_database_error()
        .and_then(|refusal| refusal.code())
        .unwrap_or_default()
        .into_owned();
    let (kind, problem) = match (&error, code.as_str()) {
        (_, "23514") => (ErrorKind::Invalid, "refuses the row"),
        (_, "42P01") => (ErrorKind::Unavailable, "has no table yet; call `migrate`"),
        (sqlx::Error::PoolTimedOut | sqlx::Error::PoolClosed, _) => {
            (ErrorKind::Unavailable, "cannot be reached")
        }
        _ => (in_doubt, "failed to answer"),
    };
    Error::new(kind, format!("PostgreSQL {problem}")).caused_by(error)
}

fn bound(limit: usize) -> i64 {
    limit.try_into().unwrap_or(i64::MAX)
}

#[async_trait]
impl MetadataStore for PostgresMetadata {
    async fn get(&self, key: &Key) -> Result<Option<Row>, Error> {
        Ok(self
            .fetch(
                select!("WHERE tenant = $1 AND id = $2")
                    .bind(key.tenant.as_str())
                    .bind(key.id.as_str()),
            )
            .await?
            .pop())
    }

    async fn put(&self, row: &Row, replaces: Option<&Row>) -> Result<(), Error> {
        let Metadata {
            key,
            kind,
            generation,
            created_at,
            ..
        } = row.metadata();
        let query = sqlx::query(if replaces.is_some() { UPDATE } else { INSERT })
            .bind(key.tenant.as_str())
            .bind(key.id.as_str());
        let query = query
            .bind(kind.as_str())
            .bind(generation.get().cast_signed())
            .bind(created_at.to_string());
        let query = query
            .bind(row.token())
            .bind(row.progress())
            .bind(row.is_listed())
            .bind(row.is_settled());
        self.change_one(
            key,
            replaces
                .into_iter()
                .fold(query, |query, old| query.bind(old.token())),
        )
        .await
    }

    async fn remove(&self, row: &Row) -> Result<(), Error> {
        let (key, query) = (
            &row.metadata().key,
            sqlx::query(
                "DELETE FROM occ_configurations WHERE tenant = $1 AND id = $2 AND token = $3",
            ),
        );
        self.change_one(
            key,
            query
                .bind(key.tenant.as_str())
                .bind(key.id.as_str())
                .bind(row.token()),
        )
        .await
    }

    async fn list(
        &self,
        tenant: &TenantId,
        after: Option<&ConfigurationId>,
        limit: usize,
    ) -> Result<Vec<Row>, Error> {
        let query = select!("WHERE listed AND tenant = $1 AND id > $2 ORDER BY id LIMIT $3");
        self.fetch(
            query
                .bind(tenant.as_str())
                .bind(after.map_or("", ConfigurationId::as_str))
                .bind(bound(limit)),
        )
        .await
    }

    async fn unsettled(&self, after: Option<&Key>, limit: usize) -> Result<Vec<Row>, Error> {
        let (tenant, id) = after.map_or(("", ""), |key| (key.tenant.as_str(), key.id.as_str()));
        let query =
            select!("WHERE NOT settled AND (tenant, id) > ($1, $2) ORDER BY tenant, id LIMIT $3");
        self.fetch(query.bind(tenant).bind(id).bind(bound(limit)))
            .await
    }
}

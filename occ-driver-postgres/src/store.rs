//! The store, and its calls.

use async_trait::async_trait;
use occ_core::model::{ConfigurationId, TenantId};
use occ_driver::{
    Deadline, Error, ErrorKind,
    configuration::{Key, MetadataStore, Row},
};
use sqlx::{PgPool, Postgres, pool::PoolConnection};

use crate::{
    errors::{self, Step},
    migrations,
    rows::{self, Statement, select_rows},
};

/// A [`MetadataStore`] in the table `occ_configurations`, in the pool's default schema. [The crate's page](crate) has
/// an example.
///
/// Each call is one statement, and holds no lock afterwards. Any isolation level will do. The role needs SELECT,
/// INSERT, UPDATE and DELETE on the table.
#[derive(Clone, Debug)]
#[must_use]
pub struct PostgresMetadata {
    pool: PgPool,
    /// How long each call may take.
    pub deadline: Deadline,
}

impl PostgresMetadata {
    /// A store that uses this pool. It sends nothing; call [`migrate`](Self::migrate) before its first use.
    pub fn new(pool: PgPool) -> Self {
        Self {
            pool,
            deadline: Deadline::default(),
        }
    }

    /// Creates or upgrades the table. Replicas may do so together, since they take turns under an advisory lock.
    /// It keeps its history in `occ_migrations`, apart from the application's own.
    ///
    /// If no migration is due, it writes nothing, and needs only SELECT on `occ_migrations`. So an administrator can
    /// migrate, and the program can still call this at every start under a role that may create nothing.
    ///
    /// # Errors
    ///
    /// [`Unavailable`](ErrorKind::Unavailable) if PostgreSQL cannot be reached, refuses a migration that is due, or
    /// has recorded a migration that differs from this release's. [`OutcomeUnknown`](ErrorKind::OutcomeUnknown) at
    /// the deadline. It is always safe to call again.
    pub async fn migrate(&self) -> Result<(), Error> {
        let call = migrations::run(&self.pool);
        self.deadline.write(migrations::WHAT, call).await
    }

    /// Connecting is a step of its own, since a write that fails here has surely not happened.
    async fn connect(&self, what: &str) -> Result<PoolConnection<Postgres>, Error> {
        let connection = self.pool.acquire().await;
        connection.map_err(|error| errors::convert(what, Step::Connect, error))
    }

    async fn fetch(&self, what: &str, statement: Statement<'_>) -> Result<Vec<Row>, Error> {
        let call = async {
            let mut connection = self.connect(what).await?;
            let answer = statement.fetch_all(&mut *connection).await;
            answer.map_err(|error| errors::convert(what, Step::Read, error))
        };
        let found = self.deadline.read(what, call).await?;
        found.iter().map(rows::decode).collect()
    }

    /// Runs a conditional statement. If it affects no row, its condition has failed.
    async fn change_one(&self, key: &Key, statement: Statement<'_>) -> Result<(), Error> {
        let what = format!("write the metadata of the Configuration {key}");
        let call = async {
            let mut connection = self.connect(&what).await?;
            let answer = statement.execute(&mut *connection).await;
            answer.map_err(|error| errors::convert(&what, Step::Write, error))
        };
        if self.deadline.write(&what, call).await?.rows_affected() == 0 {
            let message = format!("cannot {what}: it has changed since it was read; read it again");
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        Ok(())
    }
}

fn to_bigint(limit: usize) -> i64 {
    limit.try_into().unwrap_or(i64::MAX)
}

#[async_trait]
impl MetadataStore for PostgresMetadata {
    async fn get(&self, key: &Key) -> Result<Option<Row>, Error> {
        let what = format!("read the metadata of the Configuration {key}");
        let statement = select_rows!("WHERE tenant = $1 AND id = $2")
            .bind(key.tenant.as_str())
            .bind(key.id.as_str());
        Ok(self.fetch(&what, statement).await?.pop())
    }

    async fn put(&self, row: &Row, replaces: Option<&Row>) -> Result<(), Error> {
        let statement = match replaces {
            Some(replaces) => rows::update(row, replaces),
            None => rows::insert(row),
        };
        self.change_one(&row.metadata.key, statement).await
    }

    async fn remove(&self, row: &Row) -> Result<(), Error> {
        let statement = rows::delete(row);
        self.change_one(&row.metadata.key, statement).await
    }

    async fn list(
        &self,
        tenant: &TenantId,
        after: Option<&ConfigurationId>,
        limit: usize,
    ) -> Result<Vec<Row>, Error> {
        let what = format!("list the Configurations of {tenant}");
        // No id is empty, so every id comes after the empty text.
        let statement =
            select_rows!("WHERE listed AND tenant = $1 AND id > $2 ORDER BY id LIMIT $3")
                .bind(tenant.as_str())
                .bind(after.map_or("", ConfigurationId::as_str))
                .bind(to_bigint(limit));
        self.fetch(&what, statement).await
    }

    async fn unsettled(&self, after: Option<&Key>, limit: usize) -> Result<Vec<Row>, Error> {
        let what = "list the unfinished changes of Configurations";
        let statement = select_rows!(
            "WHERE NOT settled AND (tenant, id) > ($1, $2) ORDER BY tenant, id LIMIT $3"
        )
        .bind(after.map_or("", |key| key.tenant.as_str()))
        .bind(after.map_or("", |key| key.id.as_str()))
        .bind(to_bigint(limit));
        self.fetch(what, statement).await
    }
}

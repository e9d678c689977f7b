use occ_driver::{Error, ErrorKind};
use sqlx::{
    SqlSafeStr,
    migrate::{Migration, MigrationType, Migrator},
};

use crate::PostgresMetadata;

/// A released migration never changes: its checksum is stored.
const MIGRATIONS: [(&str, &str); 1] = [(
    "configurations",
    include_str!("../migrations/1_configurations.sql"),
)];

impl PostgresMetadata {
    /// Creates or upgrades the table. Replicas may do so together, since they take turns under an advisory lock.
    /// It keeps its history in `occ_migrations`, apart from the application's own.
    pub async fn migrate(&self) -> Result<(), Error> {
        // A checkout with CRLF must give the same checksums.
        let migration = |(version, (name, sql)): (i64, (&'static str, &str))| {
            Migration::new(
                version,
                name.into(),
                MigrationType::Simple,
                sqlx::AssertSqlSafe(sql.replace("\r\n", "\n")).into_sql_str(),
                false,
            )
        };
        let mut migrator =
            Migrator::with_migrations((1..).zip(MIGRATIONS).map(migration).collect());
        migrator.dangerous_set_table_name("occ_migrations");
        // An older replica may start after a newer one.
        migrator.set_ignore_missing(true);

        // If this is cut short, a connection that holds the lock must not go back into the caller's pool.
        let own_pool = self
            .pool
            .options()
            .clone()
            .min_connections(0)
            .connect_lazy_with((*self.pool.connect_options()).clone());
        let failed = |error| {
            Error::new(ErrorKind::Unavailable, "cannot migrate the metadata table").caused_by(error)
        };
        let migrate = async { migrator.run(&own_pool).await.map_err(failed) };
        self.deadline
            .write("migrate the metadata table", migrate)
            .await
    }
}

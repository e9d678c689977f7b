//! What the store says when PostgreSQL refuses, and what it can do with few rights.

use occ_driver::{
    Error, ErrorKind,
    configuration::{Metadata, MetadataStore, Row},
    conformance,
    occ_core::{jiff::Timestamp, model::Generation},
};
use occ_driver_postgres::{
    PostgresMetadata,
    sqlx::{self, AssertSqlSafe, PgPool, postgres::PgConnectOptions},
};

use super::{fresh_database, key};
use crate::space::until;

/// An empty database, and its administrator.
struct Database {
    admin: PgPool,
    options: PgConnectOptions,
}

impl Database {
    async fn new() -> Self {
        let options: PgConnectOptions = fresh_database().parse().unwrap();
        let admin = PgPool::connect_with(options.clone()).await.unwrap();
        Self { admin, options }
    }

    async fn migrated() -> Self {
        let database = Self::new().await;
        let store = PostgresMetadata::new(database.admin.clone());
        store.migrate().await.unwrap();
        database
    }

    async fn execute(&self, statement: impl Into<String>) {
        let statement = sqlx::raw_sql(AssertSqlSafe(statement.into()));
        statement.execute(&self.admin).await.unwrap();
    }

    /// A store whose role may create nothing, and has only these grants.
    async fn store_with_grants(&self, grants: &[&str]) -> PostgresMetadata {
        // Roles belong to the whole server, which other tests share.
        let role = format!("role_{}", self.options.get_database().unwrap());
        self.execute(format!("CREATE ROLE {role} LOGIN PASSWORD 'test'"))
            .await;
        self.execute("REVOKE CREATE ON SCHEMA public FROM PUBLIC")
            .await;
        for grant in grants {
            self.execute(format!("GRANT {grant} TO {role}")).await;
        }
        store_with(self.options.clone().username(&role).password("test"))
    }

    fn store_with_setting(&self, name: &str, value: &str) -> PostgresMetadata {
        store_with(self.options.clone().options([(name, value)]))
    }

    async fn someone_waits_for_a_lock(&self) -> bool {
        let query = "SELECT EXISTS (SELECT FROM pg_stat_activity \
            WHERE datname = current_database() AND wait_event_type = 'Lock')";
        let answer = sqlx::query_scalar(query).fetch_one(&self.admin).await;
        answer.unwrap()
    }
}

fn store_with(options: PgConnectOptions) -> PostgresMetadata {
    PostgresMetadata::new(PgPool::connect_lazy_with(options))
}

fn row(token: &str) -> Row {
    let metadata = Metadata::new(
        key("cfg_a"),
        "agent".parse().unwrap(),
        Generation::default(),
        Timestamp::UNIX_EPOCH,
    );
    Row::from_parts(metadata, token, r#"{"lineage": "a", "state": "live"}"#).unwrap()
}

/// A refusal is a clear answer, so its outcome is never unknown.
#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, Error>, cause: &str) {
    let error = result.unwrap_err();
    assert!(error.to_string().contains(cause), "{error}");
    assert_eq!(error.kind(), ErrorKind::Unavailable, "{error}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn with_nothing_due_a_role_that_may_create_nothing_can_migrate() {
    let database = Database::migrated().await;
    let published_grants = [
        "SELECT ON occ_migrations",
        "SELECT, INSERT, UPDATE, DELETE ON occ_configurations",
    ];
    let store = database.store_with_grants(&published_grants).await;
    store.migrate().await.unwrap();
    store.put(&row("first"), None).await.unwrap();

    // A newer replica has migrated further.
    database
        .execute("INSERT INTO occ_migrations VALUES (999, 'later', now(), true, '', 0)")
        .await;
    store.migrate().await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_migration_that_is_due_or_altered_is_never_passed_over() {
    let database = Database::new().await;
    let weak_store = database.store_with_grants(&[]).await;
    assert_refused(weak_store.migrate().await, "permission");

    let store = PostgresMetadata::new(database.admin.clone());
    store.migrate().await.unwrap();
    assert_refused(weak_store.migrate().await, "SELECT on occ_migrations");

    database
        .execute("UPDATE occ_migrations SET checksum = ''")
        .await;
    assert_refused(store.migrate().await, "checksum");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_schema_gets_its_own_table_although_a_later_one_in_the_path_has_one() {
    let database = Database::migrated().await;
    database.execute("CREATE SCHEMA own").await;
    let store = database.store_with_setting("search_path", "own,public");
    store.migrate().await.unwrap();
    database.execute("SELECT FROM own.occ_configurations").await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn each_refusal_is_called_by_its_name() {
    let database = Database::migrated().await;
    let options = &database.options;
    for (store, cause) in [
        (database.store_with_grants(&[]).await, "permission"),
        (
            store_with(options.clone().database("absent")),
            "database does not exist",
        ),
        (store_with(options.clone().password("wrong")), "password"),
    ] {
        assert_refused(store.get(&key("cfg_a")).await, cause);
        assert_refused(store.put(&row("first"), None).await, cause);
        assert_refused(store.migrate().await, cause);
    }

    let read_only = database.store_with_setting("default_transaction_read_only", "on");
    read_only.migrate().await.unwrap();
    assert_refused(read_only.put(&row("first"), None).await, "read-only");

    let unmigrated = PostgresMetadata::new(Database::new().await.admin);
    assert_refused(unmigrated.put(&row("first"), None).await, "migrate");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_race_that_is_lost_under_repeatable_read_is_a_conflict() {
    let database = Database::migrated().await;
    let name = database.options.get_database().unwrap();
    database
        .execute(format!(
            "ALTER DATABASE {name} SET default_transaction_isolation = 'repeatable read'"
        ))
        .await;
    let store = store_with(database.options.clone());
    let first = row("first");
    let second = row("second");
    store.put(&first, None).await.unwrap();

    let mut rival = database.admin.begin().await.unwrap();
    let update = sqlx::query("UPDATE occ_configurations SET token = 'rival'");
    update.execute(&mut *rival).await.unwrap();
    let commit_once_the_store_waits = async {
        until(async || database.someone_waits_for_a_lock().await).await;
        rival.commit().await.unwrap();
    };
    let (lost, ()) = tokio::join!(
        store.put(&second, Some(&first)),
        commit_once_the_store_waits
    );
    assert_eq!(lost.unwrap_err().http_status(), 409);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_store_conforms_under_serializable_isolation() {
    let fresh = async || {
        let database = Database::migrated().await;
        let store = database.store_with_setting("default_transaction_isolation", "serializable");
        Box::new(store) as Box<dyn MetadataStore>
    };
    conformance::metadata_store(fresh).await.unwrap();
}

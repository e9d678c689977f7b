//! A [`Row`] as the columns of the table `occ_configurations`.

use occ_core::{jiff::Timestamp, model::Generation};
use occ_driver::{
    Error, ErrorKind,
    configuration::{Key, Metadata, Row},
};
use sqlx::{
    Postgres, Row as _,
    postgres::{PgArguments, PgRow},
    query::Query,
};

pub(crate) type Statement<'a> = Query<'a, Postgres, PgArguments>;

/// A statement that selects the columns which [`decode`] reads. It is a macro since sqlx wants a literal.
macro_rules! select_rows {
    ($condition:literal) => {
        sqlx::query(concat!(
            "SELECT tenant, id, kind, generation, token, progress, \
                (extract(epoch FROM created_at) * 1000)::bigint AS created_at_ms \
             FROM occ_configurations ",
            $condition
        ))
    };
}
pub(crate) use select_rows;

const INSERT: &str = "INSERT INTO occ_configurations \
    (tenant, id, kind, generation, created_at, token, progress, listed, settled) \
    VALUES ($1, $2, $3, $4, $5::timestamptz, $6, $7, $8, $9) ON CONFLICT DO NOTHING";
const UPDATE: &str = "UPDATE occ_configurations \
    SET kind = $3, generation = $4, created_at = $5::timestamptz, token = $6, progress = $7, listed = $8, settled = $9 \
    WHERE tenant = $1 AND id = $2 AND token = $10";
const DELETE: &str = "DELETE FROM occ_configurations WHERE tenant = $1 AND id = $2 AND token = $3";

/// Affects no row if the key is taken.
pub(crate) fn insert(row: &Row) -> Statement<'_> {
    bind_columns(sqlx::query(INSERT), row)
}

/// Affects no row unless the stored one has the token of `replaces`.
pub(crate) fn update<'a>(row: &'a Row, replaces: &'a Row) -> Statement<'a> {
    bind_columns(sqlx::query(UPDATE), row).bind(&replaces.token)
}

/// Affects no row unless the stored one has this one's token.
pub(crate) fn delete(row: &Row) -> Statement<'_> {
    let key = &row.metadata.key;
    sqlx::query(DELETE)
        .bind(key.tenant.as_str())
        .bind(key.id.as_str())
        .bind(&row.token)
}

fn bind_columns<'a>(statement: Statement<'a>, row: &'a Row) -> Statement<'a> {
    let metadata = &row.metadata;
    statement
        .bind(metadata.key.tenant.as_str())
        .bind(metadata.key.id.as_str())
        .bind(metadata.kind.as_str())
        .bind(metadata.generation.get().cast_signed())
        .bind(metadata.created_at.to_string())
        .bind(&row.token)
        .bind(row.progress())
        .bind(row.is_listed())
        .bind(row.is_settled())
}

pub(crate) fn decode(columns: &PgRow) -> Result<Row, Error> {
    parse_columns(columns).map_err(|cause| {
        let tenant: &str = columns.try_get("tenant").unwrap_or("?");
        let id: &str = columns.try_get("id").unwrap_or("?");
        let message = format!(
            "the row of {tenant}/{id} in the table occ_configurations is malformed; restore it from a backup, \
             or delete it"
        );
        Error::new(ErrorKind::Corrupt, message).caused_by(cause)
    })
}

fn parse_columns(columns: &PgRow) -> Result<Row, Box<dyn std::error::Error + Send + Sync>> {
    let tenant: &str = columns.try_get("tenant")?;
    let id: &str = columns.try_get("id")?;
    let kind: &str = columns.try_get("kind")?;
    let generation: i64 = columns.try_get("generation")?;
    let created_at_ms: i64 = columns.try_get("created_at_ms")?;
    let token: &str = columns.try_get("token")?;
    let progress: &str = columns.try_get("progress")?;

    let metadata = Metadata::new(
        Key {
            tenant: tenant.parse()?,
            id: id.parse()?,
        },
        kind.parse()?,
        Generation::try_from(u64::try_from(generation)?)?,
        Timestamp::from_millisecond(created_at_ms)?,
    );
    Ok(Row::from_parts(metadata, token, progress)?)
}

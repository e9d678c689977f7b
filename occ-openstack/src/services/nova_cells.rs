//! The URLs of Nova's cells.
//!
//! Nova keeps them in its API database, where a password would outlive its rotation. So they are templates, which
//! Nova fills from `database.connection` and `transport_url` each time it starts.

use occ_core::model::SecretValue;

use crate::{
    blueprint::Blueprint,
    fields::{database::Database, messaging::BusAddress},
};

pub(super) const CELL0_URL_FILE: &str = "cell0-url";
pub(super) const CELL1_DATABASE_URL_FILE: &str = "cell1-database-url";
pub(super) const CELL1_TRANSPORT_URL_FILE: &str = "cell1-transport-url";

/// What stands in a template for the credentials.
const CREDENTIALS: &str = "{username}:{password}";
/// Nova numbers the parts of a URL that has several servers.
const FIRST_SERVERS_CREDENTIALS: &str = "{username1}:{password1}";

/// Migrates the databases, and keeps the URLs of cell0 and cell1 up to date. It adds no cell beside one that
/// somebody else has made.
pub(super) const MIGRATION: &str = r#"cd /etc/nova
cell0=00000000-0000-0000-0000-000000000000
nova-manage api_db sync
nova-manage cell_v2 map_cell0 --database_connection "$(cat cell0-url)"
nova-manage cell_v2 update_cell --cell_uuid $cell0 --database_connection "$(cat cell0-url)" --transport-url none:///
set -- --database_connection "$(cat cell1-database-url)" --transport-url "$(cat cell1-transport-url)"
nova-manage cell_v2 list_cells | {
  has_cell=no
  while IFS='|' read -r _ name uuid _; do
    case $uuid in
      *$cell0*) ;;
      *-*-*-*-*)
        has_cell=yes
        if [ "$(echo $name)" = cell1 ]; then nova-manage cell_v2 update_cell --cell_uuid $uuid "$@"; fi ;;
    esac
  done
  if [ $has_cell = no ]; then nova-manage cell_v2 create_cell --name cell1 "$@"; fi
}
nova-manage db sync
"#;

/// Adds the three secret files that the migration reads. cell1 is the main cell, and uses `database`.
pub(super) fn add_url_files(
    blueprint: &mut Blueprint<'_>,
    database: &Database,
    cell0_database: Option<&Database>,
    bus: &BusAddress,
) {
    let cell0_url = match cell0_database {
        None => {
            let cell0 = Database {
                name: format!("{}_cell0", database.name),
                ..database.clone()
            };
            url_template(blueprint, "database", &cell0)
        }
        Some(cell0) if cell0.secret_ref == database.secret_ref => {
            url_template(blueprint, "cell0Database", cell0)
        }
        // No option holds these credentials, so no template can refer to them.
        Some(cell0) => blueprint.database_url("cell0Database", cell0),
    };
    blueprint.add_secret_file(CELL0_URL_FILE, cell0_url);

    let cell1_url = url_template(blueprint, "database", database);
    blueprint.add_secret_file(CELL1_DATABASE_URL_FILE, cell1_url);

    let credentials = if bus.has_several_servers() {
        FIRST_SERVERS_CREDENTIALS
    } else {
        CREDENTIALS
    };
    blueprint.add_secret_file(CELL1_TRANSPORT_URL_FILE, Some(bus.url(credentials)));
}

fn url_template(
    blueprint: &mut Blueprint<'_>,
    field: &str,
    database: &Database,
) -> Option<SecretValue> {
    let url = blueprint.database_url_parts(field, database)?;
    Some(url.with_credentials(CREDENTIALS))
}

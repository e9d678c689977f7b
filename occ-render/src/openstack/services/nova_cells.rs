//! The URLs of Nova's cells.
//!
//! Nova keeps them in its API database, where a password would outlive its rotation. So they are templates, which
//! Nova fills from `database.connection` and `transport_url` each time it starts.

use super::NovaSpec;
use crate::openstack::{Blueprint, Database, connections::BusAddress};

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

impl NovaSpec {
    /// The secret file that holds cell0's URL, for `nova-manage cell_v2 map_cell0`. No option holds it.
    pub const CELL0_URL_FILE: &str = "cell0-url";
    /// The secret file that holds the main cell's database URL, for `nova-manage cell_v2 create_cell`.
    pub const CELL1_DATABASE_URL_FILE: &str = "cell1-database-url";
    /// The secret file that holds the main cell's transport URL, for the same command.
    pub const CELL1_TRANSPORT_URL_FILE: &str = "cell1-transport-url";

    pub(super) fn add_cell_urls(&self, blueprint: &mut Blueprint<'_>, bus: &BusAddress) {
        let cell0 = match &self.cell0_database {
            None => {
                let cell0 = Database {
                    name: format!("{}_cell0", self.database.name),
                    ..self.database.clone()
                };
                blueprint
                    .database_url_parts("database", &cell0)
                    .map(|url| url.with_credentials(CREDENTIALS))
            }
            Some(cell0) if cell0.secret_ref == self.database.secret_ref => blueprint
                .database_url_parts("cell0Database", cell0)
                .map(|url| url.with_credentials(CREDENTIALS)),
            // No option holds these credentials, so no template can refer to them.
            Some(cell0) => blueprint.database_url("cell0Database", cell0),
        };
        blueprint.add_secret_file(Self::CELL0_URL_FILE, cell0);

        let cell1 = blueprint.database_url_parts("database", &self.database);
        blueprint.add_secret_file(
            Self::CELL1_DATABASE_URL_FILE,
            cell1.map(|url| url.with_credentials(CREDENTIALS)),
        );
        let credentials = if bus.has_several_servers() {
            FIRST_SERVERS_CREDENTIALS
        } else {
            CREDENTIALS
        };
        blueprint.add_secret_file(Self::CELL1_TRANSPORT_URL_FILE, Some(bus.url(credentials)));
    }
}

//! Reloading a server through SQL.

use k8s_openapi::api::core::v1::Pod;
use occ::{Error, Reload, driver::async_trait, model::SecretValue};
use sqlx::{Connection, PgConnection, postgres::PgConnectOptions};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

const PORT: u16 = 5432;

/// The parts of the managed files on the disk that the server refuses.
const REFUSED: &str = "SELECT string_agg(part, ', ') FROM (
        SELECT coalesce(file.name, 'a line of postgresql.conf') AS part
        FROM pg_file_settings AS file LEFT JOIN pg_settings AS known ON lower(known.name) = lower(file.name)
        WHERE error IS NOT NULL AND file.sourcefile LIKE '/etc/%' AND known.context IS DISTINCT FROM 'postmaster'
        UNION SELECT 'line ' || line_number || ' of pg_hba.conf' FROM pg_hba_file_rules
        WHERE error IS NOT NULL AND type IS NULL
    ) AS faults";

/// The settings in the managed file that the server reads only when it starts, although the catalogue says otherwise.
const FOR_THE_START: &str = "SELECT string_agg(file.name, ', ')
    FROM pg_file_settings AS file JOIN pg_settings AS known ON lower(known.name) = lower(file.name)
    WHERE error IS NOT NULL AND file.sourcefile LIKE '/etc/%' AND known.context = 'postmaster'";

/// The managed settings to which ALTER SYSTEM has given another value.
const OVERRIDDEN: &str = "SELECT string_agg(ours.name, ', ')
    FROM pg_file_settings AS ours JOIN pg_file_settings AS theirs ON lower(ours.name) = lower(theirs.name)
    WHERE ours.sourcefile LIKE '/etc/%' AND theirs.sourcefile LIKE '%.auto.conf' AND ours.setting <> theirs.setting";

/// A client sends this to ask for TLS, and a server that has it answers `S`.
const TLS_REQUEST: [u8; 8] = [0, 0, 0, 8, 4, 210, 22, 47];

pub(crate) struct ThroughSql {
    pub(crate) password: SecretValue,
}

#[async_trait]
impl Reload for ThroughSql {
    async fn reload(&self, pod: &Pod) -> Result<(), Error> {
        let mut server = self.connect(pod).await?;
        // The server would load what it can of a faulty file, so it is not told of one.
        check_files(&mut server).await?;
        ask(&mut server, "SELECT pg_reload_conf()::text").await?;
        server.close().await.map_err(Error::other)
    }

    async fn running_digest(&self, pod: &Pod) -> Result<String, Error> {
        let mut server = self.connect(pod).await?;
        let digest = ask(&mut server, "SELECT current_setting('occ.digest')").await?;
        // Somebody else may have reloaded it.
        check_files(&mut server).await?;
        let wants_tls = ask(&mut server, "SELECT current_setting('ssl')").await?;
        let overridden = ask(&mut server, OVERRIDDEN).await?;
        server.close().await.map_err(Error::other)?;

        if wants_tls.as_deref() == Some("on") && !offers_tls(pod).await.map_err(Error::other)? {
            return Err(Error::invalid(
                "the server could not turn TLS on, as its log explains",
            ));
        }
        if let Some(names) = overridden {
            return Err(Error::other(format!(
                "ALTER SYSTEM overrides {names}; undo that with ALTER SYSTEM RESET"
            )));
        }
        Ok(digest.unwrap_or_default())
    }
}

impl ThroughSql {
    async fn connect(&self, pod: &Pod) -> Result<PgConnection, Error> {
        let options = PgConnectOptions::new_without_pgpass()
            .host(address_of(pod))
            .port(PORT)
            .database("postgres")
            .username("reloader")
            .password(self.password.expose_text().unwrap_or_default());
        PgConnection::connect_with(&options)
            .await
            .map_err(Error::other)
    }
}

async fn check_files(server: &mut PgConnection) -> Result<(), Error> {
    if let Some(parts) = ask(server, REFUSED).await? {
        return Err(Error::invalid(format!(
            "the server does not accept {parts}"
        )));
    }
    if let Some(names) = ask(server, FOR_THE_START).await? {
        return Err(Error::needs_restart(format!(
            "the server reads {names} only when it starts"
        )));
    }
    Ok(())
}

async fn ask(server: &mut PgConnection, query: &'static str) -> Result<Option<String>, Error> {
    sqlx::query_scalar(query)
        .fetch_one(server)
        .await
        .map_err(Error::other)
}

/// A server whose certificate does not load still says that `ssl` is on, and cannot start again.
async fn offers_tls(pod: &Pod) -> std::io::Result<bool> {
    let mut stream = TcpStream::connect((address_of(pod), PORT)).await?;
    stream.write_all(&TLS_REQUEST).await?;
    Ok(stream.read_u8().await? == b'S')
}

fn address_of(pod: &Pod) -> &str {
    let address = pod
        .status
        .as_ref()
        .and_then(|status| status.pod_ip.as_deref());
    address.unwrap_or_default()
}

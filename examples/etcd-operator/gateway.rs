//! etcd's API, as JSON over HTTP.

use std::time::Duration;

use occ::{Error, driver::async_trait};
use serde_json::Value;

/// The unit tests put an etcd of their own behind this.
#[async_trait]
pub(crate) trait Gateway: Send + Sync {
    /// `member` is a client URL, and `call` a path below `/v3`.
    async fn call(&self, member: &str, call: &str, request: Value) -> Result<Value, Error>;
}

pub(crate) struct HttpGateway(reqwest::Client);

impl HttpGateway {
    pub(crate) fn new() -> reqwest::Result<Self> {
        let client = reqwest::Client::builder()
            // A certificate names what clients connect to, and not each member's address. No secret is sent.
            .tls_danger_accept_invalid_certs(true)
            .no_proxy()
            // A connection that is kept would outlast the member behind it.
            .pool_max_idle_per_host(0)
            .timeout(Duration::from_millis(1500))
            .build()?;
        Ok(Self(client))
    }
}

#[async_trait]
impl Gateway for HttpGateway {
    async fn call(&self, member: &str, call: &str, request: Value) -> Result<Value, Error> {
        let no_answer = |_| Error::other(format!("{member} does not answer"));
        let response = self
            .0
            .post(format!("{member}/v3/{call}"))
            .json(&request)
            .send()
            .await
            .map_err(no_answer)?;
        let is_success = response.status().is_success();
        let answer: Value = response.json().await.map_err(no_answer)?;
        if !is_success {
            return Err(Error::other(format!(
                "{member} answers {}",
                answer["message"]
            )));
        }
        Ok(answer)
    }
}

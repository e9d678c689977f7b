//! How the driver reaches the API server when it is not given a client.

use std::path::PathBuf;

use kube::{Client, Config};
use occ_driver::{Error, ErrorKind};
use serde::{Deserialize, Deserializer, Serialize};

use super::kubeconfig;

/// How to reach the API server, as data that a program's settings can hold. Unknown fields are refused.
///
/// ```
/// use occ::storage::ConnectionOptions;
/// use occ::format::decode;
/// use serde_json::json;
///
/// let options: ConnectionOptions = decode(&json!({"authentication": {"mode": "inCluster"}}))?;
/// assert_eq!(options, ConnectionOptions::in_cluster());
///
/// let authentication = json!({"mode": "kubeconfig", "kubeconfigPath": "/etc/shop/kubeconfig", "context": "prod"});
/// let options: ConnectionOptions = decode(&json!({"authentication": authentication}))?;
/// assert_eq!(options, ConnectionOptions::kubeconfig("/etc/shop/kubeconfig", "prod"));
/// # Ok::<(), occ::Finding>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConnectionOptions {
    #[serde(deserialize_with = "deserialize_checked")]
    authentication: Authentication,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(
    tag = "mode",
    rename_all = "camelCase",
    rename_all_fields = "camelCase",
    deny_unknown_fields
)]
enum Authentication {
    // Without the braces, serde would accept unknown fields beside the tag.
    InCluster {},
    Kubeconfig {
        kubeconfig_path: PathBuf,
        context: String,
    },
}

impl Authentication {
    /// Refuses options under which the cluster would depend on the working folder, or on a default.
    fn check(&self) -> Result<(), &'static str> {
        let Self::Kubeconfig {
            kubeconfig_path,
            context,
        } = self
        else {
            return Ok(());
        };
        if !kubeconfig_path.is_absolute() {
            return Err("kubeconfigPath is relative; give an absolute path");
        }
        if context.is_empty() {
            return Err("context is empty; name one of the kubeconfig's contexts");
        }
        Ok(())
    }

    async fn load(&self) -> Result<Config, String> {
        self.check()?;
        match self {
            Self::InCluster {} => Config::incluster().map_err(|error| {
                format!("{error}; run in a pod with a ServiceAccount token, or use a kubeconfig")
            }),
            Self::Kubeconfig {
                kubeconfig_path,
                context,
            } => kubeconfig::load(kubeconfig_path, context)
                .await
                .map_err(|problem| {
                    format!("the kubeconfig {} {problem}", kubeconfig_path.display())
                }),
        }
    }
}

fn deserialize_checked<'de, D: Deserializer<'de>>(input: D) -> Result<Authentication, D::Error> {
    let authentication = Authentication::deserialize(input)?;
    authentication.check().map_err(serde::de::Error::custom)?;
    Ok(authentication)
}

impl ConnectionOptions {
    /// Connects as the pod's ServiceAccount.
    pub fn in_cluster() -> Self {
        Self {
            authentication: Authentication::InCluster {},
        }
    }

    /// Connects as one context of one kubeconfig.
    ///
    /// The path must be absolute, and the context must not be empty. The context's server must be an HTTPS URL
    /// without a path, with TLS verification on. Otherwise every call of the driver fails, and says which it is.
    pub fn kubeconfig(path: impl Into<PathBuf>, context: impl Into<String>) -> Self {
        Self {
            authentication: Authentication::Kubeconfig {
                kubeconfig_path: path.into(),
                context: context.into(),
            },
        }
    }

    pub(super) async fn connect(&self) -> Result<Client, Error> {
        let mut config = self.authentication.load().await.map_err(cannot_connect)?;
        // A resent write could collide with its own first attempt.
        config.default_retry = false;
        Client::try_from(config).map_err(cannot_connect)
    }
}

fn cannot_connect(problem: impl std::fmt::Display) -> Error {
    let message = format!("cannot connect to the API server: {problem}");
    Error::new(ErrorKind::Unavailable, message)
}

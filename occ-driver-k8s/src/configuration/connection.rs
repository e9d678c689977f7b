use std::path::{Path, PathBuf};

use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};
use occ_driver::{Error, ErrorKind};
use serde::{Deserialize, Serialize};

/// How to reach the API server, as data with a closed schema: `{"authentication": {"mode": "inCluster"}}`, or
/// the mode `kubeconfig` with an absolute `kubeconfigPath` and a `context`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConnectionOptions {
    #[serde(deserialize_with = "checked")]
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
    InCluster {},
    Kubeconfig {
        kubeconfig_path: PathBuf,
        context: String,
    },
}

fn checked<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Authentication, D::Error> {
    match Authentication::deserialize(deserializer)? {
        Authentication::Kubeconfig {
            kubeconfig_path,
            context,
        } if !kubeconfig_path.is_absolute() || context.is_empty() => Err(serde::de::Error::custom(
            "kubeconfigPath must be absolute, and context must not be empty",
        )),
        valid => Ok(valid),
    }
}

impl ConnectionOptions {
    /// As the pod's ServiceAccount.
    pub fn in_cluster() -> Self {
        Self {
            authentication: Authentication::InCluster {},
        }
    }

    /// As one context of one kubeconfig. Its server must be a plain HTTPS URL, with TLS verification on.
    pub fn kubeconfig(path: impl Into<PathBuf>, context: impl Into<String>) -> Self {
        Self {
            authentication: Authentication::Kubeconfig {
                kubeconfig_path: path.into(),
                context: context.into(),
            },
        }
    }
}

pub(super) async fn connect(options: Option<&ConnectionOptions>) -> Result<Client, Error> {
    let unusable = |problem: String| {
        Error::new(
            ErrorKind::Unavailable,
            format!("cannot connect to the API server: {problem}"),
        )
    };
    let config = match options.map(|options| &options.authentication) {
        Some(Authentication::Kubeconfig {
            kubeconfig_path,
            context,
        }) => load(kubeconfig_path, context)
            .await
            .map_err(|problem| format!("{}: {problem}", kubeconfig_path.display())),
        _ => Config::incluster().map_err(|error| error.to_string()),
    };
    let mut config = config.map_err(unusable)?;
    // A resent write could collide with its own first attempt.
    config.default_retry = false;
    Client::try_from(config).map_err(|error| unusable(error.to_string()))
}

/// The parser's own errors may quote a token, so they are not passed on.
async fn load(path: &Path, name: &str) -> Result<Config, String> {
    let file = Kubeconfig::read_from(path).map_err(|_| "it is missing or malformed")?;
    let contexts: Vec<_> = file
        .contexts
        .iter()
        .filter(|context| context.name == name)
        .filter_map(|named| named.context.as_ref())
        .collect();
    let [context] = contexts[..] else {
        return Err(format!("it must have exactly one context `{name}`"));
    };
    let clusters: Vec<_> = file
        .clusters
        .iter()
        .filter(|cluster| cluster.name == context.cluster)
        .filter_map(|named| named.cluster.as_ref())
        .collect();
    let [cluster] = clusters[..] else {
        return Err(format!(
            "it must have exactly one cluster `{}`",
            context.cluster
        ));
    };
    if !file
        .auth_infos
        .iter()
        .any(|user| Some(&user.name) == context.user.as_ref())
    {
        return Err("the context has no user".into());
    }
    let authority = cluster
        .server
        .as_deref()
        .and_then(|url| url.strip_prefix("https://"))
        .map(|rest| rest.trim_end_matches('/'));
    if authority.is_none_or(|authority| authority.contains(['@', '/', '?', '#']))
        || cluster.insecure_skip_tls_verify == Some(true)
    {
        return Err(
            "the server must be an HTTPS URL of a host alone, with TLS verification on".into(),
        );
    }
    let choice = KubeConfigOptions {
        context: Some(name.into()),
        ..KubeConfigOptions::default()
    };
    Config::from_custom_kubeconfig(file, &choice)
        .await
        .map_err(|_| "its credentials or certificates cannot be loaded".into())
}

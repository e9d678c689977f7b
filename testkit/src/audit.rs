use serde_json::{Value, json};

/// One request, from the API server's audit log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    /// Such as `get` or `list`.
    pub verb: String,
    /// Such as `configmaps` or `novas/status`.
    pub resource: String,
    /// Empty for a request across the cluster.
    pub namespace: String,
    /// Empty for a list, a watch or a create.
    pub name: String,
    /// Whether it asked to change nothing.
    pub is_dry_run: bool,
}

impl Request {
    /// Whether it may have changed a stored object.
    pub fn is_write(&self) -> bool {
        !["get", "list", "watch"].contains(&self.verb.as_str())
            && !self.is_dry_run
            && !self.resource.ends_with("reviews")
    }
}

/// A request is logged before it is answered, so a test that has the answer finds the entry.
pub(crate) fn policy() -> Value {
    json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["ResponseStarted", "ResponseComplete"],
        "rules": [
            {"level": "None", "userGroups": ["system:serviceaccounts:kube-system"]},
            {"level": "Metadata", "userGroups": ["system:serviceaccounts"]},
        ],
    })
}

pub(crate) fn requests(log: &str, user: &str) -> Vec<Request> {
    let quoted = format!("\"username\":\"{user}\"");
    let entries = log
        .lines()
        .filter(|line| line.contains(&quoted))
        .filter_map(|line| serde_json::from_str(line).ok());
    let request = |entry: Value| {
        let text = |pointer| {
            entry
                .pointer(pointer)
                .and_then(Value::as_str)
                .unwrap_or_default()
                .to_owned()
        };
        let resource = format!(
            "{}/{}",
            text("/objectRef/resource"),
            text("/objectRef/subresource")
        );
        Request {
            verb: text("/verb"),
            resource: resource.trim_end_matches('/').to_owned(),
            namespace: text("/objectRef/namespace"),
            name: text("/objectRef/name"),
            is_dry_run: text("/requestURI").contains("dryRun=All"),
        }
    };
    entries.map(request).collect()
}

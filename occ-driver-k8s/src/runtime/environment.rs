use k8s_openapi::api::core::v1::{EnvVar, EnvVarSource, ObjectFieldSelector};
use kube::Client;
use occ_core::{
    Findings,
    scope::{ScopeSpec, Variables},
};

/// The scope that this process's environment asks for. The client's default namespace is the operator's own.
pub fn scope_from_env(client: &Client, variables: &Variables) -> Result<ScopeSpec, Findings> {
    // Text that is not UTF-8 must be refused, not taken for unset, which would mean all namespaces.
    let get = |name: &str| std::env::var_os(name).map(|value| value.to_string_lossy().into_owned());
    ScopeSpec::from_variables(variables, &client.default_namespace().parse()?, get)
}

/// The variable that hands OLM's choice of namespaces to the operator. OLM only annotates the pod, so without
/// this in the container its `watchNamespace` has no effect.
pub fn olm_watch_namespace(variables: &Variables) -> EnvVar {
    let field = ObjectFieldSelector {
        field_path: "metadata.annotations['olm.targetNamespaces']".into(),
        api_version: None,
    };
    let value_from = Some(EnvVarSource {
        field_ref: Some(field),
        ..EnvVarSource::default()
    });
    EnvVar {
        name: variables.namespaces.clone(),
        value_from,
        value: None,
    }
}

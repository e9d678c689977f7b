//! The environment variables that choose an operator's namespaces.

use k8s_openapi::api::core::v1::{EnvVar, EnvVarSource, ObjectFieldSelector};
use kube::Client;
use occ_core::{
    Findings,
    scope::{ScopeSpec, Variables},
};

/// The scope that this process's environment asks for. The client's default namespace is the operator's own.
/// [`Discovery`](super::Discovery) has an example.
///
/// # Errors
///
/// Gives a finding for each variable whose value is invalid, and names the variable. It also fails if the
/// client's default namespace is not a valid name.
pub fn scope_from_env(client: &Client, variables: &Variables) -> Result<ScopeSpec, Findings> {
    let own_namespace = client.default_namespace().parse()?;
    ScopeSpec::from_variables(variables, &own_namespace, read_variable)
}

/// Text that is not UTF-8 must reach validation and be refused. Taken for unset, it would mean all namespaces.
fn read_variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?;
    Some(value.to_string_lossy().into_owned())
}

/// The variable that hands OLM's choice of namespaces to the operator. OLM only annotates the pod, so without
/// this in the container its `watchNamespace` has no effect.
///
/// ```
/// use occ::{scope::Variables, runtime::olm_watch_namespace};
///
/// assert_eq!(olm_watch_namespace(&Variables::default()).name, "WATCH_NAMESPACE");
/// ```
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

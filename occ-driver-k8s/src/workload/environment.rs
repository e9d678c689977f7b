//! Putting layered environment variables into a container.

use k8s_openapi::api::core::v1::{Container, EnvVar};
use occ_core::{Finding, Findings, files::MergedEnvironment};

/// Adds variables to a container, behind those that it has. The program gets each value as it is: `$(NAME)` in it is
/// not expanded.
///
/// ```
/// use k8s_openapi::api::core::v1::Container;
/// use occ::files::Environment;
/// use serde_json::json;
///
/// let variables = Environment::new().layer("defaults", &json!({"LOG_LEVEL": "info"})).merge()?;
/// let mut container = Container::default();
/// occ::set_environment(&mut container, &variables)?;
/// assert_eq!(container.env.unwrap()[0].name, "LOG_LEVEL");
/// # Ok::<(), occ::Findings>(())
/// ```
///
/// # Errors
///
/// Fails, and changes nothing, if the container has one of the names already. So a user cannot replace a variable that
/// you take from a Secret or from the pod's fields.
pub fn set_environment(
    container: &mut Container,
    variables: &MergedEnvironment,
) -> Result<(), Findings> {
    let values = &variables.values;
    let mut findings = Findings::new();
    for present in container.env.iter().flatten() {
        if values.contains_key(present.name.as_str()) {
            let message = format!(
                "the operator sets this variable of the container `{}` itself",
                container.name
            );
            let place = format!("/{}", present.name);
            let mut finding = Finding::error("protected-key", message, "remove it").at(&place);
            if let Some(origin) = variables.merged.origin(&place) {
                finding = finding.in_layer(origin.layer);
            }
            findings.push(finding);
        }
    }
    findings.into_warnings()?;

    for (name, value) in values {
        container.env.get_or_insert_default().push(EnvVar {
            name: name.to_owned(),
            // The kubelet turns `$$` back into `$`.
            value: Some(value.replace('$', "$$")),
            value_from: None,
        });
    }
    Ok(())
}

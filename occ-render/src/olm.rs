//! Reading OLM bundles' install modes from a ClusterServiceVersion, or from what `opm render` prints.
//!
//! ```
//! use occ::{scope::InstallMode, olm::Bundle};
//!
//! let csv = "{kind: ClusterServiceVersion, metadata: {name: shop.v1}, spec: {installModes: [{type: OwnNamespace, supported: true}]}}";
//! let bundle = Bundle::read_all(csv.as_bytes(), &Default::default())?.remove(0);
//!
//! assert!(bundle.installable_modes()?.0.contains(&InstallMode::OwnNamespace));
//! assert!(bundle.installable_modes()?.scope_on(occ::scope::OlmChannel::Experimental, &"shop".parse()?, None).is_err());
//! # Ok::<(), occ::Findings>(())
//! ```

mod csv;
mod stream;

use std::io::BufRead;

use csv::CsvSpec;
use occ_core::{
    Finding, Findings, Limits,
    scope::{InstallMode, InstallModes},
};
use serde_json::Value;

/// The properties with which a bundle asks for others to be installed. OLM v1 resolves none of them.
const DEPENDENCY_PROPERTIES: [&str; 3] =
    ["olm.package.required", "olm.gvk.required", "olm.constraint"];

/// One version of an operator. The [module's example](self) shows how to read one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bundle {
    /// Its name.
    pub name: String,
    /// The modes that it supports. `None` means that its catalog entry does not say, and an empty set that it supports none.
    pub modes: Option<InstallModes>,
    has_conversion_webhook: bool,
    owns_api_services: bool,
    fault_of_a_webhook: Option<Finding>,
    /// The property or field in which the bundle declares a dependency, if it has one.
    dependency: Option<&'static str>,
}

impl Bundle {
    /// Every CSV and bundle in a stream of JSON or YAML documents, which are read one at a time.
    ///
    /// # Errors
    ///
    /// Fails at the first document that cannot be read or parsed, is not a map, passes a [limit](Limits), or is a
    /// bundle without a name or with malformed fields.
    pub fn read_all(stream: impl BufRead, limits: &Limits) -> Result<Vec<Self>, Findings> {
        let mut bundles = Vec::new();
        stream::for_each_document(stream, limits, |document| {
            for object in objects_in(&document) {
                if object["kind"] == csv::KIND {
                    bundles.push(Self::from_csv(object)?);
                } else if object["schema"] == "olm.bundle" {
                    bundles.push(Self::from_catalog_entry(object, limits)?);
                } else if !object.is_object() {
                    let finding = Finding::error(
                        "invalid-manifest",
                        "a document is not a map",
                        "give a ClusterServiceVersion, or the output of `opm render`",
                    );
                    return Err(finding.into());
                }
            }
            Ok(())
        })?;
        Ok(bundles)
    }

    fn from_csv(object: &Value) -> Result<Self, Findings> {
        let name = bundle_name(&object["metadata"]["name"])?;
        let spec = CsvSpec::decode(&object["spec"]).map_err(|finding| finding.in_layer(name))?;
        // `opm render` would turn both of these into properties of the catalog entry.
        let dependency = spec
            .field_with_required_apis()
            .or_else(|| dependency_among(&csv::annotated_properties(object)));
        Ok(Self::new(name, Some(&spec), dependency))
    }

    fn from_catalog_entry(entry: &Value, limits: &Limits) -> Result<Self, Findings> {
        let name = bundle_name(&entry["name"])?;
        let properties = entry["properties"]
            .as_array()
            .map_or(&[][..], Vec::as_slice);
        let spec = CsvSpec::find_in(properties, limits)
            .map_err(|findings| findings.map(|finding| finding.in_layer(name)))?;
        Ok(Self::new(name, spec.as_ref(), dependency_among(properties)))
    }

    fn new(name: &str, spec: Option<&CsvSpec>, dependency: Option<&'static str>) -> Self {
        Self {
            name: name.to_owned(),
            modes: spec.map(CsvSpec::supported_modes),
            has_conversion_webhook: spec.is_some_and(CsvSpec::has_conversion_webhook),
            owns_api_services: spec.is_some_and(CsvSpec::owns_api_services),
            fault_of_a_webhook: spec.and_then(CsvSpec::fault_of_a_webhook),
            dependency,
        }
    }

    /// Its modes, if nothing else in the bundle keeps OLM v1 from installing it.
    ///
    /// # Errors
    ///
    /// Gives `unsupported-bundle` if the bundle has a dependency or a forbidden webhook, or owns an API service. Gives
    /// `unsupported-install-modes` if its modes are unknown, or if it has a conversion webhook and supports anything
    /// but `AllNamespaces` alone.
    pub fn installable_modes(&self) -> Result<&InstallModes, Finding> {
        self.check_installable()
            .map_err(|finding| finding.in_layer(&self.name))
    }

    fn check_installable(&self) -> Result<&InstallModes, Finding> {
        if let Some(declared_in) = self.dependency {
            return Err(Finding::error(
                "unsupported-bundle",
                format!(
                    "the bundle declares a dependency in {declared_in}, and OLM v1 refuses bundles with dependencies"
                ),
                "publish the bundle without it, and install what it needs separately",
            ));
        }
        if self.owns_api_services {
            return Err(Finding::error(
                "unsupported-bundle",
                "the bundle owns an API service, which OLM v1 does not support",
                "publish the bundle without spec.apiservicedefinitions.owned, or install it without OLM v1",
            ));
        }
        let Some(modes) = &self.modes else {
            return Err(Finding::error(
                "unsupported-install-modes",
                "the catalog does not list the bundle's install modes",
                "run `opm render` on the bundle's image, or give its ClusterServiceVersion",
            ));
        };
        if self.has_conversion_webhook && modes.0 != [InstallMode::AllNamespaces].into() {
            return Err(Finding::error(
                "unsupported-install-modes",
                "the bundle has a conversion webhook, so OLM v1 requires AllNamespaces as its only install mode",
                "mark AllNamespaces alone as supported in spec.installModes",
            ));
        }
        match &self.fault_of_a_webhook {
            Some(fault) => Err(fault.clone()),
            None => Ok(modes),
        }
    }
}

/// The items of an array or of a Kubernetes list, or else the document itself.
fn objects_in(document: &Value) -> &[Value] {
    let is_list = document["kind"]
        .as_str()
        .is_some_and(|kind| kind.ends_with("List"));
    if is_list && let Some(items) = document["items"].as_array() {
        return items;
    }
    match document {
        Value::Array(items) => items,
        object => std::slice::from_ref(object),
    }
}

fn bundle_name(name: &Value) -> Result<&str, Finding> {
    name.as_str().ok_or_else(|| {
        Finding::error(
            "invalid-manifest",
            "a bundle has no name",
            "set metadata.name in a ClusterServiceVersion, or name in a catalog entry",
        )
    })
}

fn dependency_among(properties: &[Value]) -> Option<&'static str> {
    DEPENDENCY_PROPERTIES
        .into_iter()
        .find(|kind| properties.iter().any(|property| property["type"] == *kind))
}

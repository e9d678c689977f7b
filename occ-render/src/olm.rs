//! Reading OLM bundles' install modes from a ClusterServiceVersion, or from what `opm render` prints.
//!
//! ```
//! use occ_render::{occ_core::scope::{Need, Scope}, olm::Bundle};
//!
//! let csv = "{kind: ClusterServiceVersion, metadata: {name: shop.v1}, spec: {installModes: [{type: OwnNamespace, supported: true}]}}";
//! let bundle = Bundle::read_all(csv.as_bytes())?.remove(0);
//!
//! assert_eq!(bundle.installable_modes()?.requirement()?.need, Need::Required);
//! assert!(bundle.installable_modes()?.scope(&"shop".parse()?, None).is_err());
//! # Ok::<(), occ_render::occ_core::Findings>(())
//! ```

mod stream;

use std::io::BufRead;

use base64::{Engine, engine::general_purpose::STANDARD};
use occ_core::{
    Finding, Findings, Limits,
    format::{decode, utf8},
    scope::{InstallMode, InstallModes},
};
use serde::Deserialize;
use serde_json::Value;

const CSV: &str = "ClusterServiceVersion";

/// One version of an operator.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bundle {
    name: String,
    modes: Option<InstallModes>,
    converts: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CsvSpec {
    install_modes: Option<Vec<ModeEntry>>,
    #[serde(rename = "webhookdefinitions")]
    webhooks: Option<Vec<Value>>,
}

#[derive(Deserialize)]
struct ModeEntry {
    #[serde(rename = "type")]
    mode: Value,
    #[serde(default)]
    supported: bool,
}

impl Bundle {
    /// Every CSV and bundle in a stream of JSON or YAML documents, which are read one at a time.
    pub fn read_all(stream: impl BufRead) -> Result<Vec<Self>, Findings> {
        Self::read_within(stream, &Limits::default())
    }

    /// Like [`read_all`](Self::read_all), within other limits.
    pub fn read_within(stream: impl BufRead, limits: &Limits) -> Result<Vec<Self>, Findings> {
        let mut bundles = Vec::new();
        stream::for_each_document(stream, limits, |document| {
            let items = document["items"].as_array().filter(|_| {
                document["kind"]
                    .as_str()
                    .is_some_and(|kind| kind.ends_with("List"))
            });
            for document in items
                .or(document.as_array())
                .map_or(std::slice::from_ref(&document), Vec::as_slice)
            {
                bundles.extend(Self::of(document, limits)?);
            }
            Ok(())
        })?;
        Ok(bundles)
    }

    fn of(document: &Value, limits: &Limits) -> Result<Option<Self>, Findings> {
        let (name, spec) = match document {
            _ if document["kind"] == CSV => (
                &document["metadata"]["name"],
                Ok(Some(document["spec"].clone())),
            ),
            _ if document["schema"] == "olm.bundle" => {
                (&document["name"], csv_spec(&document["properties"], limits))
            }
            _ if document.is_object() => return Ok(None),
            _ => {
                return Err(Finding::error(
                    "invalid-manifest",
                    "a document is not a map",
                    "give a CSV, or the output of `opm render`",
                )
                .into());
            }
        };
        let name = name.as_str().ok_or_else(|| {
            Finding::error("invalid-manifest", "a bundle has no name", "give it one")
        })?;
        let spec = spec.and_then(|spec| Ok(spec.as_ref().map(decode::<CsvSpec>).transpose()?));
        let spec = spec.map_err(|findings| findings.map(|finding| finding.in_layer(name)))?;
        let converts = spec
            .iter()
            .flat_map(|spec| spec.webhooks.iter().flatten())
            .any(|webhook| webhook["type"] == "ConversionWebhook");
        let supported = |spec: CsvSpec| {
            spec.install_modes
                .into_iter()
                .flatten()
                .filter(|entry| entry.supported)
                .filter_map(|entry| decode(&entry.mode).ok())
                .collect()
        };
        Ok(Some(Self {
            name: name.to_owned(),
            modes: spec.map(supported),
            converts,
        }))
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The modes that it supports. `None` if its catalog entry does not say, which differs from none.
    pub fn modes(&self) -> Option<&InstallModes> {
        self.modes.as_ref()
    }

    /// Its modes, unless they are unknown or OLM refuses the bundle for them.
    pub fn installable_modes(&self) -> Result<&InstallModes, Finding> {
        let refuse = |message, remedy| {
            Err(Finding::error("unsupported-install-modes", message, remedy).in_layer(&self.name))
        };
        match &self.modes {
            None => refuse(
                "its install modes are unknown",
                "run `opm render` on the bundle's image, or give its CSV",
            ),
            Some(modes) if self.converts && !modes.iter().eq([InstallMode::AllNamespaces]) => {
                refuse(
                    "it has a conversion webhook",
                    "let it support AllNamespaces alone",
                )
            }
            Some(modes) => Ok(modes),
        }
    }
}

/// A whole CSV says more than its metadata, so it comes first.
fn csv_spec(properties: &Value, limits: &Limits) -> Result<Option<Value>, Findings> {
    let of_type = |kind: &'static str| {
        properties
            .as_array()
            .into_iter()
            .flatten()
            .filter(move |property| property["type"] == kind)
    };
    for data in
        of_type("olm.bundle.object").filter_map(|property| property["value"]["data"].as_str())
    {
        let not_base64 = |_| {
            Finding::error(
                "invalid-field",
                "an olm.bundle.object is not base64",
                "render the catalog again",
            )
        };
        let bytes = STANDARD
            .decode(data.replace(['\n', '\r'], ""))
            .map_err(not_base64)?;
        if !utf8(&bytes)?.contains(CSV) {
            continue;
        }
        let mut spec = None;
        stream::for_each_document(&bytes[..], limits, |manifest| {
            spec = spec
                .take()
                .or((manifest["kind"] == CSV).then(|| manifest["spec"].clone()));
            Ok(())
        })?;
        if spec.is_some() {
            return Ok(spec);
        }
    }
    Ok(of_type("olm.csv.metadata")
        .next()
        .map(|property| property["value"].clone()))
}

//! Reading a spec and its inputs from YAML, without a cluster.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use occ_core::{
    Finding, Findings,
    files::Inputs,
    format::{FormatExt, decode},
    management::ManagementPolicy,
    model::NamespaceName,
};
use occ_render::YamlDocuments;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    config::ServiceConfig,
    renderer::Renderer,
    service::Service,
    services::{
        CinderSpec, Deployable, GlanceSpec, KeystoneSpec, NeutronSpec, NovaSpec, PlacementSpec,
    },
};

/// YAML documents as one would apply them: one service object, and the Secrets and ConfigMaps that it uses.
/// With it, a spec can be rendered without a cluster.
///
/// ```
/// use occ::openstack::{Manifest, Renderer};
///
/// let manifest = Manifest::parse("
/// kind: Keystone
/// metadata: {name: identity}
/// spec:
///   image: {repository: keystone, tag: 28.0.0}
///   database: {host: mariadb, name: keystone, secretRef: {name: db}}
/// ---
/// kind: Secret
/// metadata: {name: db}
/// stringData: {username: keystone, password: s3cr3t}
/// ")?;
/// let config = manifest.render(&Renderer::new())?;
/// assert!(config.rendered().files().public()["keystone.conf"].contains("provider = fernet"));
/// # Ok::<(), occ::Findings>(())
/// ```
pub struct Manifest {
    service: Box<dyn Deployable>,
    namespace: NamespaceName,
    inputs: Inputs,
}

impl Manifest {
    /// Reads the documents. Objects of other kinds, or in other namespaces, are left out.
    ///
    /// # Errors
    ///
    /// Fails if the text is not YAML, if an object has no kind or name, or if there is not exactly one service object.
    /// Otherwise it gives a finding for a malformed spec, and for each Secret or ConfigMap that is malformed or
    /// given twice.
    pub fn parse(text: &str) -> Result<Self, Findings> {
        let documents = YamlDocuments.parse(text)?;
        let objects = objects_in(documents.as_array().map_or(&[], Vec::as_slice))?;
        let (object, decode_spec) = only_service(&objects)?;
        let namespace = match &object.metadata.namespace {
            Some(namespace) => namespace.clone(),
            None => NamespaceName::new("default")?,
        };

        let mut findings = Findings::new();
        let inputs = inputs_in(&objects, &namespace, &mut findings);
        match findings.keep(decode_spec(object.content)) {
            Some(service) if findings.is_empty() => Ok(Self {
                service,
                namespace,
                inputs,
            }),
            _ => Err(findings),
        }
    }

    /// The service's spec.
    pub fn service(&self) -> &dyn Service {
        &*self.service
    }

    /// The management policy in the service's spec.
    pub fn management_policy(&self) -> ManagementPolicy {
        self.service.management_policy()
    }

    /// The service's namespace.
    pub fn namespace(&self) -> &NamespaceName {
        &self.namespace
    }

    /// The Secrets and ConfigMaps.
    pub fn inputs(&self) -> &Inputs {
        &self.inputs
    }

    /// Renders the spec.
    ///
    /// # Errors
    ///
    /// Fails as [`Renderer::render`] does.
    pub fn render(&self, renderer: &Renderer) -> Result<ServiceConfig, Findings> {
        renderer.render(self.service(), &self.namespace, &self.inputs)
    }
}

impl fmt::Debug for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Manifest")
            .field("service", &self.service.name())
            .field("namespace", &self.namespace)
            .finish_non_exhaustive()
    }
}

/// One Kubernetes object of the manifest.
struct Object<'a> {
    kind: String,
    metadata: Metadata,
    content: &'a Value,
}

#[derive(Deserialize)]
struct Header {
    kind: String,
    metadata: Metadata,
}

#[derive(Deserialize)]
struct Metadata {
    name: String,
    namespace: Option<NamespaceName>,
    labels: Option<BTreeMap<String, String>>,
}

/// Each document, or each item of a document that is a `List`.
fn objects_in(documents: &[Value]) -> Result<Vec<Object<'_>>, Finding> {
    let mut objects = Vec::new();
    for document in documents {
        let contents = match &document["items"] {
            Value::Array(items) if document["kind"] == "List" => items.as_slice(),
            _ => std::slice::from_ref(document),
        };
        for content in contents {
            let number = objects.len() + 1;
            let Header { kind, metadata } =
                decode(content).map_err(|finding| finding.in_layer(format!("object {number}")))?;
            objects.push(Object {
                kind,
                metadata,
                content,
            });
        }
    }
    Ok(objects)
}

type SpecDecoder = fn(&Value) -> Result<Box<dyn Deployable>, Finding>;

const SERVICE_KINDS: [(&str, SpecDecoder); 6] = [
    ("Keystone", spec_of::<KeystoneSpec>),
    ("Nova", spec_of::<NovaSpec>),
    ("Neutron", spec_of::<NeutronSpec>),
    ("Glance", spec_of::<GlanceSpec>),
    ("Cinder", spec_of::<CinderSpec>),
    ("Placement", spec_of::<PlacementSpec>),
];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[expect(
    dead_code,
    reason = "the other fields are listed so that a misplaced one is refused"
)]
struct ServiceObject<Spec> {
    api_version: Option<Value>,
    kind: Value,
    metadata: Option<Value>,
    spec: Spec,
    status: Option<Value>,
}

fn spec_of<Spec: Deployable + DeserializeOwned + 'static>(
    object: &Value,
) -> Result<Box<dyn Deployable>, Finding> {
    let object: ServiceObject<Spec> = decode(object)?;
    Ok(Box::new(object.spec))
}

/// The one service object, and the function that decodes its kind of spec.
fn only_service<'a>(objects: &'a [Object<'a>]) -> Result<(&'a Object<'a>, SpecDecoder), Finding> {
    let mut services = Vec::new();
    for object in objects {
        for (kind, decoder) in SERVICE_KINDS {
            if object.kind == kind {
                services.push((object, decoder));
            }
        }
    }
    if let [service] = services[..] {
        return Ok(service);
    }
    let kinds = SERVICE_KINDS.map(|(kind, _)| kind).join(", ");
    Err(Finding::error(
        "invalid-manifest",
        format!("the manifest holds {} service objects", services.len()),
        format!("give exactly one object whose kind is one of {kinds}"),
    ))
}

/// The Secrets and ConfigMaps that are in this namespace, or name none.
fn inputs_in(objects: &[Object<'_>], namespace: &NamespaceName, findings: &mut Findings) -> Inputs {
    let mut inputs = Inputs::new();
    let mut seen = BTreeSet::new();
    for object in objects {
        let Object { kind, metadata, .. } = object;
        let is_input = kind == "Secret" || kind == "ConfigMap";
        let is_elsewhere = metadata
            .namespace
            .as_ref()
            .is_some_and(|own| own != namespace);
        if !is_input || is_elsewhere {
            continue;
        }

        let layer = format!("{kind} {}", metadata.name);
        let is_first = seen.insert(layer.clone());
        if !is_first {
            let finding =
                Finding::error("invalid-manifest", "the object is given twice", "keep one");
            findings.push(finding.in_layer(layer));
            continue;
        }
        match entries_of(object) {
            Ok(entries) => inputs = with_object(inputs, object, entries),
            Err(finding) => findings.push(finding.in_layer(layer)),
        }
    }
    inputs
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Data {
    data: Option<BTreeMap<String, String>>,
    string_data: Option<BTreeMap<String, String>>,
    binary_data: Option<BTreeMap<String, String>>,
}

/// The keys and values of a Secret or ConfigMap. A plain value beats one in base64 with the same key.
fn entries_of(object: &Object<'_>) -> Result<BTreeMap<String, Vec<u8>>, Finding> {
    let fields: Data = decode(object.content)?;
    let (encoded, plain) = if object.kind == "Secret" {
        (fields.data, fields.string_data)
    } else {
        (fields.binary_data, fields.data)
    };

    let mut entries = BTreeMap::new();
    for (key, text) in encoded.unwrap_or_default() {
        let Ok(bytes) = STANDARD.decode(text.replace(['\n', '\r'], "")) else {
            let remedy = "encode it, for example with `base64 -w0`";
            return Err(
                Finding::error("invalid-field", "the value is not base64", remedy).at(&key),
            );
        };
        entries.insert(key, bytes);
    }
    for (key, text) in plain.unwrap_or_default() {
        entries.insert(key, text.into_bytes());
    }
    Ok(entries)
}

fn with_object(
    mut inputs: Inputs,
    object: &Object<'_>,
    entries: BTreeMap<String, Vec<u8>>,
) -> Inputs {
    let name = &object.metadata.name;
    if object.kind == "Secret" {
        return inputs.with_secret(name, entries);
    }
    inputs.config_maps.insert(name.to_string(), entries);
    if let Some(labels) = &object.metadata.labels {
        inputs.labels.insert(name.to_string(), labels.clone());
    }
    inputs
}

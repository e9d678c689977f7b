use occ_core::{
    Finding, Findings, Limits,
    format::Json,
    model::{
        ConfigurationId, ConsumerId, Digest, FileName, Kind, ObjectName, OperatorName, TenantId,
    },
};

use super::{Configuration, Key, openclaw};
use crate::Marks;

const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

/// How Configurations are named, marked and checked. Stored objects depend on it, so it must not change.
///
/// ```
/// use occ_driver::configuration::Layout;
///
/// let layout = Layout::new("example.com", "shop", "shop.json", ["storefront"])?;
/// assert!(layout.object_name(&"cfg_main".parse()?)?.as_str().starts_with("cfg-main-"));
/// # Ok::<(), occ_driver::occ_core::Finding>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Layout {
    domain: ObjectName,
    manager: OperatorName,
    file: FileName,
    pub(super) kinds: Vec<Kind>,
    prefix: OperatorName,
    pub(super) mount: MountPlace,
    pub(super) limits: Limits,
    pub(super) is_openclaw: bool,
}

/// Where a pod mounts a revision's snapshot.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MountPlace {
    /// The volume's name.
    pub volume: String,
    /// The folder.
    pub folder: String,
    /// The variable that holds the file's path.
    pub path_variable: Option<String>,
}

impl Layout {
    /// A layout with its labels under `domain`, marked as managed by `manager`, with the document under the data
    /// key `file`. Ids start with `cfg_`, and snapshots are mounted at `/etc/MANAGER`.
    pub fn new(
        domain: &str,
        manager: &str,
        file: &str,
        kinds: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Self, Finding> {
        Ok(Self {
            domain: domain.parse()?,
            manager: manager.parse()?,
            file: file.parse()?,
            kinds: kinds.into_iter().map(Kind::new).collect::<Result<_, _>>()?,
            prefix: "cfg".parse()?,
            mount: MountPlace {
                volume: "configuration".into(),
                folder: format!("/etc/{manager}"),
                path_variable: None,
            },
            limits: Limits::default(),
            is_openclaw: false,
        })
    }

    /// Starts ids with `PREFIX_` and objects' names with `PREFIX-`.
    pub fn prefix(self, prefix: &str) -> Result<Self, Finding> {
        Ok(Self {
            prefix: prefix.parse()?,
            ..self
        })
    }

    /// Mounts snapshots at another folder, and may put the file's path in a variable.
    pub fn mounted_at(self, folder: impl Into<String>, path_variable: Option<&str>) -> Self {
        Self {
            mount: MountPlace {
                folder: folder.into(),
                path_variable: path_variable.map(str::to_owned),
                ..self.mount
            },
            ..self
        }
    }

    /// Changes the limits on a document.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// The document's file, and data key.
    pub fn file(&self) -> &FileName {
        &self.file
    }

    /// The kinds that it allows.
    pub fn kinds(&self) -> &[Kind] {
        &self.kinds
    }

    /// Where snapshots are mounted.
    pub fn mount(&self) -> &MountPlace {
        &self.mount
    }

    /// A label or annotation in the layout's domain.
    #[doc(hidden)]
    pub fn qualified(&self, name: &str) -> String {
        format!("{}/{name}", self.domain)
    }

    /// The label that everything of this layout has.
    #[doc(hidden)]
    pub fn managed(&self) -> Marks {
        Marks::new().label(MANAGED_BY, self.manager.as_str())
    }

    /// A key with a random id.
    pub fn new_key(&self, tenant: TenantId) -> Result<Key, Finding> {
        Ok(Key::new(
            tenant,
            format!("{}_{}", self.prefix, uuid::Uuid::new_v4()).parse()?,
        ))
    }

    /// The name of a Configuration's object: the prefix, a slug of the id, and a digest of it.
    pub fn object_name(&self, id: &ConfigurationId) -> Result<ObjectName, Finding> {
        let unprefixed = || {
            Finding::error(
                "invalid-name",
                "the id lacks its prefix",
                format!("start it with `{}_`", self.prefix),
            )
        };
        let rest = id
            .as_str()
            .strip_prefix(&format!("{}_", self.prefix))
            .ok_or_else(unprefixed)?;
        ObjectName::new(format!(
            "{}-{}-{}",
            self.prefix,
            slug(rest),
            Digest::of_bytes(id.as_str()).short(12)
        ))
    }

    pub(super) fn tenant_marks(&self, tenant: &TenantId) -> Marks {
        self.managed()
            .label(self.qualified("namespace"), tenant.as_str())
            .annotation(self.qualified("namespace-id"), tenant.as_str())
    }

    /// What shows that an object is this tenant's Configuration.
    pub(super) fn marks(&self, key: &Key) -> Marks {
        let id = key.id.as_str();
        self.tenant_marks(&key.tenant)
            .label(self.qualified("configuration"), id)
            .annotation(self.qualified("configuration-id"), id)
    }

    /// Checks everything that does not depend on what is stored, and gives the document's text.
    pub fn validate(&self, configuration: &Configuration) -> Result<String, Findings> {
        let (Configuration { metadata, values }, mut findings) = (configuration, Findings::new());
        findings.keep(self.object_name(&metadata.key.id));
        findings.keep(
            ConsumerId::new(metadata.key.id.as_str()).map_err(|invalid| {
                Finding::error(
                    "invalid-name",
                    "the id does not fit in a label",
                    invalid.remedy(),
                )
            }),
        );
        if !self.kinds.contains(&metadata.kind) {
            let kinds: Vec<_> = self.kinds.iter().map(Kind::as_str).collect();
            let message = format!("there is no kind `{}`", metadata.kind);
            findings.push(Finding::error(
                "invalid-field",
                message,
                format!("use one of {}", kinds.join(", ")),
            ));
        }
        let text = findings
            .keep(self.limits.check_nesting(values))
            .map(|()| Json::compact(values))
            .unwrap_or_default();
        findings.keep(self.limits.check_stored(text.len()));
        findings.extend(self.check_values(values));
        findings.into_warnings().map(|_| text)
    }

    pub(super) fn check_values(&self, values: &serde_json::Value) -> Findings {
        match values.is_object() {
            false => Finding::error(
                "invalid-field",
                "the values are not a map",
                "give keys with values",
            )
            .into(),
            true if self.is_openclaw => openclaw::check_credentials(values),
            true => Findings::new(),
        }
    }
}

/// Lower case, with one hyphen for each run of other characters than letters, digits and hyphens.
pub(super) fn slug(text: &str) -> String {
    let lower = text.to_lowercase();
    let parts: Vec<_> = lower
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '-')
        .filter(|part| !part.is_empty())
        .collect();
    let joined = parts.join("-");
    let trimmed = joined.trim_start_matches('-');
    Some(trimmed[..trimmed.len().min(46)].trim_end_matches('-'))
        .filter(|slug| !slug.is_empty())
        .unwrap_or("config")
        .to_owned()
}

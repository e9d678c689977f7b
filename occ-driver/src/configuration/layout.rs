//! How one product's Configurations are named, marked and checked.

use std::{fmt, panic::RefUnwindSafe, sync::Arc};

use occ_core::{
    Finding, Findings, Limits,
    format::Json,
    model::{
        ConfigurationId, ConsumerId, Digest, FileName, Kind, ObjectName, OperatorName, TenantId,
    },
};
use serde_json::Value;

use super::{
    model::{Configuration, Key},
    revision::{AdmittedRevision, SnapshotIdentity},
    slug::slug,
};
use crate::Marks;

const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
const NAME_DIGITS: usize = 12;

// The hooks are `RefUnwindSafe` so that `Layout` is, which callers may rely on.
type ValuesCheck = dyn Fn(&Value) -> Findings + Send + Sync + RefUnwindSafe;
type SnapshotNaming = dyn Fn(&Layout, &AdmittedRevision) -> Result<SnapshotIdentity, Finding>
    + Send
    + Sync
    + RefUnwindSafe;

/// How a product's Configurations are named, marked and checked. Stored objects depend on it, so keep it the same
/// from release to release.
///
/// ```
/// use occ::storage::Layout;
///
/// let layout = Layout::new("example.com", "shop", "shop.json", ["storefront"])?;
/// assert!(layout.object_name(&"cfg_main".parse()?)?.as_str().starts_with("cfg-main-"));
/// # Ok::<(), occ::Finding>(())
/// ```
///
/// A product adds its own rules with [`check_values_with`](Self::check_values_with) and
/// [`identify_snapshots_with`](Self::identify_snapshots_with).
#[derive(Clone)]
#[must_use]
#[non_exhaustive]
pub struct Layout {
    domain: ObjectName,
    /// The managed-by label, which every object of this layout has.
    pub managed: Marks,
    /// The name of the document's file, which is also its key in the stored object.
    pub file: FileName,
    pub(crate) kinds: Vec<Kind>,
    prefix: OperatorName,
    /// The name of the volume in which a pod has a revision's snapshot.
    pub volume: String,
    /// Where a container mounts that volume.
    pub folder: String,
    /// The environment variable that holds the file's path.
    pub path_variable: Option<String>,
    pub(super) limits: Limits,
    values_checks: Vec<Arc<ValuesCheck>>,
    /// Without it, snapshots are named by their content.
    snapshot_naming: Option<Arc<SnapshotNaming>>,
}

impl Layout {
    /// A layout with its labels under `domain`, marked as managed by `manager`, with the document under the data
    /// key `file`. Ids start with `cfg_`, and snapshots are mounted at `/etc/MANAGER`.
    ///
    /// # Errors
    ///
    /// Fails if the domain, the manager, the file or a kind is not a valid name of its sort.
    pub fn new(
        domain: &str,
        manager: &str,
        file: &str,
        kinds: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Self, Finding> {
        Ok(Self {
            domain: domain.parse()?,
            managed: Marks::default().label(MANAGED_BY, OperatorName::new(manager)?),
            file: file.parse()?,
            kinds: kinds.into_iter().map(Kind::new).collect::<Result<_, _>>()?,
            prefix: "cfg".parse()?,

            volume: "configuration".into(),
            folder: format!("/etc/{manager}"),
            path_variable: None,
            limits: Limits::default(),
            values_checks: Vec::new(),
            snapshot_naming: None,
        })
    }

    /// Starts ids with `PREFIX_` and objects' names with `PREFIX-`.
    ///
    /// # Errors
    ///
    /// Fails if the prefix cannot start the name of a Kubernetes object.
    pub fn prefix(mut self, prefix: &str) -> Result<Self, Finding> {
        self.prefix = prefix.parse()?;
        Ok(self)
    }

    /// Mounts snapshots at another folder, and may put the file's path in an environment variable.
    pub fn mounted_at(mut self, folder: impl Into<String>, path_variable: Option<&str>) -> Self {
        self.folder = folder.into();
        self.path_variable = path_variable.map(str::to_owned);
        self
    }

    /// Names the pod's volume, which is `configuration` by default.
    pub fn volume_name(mut self, name: impl Into<String>) -> Self {
        self.volume = name.into();
        self
    }

    /// Changes the limits on a document.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Adds a rule that every document must meet. The document that `check` sees is a map, and its findings must
    /// quote no value.
    ///
    /// The rule applies to reads too: an error among the findings refuses a write, and makes a stored document
    /// [corrupt](crate::ErrorKind::Corrupt). For a rule on new writes alone, use
    /// [`Configurations::validate_with`](super::Configurations::validate_with).
    ///
    /// ```
    /// use occ::storage::Layout;
    /// use occ::{Finding, Findings};
    /// use serde_json::Value;
    ///
    /// fn no_password(values: &Value) -> Findings {
    ///     if values.get("password").is_none() {
    ///         return Findings::new();
    ///     }
    ///     Finding::error("inline-credential", "a password cannot be stored here", "remove it").into()
    /// }
    ///
    /// let layout = Layout::new("example.com", "shop", "shop.json", ["storefront"])?.check_values_with(no_password);
    /// # Ok::<(), Finding>(())
    /// ```
    pub fn check_values_with(
        mut self,
        check: impl Fn(&Value) -> Findings + Send + Sync + RefUnwindSafe + 'static,
    ) -> Self {
        self.values_checks.push(Arc::new(check));
        self
    }

    /// Has `identify` name and mark each revision's snapshot, for a product whose names are already fixed.
    ///
    /// By default a snapshot is named by its content, and can be pruned. One that is named here is never pruned. Its
    /// name must differ from revision to revision, and other installation values need a new revision.
    ///
    /// ```
    /// use occ::storage::{AdmittedRevision, Layout, SnapshotIdentity};
    /// use occ::{Finding, model::Digest};
    ///
    /// fn by_revision(layout: &Layout, revision: &AdmittedRevision) -> Result<SnapshotIdentity, Finding> {
    ///     let name = format!("shop-{}", Digest::of_bytes(revision.id.as_str()).short(12));
    ///     let marks = layout.tenant_marks(&revision.configuration.metadata.key.tenant);
    ///     Ok(SnapshotIdentity { series: "shop".parse()?, name: name.parse()?, marks })
    /// }
    ///
    /// let layout = Layout::new("example.com", "shop", "shop.json", ["storefront"])?.identify_snapshots_with(by_revision);
    /// # Ok::<(), Finding>(())
    /// ```
    pub fn identify_snapshots_with(
        mut self,
        identify: impl Fn(&Layout, &AdmittedRevision) -> Result<SnapshotIdentity, Finding>
        + Send
        + Sync
        + RefUnwindSafe
        + 'static,
    ) -> Self {
        self.snapshot_naming = Some(Arc::new(identify));
        self
    }

    /// The key of a label or annotation in the layout's domain: `DOMAIN/NAME`.
    pub fn qualified(&self, name: &str) -> String {
        format!("{}/{name}", self.domain)
    }

    /// The marks that show that an object is this tenant's.
    pub fn tenant_marks(&self, tenant: &TenantId) -> Marks {
        self.managed
            .clone()
            .label(self.qualified("namespace"), tenant.as_str())
            .annotation(self.qualified("namespace-id"), tenant.as_str())
    }

    /// The marks that show that an object is this very Configuration.
    pub(super) fn configuration_marks(&self, key: &Key) -> Marks {
        self.tenant_marks(&key.tenant)
            .label(self.qualified("configuration"), key.id.as_str())
            .annotation(self.qualified("configuration-id"), key.id.as_str())
    }

    /// A key with a random id.
    ///
    /// # Errors
    ///
    /// Fails if the layout's prefix makes the id too long.
    pub fn new_key(&self, tenant: TenantId) -> Result<Key, Finding> {
        let id = format!("{}_{}", self.prefix, uuid::Uuid::new_v4());
        Ok(Key {
            tenant,
            id: id.parse()?,
        })
    }

    /// The name of a Configuration's object: the prefix, a readable form of the id, and a digest of the id.
    ///
    /// # Errors
    ///
    /// Fails if the id does not start with the layout's prefix and `_`.
    pub fn object_name(&self, id: &ConfigurationId) -> Result<ObjectName, Finding> {
        let prefix = &self.prefix;
        let Some(unprefixed) = id.as_str().strip_prefix(&format!("{prefix}_")) else {
            return Err(Finding::error(
                "invalid-name",
                format!("the Configuration's id `{id}` lacks its prefix"),
                format!("start it with `{prefix}_`"),
            ));
        };
        let digest = Digest::of_bytes(id.as_str()).short(NAME_DIGITS);
        ObjectName::new(format!("{prefix}-{}-{digest}", slug(unprefixed)))
    }

    /// Checks everything that does not depend on what is stored, and gives the document's text.
    ///
    /// # Errors
    ///
    /// Gives every problem at once: an id that lacks the prefix or does not fit in a label, a kind that is not
    /// allowed, and values that are no map, pass a limit, or break one of the product's rules.
    pub(crate) fn validate(&self, configuration: &Configuration) -> Result<String, Findings> {
        let Configuration { metadata, values } = configuration;
        let mut findings = Findings::new();
        findings.keep(self.object_name(&metadata.key.id));
        findings.keep(check_fits_in_label(&metadata.key.id));
        findings.keep(self.check_kind(&metadata.kind));

        // Writing a document that nests too deeply could overflow the stack.
        let mut text = String::new();
        if findings.keep(self.limits.check_nesting(values)).is_some() {
            text = Json::compact(values);
        }
        findings.keep(self.limits.check_stored(text.len()));
        findings.extend(self.check_values(values));
        findings.into_warnings()?;
        Ok(text)
    }

    fn check_kind(&self, kind: &Kind) -> Result<(), Finding> {
        if self.kinds.contains(kind) {
            return Ok(());
        }
        let allowed: Vec<&str> = self.kinds.iter().map(Kind::as_str).collect();
        Err(Finding::error(
            "invalid-field",
            format!("a Configuration cannot have the kind `{kind}`"),
            format!("use one of {}", allowed.join(", ")),
        ))
    }

    pub(super) fn check_values(&self, values: &Value) -> Findings {
        if !values.is_object() {
            let message = "the Configuration's values are not a map";
            return Finding::error("invalid-field", message, "give a JSON object").into();
        }
        let mut findings = Findings::new();
        for check in &self.values_checks {
            findings.extend(check(values));
        }
        findings
    }

    pub(super) fn names_snapshots_by_content(&self) -> bool {
        self.snapshot_naming.is_none()
    }

    /// What the product calls this revision's snapshot, or `None` if it is named by its content.
    pub(super) fn snapshot_identity(
        &self,
        revision: &AdmittedRevision,
    ) -> Result<Option<SnapshotIdentity>, Finding> {
        match &self.snapshot_naming {
            Some(identify) => identify(self, revision).map(Some),
            None => Ok(None),
        }
    }
}

fn check_fits_in_label(id: &ConfigurationId) -> Result<(), Finding> {
    // A consumer's id has exactly the rules of a label's value.
    match ConsumerId::new(id.as_str()) {
        Ok(_) => Ok(()),
        Err(invalid) => Err(Finding::error(
            "invalid-name",
            format!("the Configuration's id `{id}` does not fit in a Kubernetes label"),
            invalid.remedy(),
        )),
    }
}

impl fmt::Debug for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Layout")
            .field("domain", &self.domain)
            .field("managed", &self.managed)
            .field("file", &self.file)
            .field("kinds", &self.kinds)
            .field("prefix", &self.prefix)
            .field("volume", &self.volume)
            .field("folder", &self.folder)
            .field("path_variable", &self.path_variable)
            .field("limits", &self.limits)
            .finish_non_exhaustive()
    }
}

//! What the webhook knows about one kind.

use std::{collections::BTreeMap, fmt, sync::Arc};

use kube::Resource;
use occ_core::{
    Findings,
    files::{Inputs, References, Rendered},
    management::{ManagementPolicy, RolloutPolicy},
    model::NamespaceName,
};

/// The files of each target, by the target's name.
pub(super) type Targets = BTreeMap<String, Result<Rendered, Findings>>;

type FromObject<K, T> = Arc<dyn Fn(&K) -> T + Send + Sync>;
type Render<K> = Arc<dyn Fn(&K, &Inputs) -> Targets + Send + Sync>;

/// How an object of the kind `K` becomes files. Give it the functions that your reconcile function calls.
///
/// ```
/// use occ::admission::Validator;
/// use occ::{Findings, files::*, format::Json, management::ManagementPolicy};
/// # use k8s_openapi::api::core::v1::Service as App;
///
/// fn files(app: &App, inputs: &Inputs) -> Result<Rendered, Findings> {
///     Files::new()
///         .file(File::new("app.json", Json).layer("spec", &app.spec))
///         .secret("token", inputs.secret(&SecretKeyRef::new("app", "token")))
///         .render()
/// }
///
/// let validator = Validator::new("config", files)
///     .references(|_app| References::new().secret("app"))
///     .policy(|_app| ManagementPolicy::Enforce);
/// ```
///
/// The function is also called with made-up values in place of the Secrets' own, and an answer holds only what that
/// call gives. So take secrets only from the [`Inputs`]. For one that the pass generates, use any constant.
#[must_use]
pub struct Validator<K> {
    pub(super) render: Render<K>,
    pub(super) references: FromObject<K, References>,
    pub(super) policy: FromObject<K, ManagementPolicy>,
    pub(super) rollout: FromObject<K, RolloutPolicy>,
    pub(super) namespace: Option<FromObject<K, NamespaceName>>,
}

impl<K: Resource<DynamicType = ()>> Validator<K> {
    /// For a kind with one target. `target` is the name that you give to [`Pass::sync`](crate::Pass::sync).
    pub fn new(
        target: impl Into<String>,
        render: impl Fn(&K, &Inputs) -> Result<Rendered, Findings> + Send + Sync + 'static,
    ) -> Self {
        let target = target.into();
        Self::for_targets(move |object, inputs| [(target.clone(), render(object, inputs))])
    }

    /// For a kind with several targets. `render` gives what you give to [`Pass::sync_all`](crate::Pass::sync_all).
    pub fn for_targets<Name, All>(
        render: impl Fn(&K, &Inputs) -> All + Send + Sync + 'static,
    ) -> Self
    where
        Name: Into<String>,
        All: IntoIterator<Item = (Name, Result<Rendered, Findings>)>,
    {
        let render_all = move |object: &K, inputs: &Inputs| {
            let mut targets = Targets::new();
            for (name, rendered) in render(object, inputs) {
                targets.insert(name.into(), rendered);
            }
            targets
        };
        Self {
            render: Arc::new(render_all),
            references: Arc::new(|_| References::new()),
            policy: Arc::new(|_| ManagementPolicy::Enforce),
            rollout: Arc::new(|_| RolloutPolicy::default()),
            namespace: None,
        }
    }

    /// Names the Secrets and ConfigMaps to fetch, as for [`Pass::resolve`](crate::Pass::resolve).
    pub fn references(
        mut self,
        references: impl Fn(&K) -> References + Send + Sync + 'static,
    ) -> Self {
        self.references = Arc::new(references);
        self
    }

    /// Gives an object's management policy. Without this, it is Enforce.
    pub fn policy(
        mut self,
        policy: impl Fn(&K) -> ManagementPolicy + Send + Sync + 'static,
    ) -> Self {
        self.policy = Arc::new(policy);
        self
    }

    /// Gives what you give to [`Pass::hold`](crate::Pass::hold). A bad window is then refused, and a preview says what a
    /// restart will wait for.
    pub fn rollout(
        mut self,
        rollout: impl Fn(&K) -> RolloutPolicy + Send + Sync + 'static,
    ) -> Self {
        self.rollout = Arc::new(rollout);
        self
    }

    /// For a cluster-scoped kind, gives the namespace that you give to [`Occ::reconcile_in`](crate::Occ::reconcile_in).
    /// Without this, it is the operator's own.
    pub fn files_in(
        mut self,
        namespace: impl Fn(&K) -> NamespaceName + Send + Sync + 'static,
    ) -> Self {
        self.namespace = Some(Arc::new(namespace));
        self
    }
}

impl<K> Clone for Validator<K> {
    fn clone(&self) -> Self {
        Self {
            render: self.render.clone(),
            references: self.references.clone(),
            policy: self.policy.clone(),
            rollout: self.rollout.clone(),
            namespace: self.namespace.clone(),
        }
    }
}

impl<K> fmt::Debug for Validator<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Validator").finish_non_exhaustive()
    }
}

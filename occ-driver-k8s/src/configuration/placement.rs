//! The choice of the namespace that holds a tenant's Configurations.

use std::{fmt, sync::Arc};

use occ_core::{
    Finding,
    model::{NamespaceName, TenantId},
};
use occ_driver::{Error, configuration::Layout};

use super::discovery::{Labelled, NamespaceRules, Purpose, Search};
use crate::api::Server;

type Naming = dyn Fn(&TenantId) -> Result<NamespaceName, Finding> + Send + Sync;

/// Finds the namespace that holds a tenant's Configurations.
///
/// ```
/// use occ::storage::Placement;
///
/// let one_for_all = Placement::fixed("tenants".parse()?);
/// let one_for_each = Placement::named(|tenant| format!("shop-{tenant}").parse());
/// # Ok::<(), occ::Finding>(())
/// ```
///
/// Those two need no cluster-wide right. The others look the namespace up for each operation, and need
/// [`rbac::discover_tenants`](crate::rbac::discover_tenants).
#[derive(Clone)]
pub struct Placement(Strategy);

#[derive(Clone)]
enum Strategy {
    Named(Arc<Naming>),
    Discovered(Arc<dyn NamespaceRules>),
}

impl Placement {
    /// One namespace for all tenants. Their marks keep them apart.
    pub fn fixed(namespace: NamespaceName) -> Self {
        Self::named(move |_| Ok(namespace.clone()))
    }

    /// A namespace whose name follows from the tenant.
    pub fn named(
        name: impl Fn(&TenantId) -> Result<NamespaceName, Finding> + Send + Sync + 'static,
    ) -> Self {
        Self(Strategy::Named(Arc::new(name)))
    }

    /// The one active namespace with the label `DOMAIN/namespace=TENANT`.
    ///
    /// It must also have the layout's managed-by label, unless it is *external*: an existing namespace that was
    /// selected for the tenant, and has the annotation `DOMAIN/namespace-lifecycle=external`.
    pub fn discovered() -> Self {
        Self::discovered_with(Labelled)
    }

    /// Like [`discovered`](Self::discovered), with a product's own label and further conditions.
    pub fn discovered_with(rules: impl NamespaceRules + 'static) -> Self {
        Self(Strategy::Discovered(Arc::new(rules)))
    }

    pub(super) async fn find(
        &self,
        server: &Server,
        layout: &Layout,
        tenant: &TenantId,
        purpose: Purpose,
    ) -> Result<NamespaceName, Error> {
        match &self.0 {
            Strategy::Named(name) => Ok(name(tenant)?),
            Strategy::Discovered(rules) => {
                let search = Search {
                    server,
                    rules: rules.as_ref(),
                    layout,
                    tenant,
                    purpose,
                };
                search.run().await
            }
        }
    }
}

impl fmt::Debug for Placement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Strategy::Named(_) => f.write_str("Named"),
            Strategy::Discovered(rules) => rules.fmt(f),
        }
    }
}

//! occ is for people who write Kubernetes operators. You describe your program's configuration files, and occ takes
//! them from your users' spec to the running pods. It merges your defaults with their overrides, protects the dangerous
//! keys, undoes or reports hand edits, and says in the status what the pods run.
//!
//! ```
//! use occ::{files::FileOverride, prelude::*};
//! use serde_json::json;
//!
//! // In an operator, the overrides come from the spec.
//! let overrides = ConfigOverrides::new().with("app.yaml", FileOverride::new().set("port", 9090));
//!
//! let defaults = json!({"dataDir": "/data", "port": 8080});
//! let file = File::new("app.yaml", Yaml).layer("defaults", &defaults).protect(["/dataDir"]);
//! let rendered = Files::new().file(file).overrides("overrides", &overrides).render()?;
//!
//! assert_eq!(rendered.get::<u16>("app.yaml", "/port")?, 9090);
//! # Ok::<(), Findings>(())
//! ```
//!
//! The [`guide`] builds an operator around this, and the [`prelude`] has the names that most operators need.
//!
//! | To | See |
//! |---|---|
//! | Make files from layers and overrides | [`files`], and [`format`](mod@format) for their formats |
//! | Check users' values | [`parameters`] |
//! | Store the files, mount them and report the result | `Occ` and `Pass` |
//! | Run controllers | `runtime` |
//! | Test a reconcile function without a cluster | `memory` |
//! | Compare documents | [`drift`] |
//! | Keep documents elsewhere than in Kubernetes | [`driver`] |
//! | Store the settings that tenants save through your API | `storage` |
//!
//! # Features
//!
//! Your binary chooses kube's TLS stack and k8s-openapi's Kubernetes version.
//!
//! | Feature | Adds |
//! |---|---|
//! | `kube`, by default | The pass, snapshots, mounts and RBAC rules |
//! | `runtime`, by default | Scoped controllers, namespace discovery and leader election |
//! | `schemars`, by default | JSON schemas for the types that belong in a CRD |
//! | `admission` | A validating webhook that refuses and previews at `kubectl apply` |
//! | `metrics` | Prometheus metrics of the passes, the queues and the fleet |
//! | `memory` | Stand-ins for unit tests: every driver, and with `kube` a whole cluster |
//! | `oslo`, `openstack`, `olm` | OpenStack's formats; its six services; OLM bundles |
//! | `storage`, `openclaw`, `postgres` | Tenant storage; OpenClaw's layout for it; its metadata in PostgreSQL |
//! | `conformance` | Test suites for a driver of your own |

#[doc = include_str!("../guide.md")]
pub mod guide {}

pub use occ_core::{
    Finding, Findings, Limits, diagnostic, drift, files, jiff, json_patch, management, merge,
    model, parameters, scope,
};
pub use occ_driver::ErrorKind;
#[cfg(feature = "metrics")]
pub use occ_driver_k8s::Metrics;
#[cfg(feature = "admission")]
pub use occ_driver_k8s::admission;
#[cfg(feature = "runtime")]
pub use occ_driver_k8s::runtime;
#[cfg(feature = "kube")]
pub use occ_driver_k8s::{
    Active, Error, GeneratedSecret, Mount, Occ, Pass, Progress, Reload, Restart, RolloutState,
    Settings, Workload, annotate_with_digest, rbac, referrers, retry, set_environment, status,
};
#[cfg(feature = "openstack")]
pub use occ_openstack as openstack;
#[cfg(feature = "oslo")]
pub use occ_openstack::oslo;
#[cfg(feature = "olm")]
pub use occ_render::olm;

/// What most operators name.
pub mod prelude {
    #[cfg(feature = "kube")]
    pub use occ_driver_k8s::kube::runtime::controller::Action;

    #[cfg(feature = "runtime")]
    pub use crate::runtime::Manager;
    #[cfg(feature = "kube")]
    pub use crate::{Active, Error, Occ, Pass, Settings, rbac, status::ReadyStatus};
    pub use crate::{
        Finding, Findings,
        files::{
            ConfigMapKeyRef, ConfigOverrides, File, Files, Inputs, References, Rendered,
            SecretKeyRef,
        },
        format::{
            Dialect, FormatExt as _, Ini, Json, Properties, Toml, Xml, Yaml, YamlDocuments, decode,
        },
        management::{ManagementPolicy, RolloutPolicy},
    };
}

/// File formats, and the traits for one of your own.
pub mod format {
    pub use occ_core::format::*;
    pub use occ_render::{
        Dialect, HadoopXml, Ini, Properties, Toml, Xml, Yaml, YamlDocuments, dialect, formats,
    };
}

/// Targets and snapshots without a pass, and the traits for a backend of your own.
pub mod driver {
    #[cfg(feature = "conformance")]
    pub use occ_driver::conformance;
    pub use occ_driver::{
        Deadline, Error, History, LockState, Marks, Owner, Ownership, Reconciler, SecretStore,
        Switches, Target, WriterLock, async_trait, snapshot,
    };
    #[cfg(feature = "kube")]
    pub use occ_driver_k8s::{ConfigMapTarget, KubeSnapshots, SnapshotObjects};
}

/// Tenants' Configurations, with their generations and admitted revisions.
#[cfg(feature = "storage")]
pub mod storage {
    pub use occ_driver::configuration::*;
    #[cfg(feature = "kube")]
    pub use occ_driver_k8s::configuration::*;
    #[cfg(feature = "postgres")]
    pub use occ_driver_postgres::{PostgresMetadata, sqlx};
}

/// Stand-ins for unit tests.
#[cfg(feature = "memory")]
pub mod memory {
    #[cfg(feature = "kube")]
    pub use occ_driver_k8s::memory::{Behaviour, Call, Fault, MemoryCluster, StoredKind};

    /// Each driver trait in memory, for code that uses no pass.
    pub mod driver {
        pub use occ_driver_memory::{DriverFault, Faults, MemorySnapshots, MemoryTarget};
        #[cfg(feature = "storage")]
        pub use occ_driver_memory::{MemoryConfigurations, MemoryMetadata};
    }
}

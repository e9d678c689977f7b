//! The layout of OpenClaw Enterprise's objects, and its proxy trust.
//!
//! It uses only occ's public API, so it is also the worked example for a product of your own.
//!
//! ```
//! use occ::storage::{Admission, openclaw};
//!
//! let proxy_trust = openclaw::proxy_trust(["10.0.0.0/8"])?;
//! let admission = Admission::new(openclaw::layout()?).installation_values(proxy_trust);
//! # Ok::<(), occ::Finding>(())
//! ```

mod credentials;
mod gateway;
mod references;
mod snapshots;

pub use gateway::proxy_trust;
use occ_core::Finding;

use crate::configuration::Layout;

/// Reads and writes OpenClaw Enterprise's objects. Model credentials must be references. Snapshots are named by
/// agent and revision, have no owner, and are never pruned.
///
/// # Errors
///
/// It passes on those of [`Layout::new`], which accepts these fixed names.
pub fn layout() -> Result<Layout, Finding> {
    let layout = Layout::new(
        "openclaw.dev",
        "openclaw-enterprise",
        "openclaw.json",
        ["agent"],
    )?;
    Ok(layout
        .mounted_at("/etc/openclaw", Some("OPENCLAW_CONFIG_PATH"))
        .volume_name("openclaw-configuration")
        .check_values_with(credentials::refuse_inline)
        .identify_snapshots_with(snapshots::identify))
}

//! Showing that a test needs little memory.

use std::process::Command;

use anyhow::{Context, Result, ensure};

/// Runs the current test again in a process of its own, in which an allocation past 1 GiB fails, and calls `work` there.
///
/// # Errors
///
/// Fails if the test fails in that process.
pub fn within_a_gibibyte(work: impl FnOnce()) -> Result<()> {
    if std::env::var_os("OCC_CAPPED").is_some() {
        work();
        return Ok(());
    }
    let thread = std::thread::current();
    let output = Command::new("sh")
        .args(["-c", r#"ulimit -v 1048576 && exec "$0" --exact "$1""#])
        .arg(std::env::current_exe()?)
        .arg(thread.name().context("this is not the thread of a test")?)
        .env("OCC_CAPPED", "1")
        .output()?;
    let has_passed = String::from_utf8_lossy(&output.stdout).contains("1 passed");
    ensure!(output.status.success() && has_passed, "{output:?}");
    Ok(())
}

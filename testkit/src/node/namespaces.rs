//! Moving into new user, network, mount and process namespaces.
//!
//! A kubelet changes mounts, routes and firewall rules. In namespaces of its own it changes nothing on the machine,
//! reaches nothing outside, and ends together with all that it started. A program with threads cannot enter a new
//! user namespace, so the program starts a copy of itself there.

use std::{
    env,
    ffi::OsString,
    fs,
    process::{Command, ExitStatus},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, ensure};

use super::turns::Turn;
use crate::Scratch;

/// Set in the copy that runs inside the namespaces.
const MARKER: &str = "OCC_IN_PRIVATE_NAMESPACES";

/// The next program gets its privileges only if the ids are mapped before it starts. The last shell is process 1,
/// which reaps orphans, and whose end kills every process in the namespace.
const ENTER: &str = r#"
until grep -q . /proc/self/gid_map; do sleep 0.02; done
exec setpriv --pdeathsig KILL unshare --net --mount --pid --uts --ipc --fork --kill-child --mount-proc \
  sh -c '"$@"; exit "$?"' sh "$@"
"#;

pub(super) fn is_inside() -> bool {
    env::var_os(MARKER).is_some()
}

/// Runs this program again, inside new namespaces and with these arguments.
pub(super) fn run_again_inside(
    arguments: impl IntoIterator<Item = OsString>,
) -> Result<ExitStatus> {
    // The copy cannot clean up after itself, since its mounts last as long as it does.
    let temporary = Scratch::new()?;
    let mut child = Command::new("unshare")
        .args(["--user", "sh", "-c", ENTER, "sh"])
        .arg(env::current_exe()?)
        .args(arguments)
        .env(MARKER, "true")
        .env("TMPDIR", temporary.path())
        .spawn()
        .context("cannot start unshare")?;
    if let Err(error) = map_ids(child.id()) {
        child.kill()?;
        return Err(error.context("cannot make a user namespace, which needs root"));
    }
    Ok(child.wait()?)
}

/// Pods run as many users, and only a process outside the namespace may map more than one id.
fn map_ids(child: u32) -> Result<()> {
    let own_namespace = fs::read_link("/proc/self/ns/user")?;
    while fs::read_link(format!("/proc/{child}/ns/user"))? == own_namespace {
        thread::sleep(Duration::from_millis(10));
    }
    fs::write(format!("/proc/{child}/uid_map"), "0 0 65536")?;
    fs::write(format!("/proc/{child}/gid_map"), "0 0 65536")?;
    Ok(())
}

/// Runs the body of a test where it can start a [`Node`](super::Node). Make it the test's only statement, since
/// the test is started a second time to get there.
///
/// # Errors
///
/// Fails if the test has no `with_node` in its path, if the namespaces cannot be made, or if the body fails there.
pub fn in_private_namespaces(body: impl FnOnce()) -> Result<()> {
    if is_inside() {
        body();
        return Ok(());
    }
    // The test harness names each test's thread after the test.
    let thread = thread::current();
    let test = thread.name().filter(|name| name.contains("with_node"));
    let test =
        test.context("call this on the thread of a test that has `with_node` in its path")?;

    let _turn = Turn::wait_for(test);
    let arguments = [test, "--exact", "--include-ignored", "--nocapture"];
    let status = run_again_inside(arguments.map(OsString::from))?;
    ensure!(
        status.success(),
        "{test} failed in its namespaces; its output is above"
    );
    Ok(())
}

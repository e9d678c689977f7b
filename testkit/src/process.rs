use std::{
    env,
    ffi::OsStr,
    fs::{self, File},
    net::TcpListener,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};

/// Runs a program, and kills it when standard input closes, which happens however the test ends.
const WATCHDOG: &str = r#"
exec 3<&0
"$@" </dev/null 3<&- & child=$!
echo "$child" >"$0"
{ read -r _ <&3; kill -KILL "$child"; } & watcher=$!
wait "$child"; status=$?
kill "$watcher" 2>/dev/null
exit "$status"
"#;

const PATIENCE: Duration = Duration::from_secs(90);

/// Finds a program in `KUBEBUILDER_ASSETS` or `PATH`.
pub fn program(name: &str) -> Result<PathBuf> {
    let folders = ["KUBEBUILDER_ASSETS", "PATH"]
        .into_iter()
        .filter_map(env::var_os);
    let mut paths = folders
        .flat_map(|folders| env::split_paths(&folders).collect::<Vec<_>>())
        .map(|folder| folder.join(name));
    paths
        .find(|path| path.is_file())
        .with_context(|| format!("{name} is not installed; scripts/test installs it"))
}

/// Runs a command to its end, and gives what it printed. If it fails, the error holds that too.
pub fn output_of(command: &mut Command) -> Result<String> {
    let output = command
        .output()
        .with_context(|| format!("cannot start {command:?}"))?;
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    ensure!(
        output.status.success(),
        "{command:?} failed:\n{printed}{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(printed)
}

/// A loopback port that was free a moment ago.
pub fn free_port() -> Result<u16> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}

/// A program in the background that never outlives the test.
#[derive(Debug)]
pub struct Process {
    watchdog: Child,
    log: PathBuf,
}

impl Process {
    /// Starts a program whose output is appended to `log`. `adjust` may set its environment or user.
    pub fn start(
        program: &Path,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
        log: impl Into<PathBuf>,
        adjust: impl FnOnce(&mut Command),
    ) -> Result<Self> {
        let log = log.into();
        let output = File::options().create(true).append(true).open(&log)?;
        let mut command = Command::new("sh");
        command
            .args(["-c", WATCHDOG])
            .arg(log.with_extension("pid"))
            .arg(program)
            .args(arguments);
        command
            .env_remove("KUBECONFIG")
            .stdin(Stdio::piped())
            .stdout(output.try_clone()?)
            .stderr(output);
        adjust(&mut command);
        Ok(Self {
            watchdog: command.spawn()?,
            log,
        })
    }

    /// Waits until `is_ready`, and fails with the end of the log if the program exits or takes too long.
    pub fn wait_until(&mut self, mut is_ready: impl FnMut() -> bool) -> Result<()> {
        let start = Instant::now();
        while !is_ready() {
            if self.watchdog.try_wait()?.is_some() || start.elapsed() > PATIENCE {
                let log = self.log();
                let tail: Vec<&str> = log.lines().rev().take(20).collect();
                bail!(
                    "{} did not get ready; its last lines, latest first:\n{}",
                    self.log.display(),
                    tail.join("\n")
                );
            }
            sleep(Duration::from_millis(100));
        }
        Ok(())
    }

    /// What the program has printed.
    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }

    /// The program's process id.
    pub fn id(&self) -> Result<u32> {
        Ok(fs::read_to_string(self.log.with_extension("pid"))?
            .trim()
            .parse()?)
    }

    /// Sends SIGTERM, and waits for the exit.
    pub fn terminate(mut self) -> Result<ExitStatus> {
        ensure!(
            self.watchdog.try_wait()?.is_none(),
            "the program has exited already:\n{}",
            self.log()
        );
        Command::new("sh")
            .args(["-c", r#"kill -TERM "$0""#, &self.id()?.to_string()])
            .status()?;
        let start = Instant::now();
        while start.elapsed() < PATIENCE {
            if let Some(status) = self.watchdog.try_wait()? {
                return Ok(status);
            }
            sleep(Duration::from_millis(20));
        }
        bail!("the program ignores SIGTERM")
    }
}

impl Drop for Process {
    /// `wait` closes standard input first, which kills the program.
    fn drop(&mut self) {
        let _ = self.watchdog.wait();
    }
}

//! Finding programs, and running them so that they end with the test.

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

const LONGEST_WAIT: Duration = Duration::from_secs(90);

/// Finds a program in `KUBEBUILDER_ASSETS` or `PATH`.
///
/// # Errors
///
/// Fails if neither has it.
pub fn program(name: &str) -> Result<PathBuf> {
    for variable in ["KUBEBUILDER_ASSETS", "PATH"] {
        let Some(folders) = env::var_os(variable) else {
            continue;
        };
        for folder in env::split_paths(&folders) {
            let path = folder.join(name);
            if path.is_file() {
                return Ok(path);
            }
        }
    }
    bail!("{name} is not installed; scripts/test installs it")
}

/// The folder, such as a conda environment, whose `bin` has this program.
///
/// # Errors
///
/// Fails if the program is not installed.
pub fn installation_of(name: &str) -> Result<PathBuf> {
    let path = program(name)?.canonicalize()?;
    let installation = path
        .ancestors()
        .nth(2)
        .with_context(|| format!("{name} is in no `bin`"))?;
    Ok(installation.to_owned())
}

/// Runs a command to its end, and gives what it printed.
///
/// # Errors
///
/// Fails if the command cannot be started or exits with a failure. The error then holds all that it printed.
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
///
/// # Errors
///
/// Fails if no port can be bound.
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
    ///
    /// # Errors
    ///
    /// Fails if the log cannot be opened or the shell cannot be started. A program that fails shows only later.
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

    /// Waits until `is_ready`.
    ///
    /// # Errors
    ///
    /// Fails, with the end of the log, if the program exits or takes more than 90 seconds.
    pub fn wait_until(&mut self, mut is_ready: impl FnMut() -> bool) -> Result<()> {
        let start = Instant::now();
        while !is_ready() {
            if self.watchdog.try_wait()?.is_some() || start.elapsed() > LONGEST_WAIT {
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
    ///
    /// # Errors
    ///
    /// Fails if the program has not started yet.
    pub fn id(&self) -> Result<u32> {
        Ok(fs::read_to_string(self.log.with_extension("pid"))?
            .trim()
            .parse()?)
    }

    /// Sends SIGTERM, and waits for the exit.
    ///
    /// # Errors
    ///
    /// Fails if the program has exited already, or still runs after 90 seconds.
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
        while start.elapsed() < LONGEST_WAIT {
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

//! A client that writes to etcd all the time.

use std::{collections::BTreeSet, process::Command};

use anyhow::{Context, Result};

use crate::{Operated, Process, output_of, program};

/// It writes through the Service `kv` until it is dropped.
#[derive(Debug)]
pub struct EtcdWriter {
    process: Process,
    url: String,
    lines_taken: usize,
}

/// What a client has seen for some time.
#[derive(Debug)]
pub struct Writes {
    /// How many writes etcd has acknowledged.
    pub acknowledged: usize,
    /// Why each of the others has failed.
    pub failed: Vec<String>,
    /// How many of those were sent while the leadership moved. etcd itself drops such a write now and then.
    pub failed_in_an_election: usize,
    /// How often the term has risen.
    pub elections: u64,
}

impl EtcdWriter {
    /// Starts writing, and waits for the first write that etcd acknowledges. `scheme` is `http` or `https`.
    ///
    /// # Errors
    ///
    /// The Service is missing, or no write succeeds.
    pub fn start(kv: &Operated<'_>, scheme: &str) -> Result<Self> {
        let service = kv.get("service/kv")?;
        let address = service["spec"]["clusterIP"]
            .as_str()
            .context("the Service has no address")?;
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/etcd_writer.py");
        let log = kv
            .node
            .cluster()
            .folder()
            .file(&format!("{}-writer.log", kv.namespace));
        let mut process = Process::start(
            &program("python3")?,
            [script, scheme, address],
            &log,
            |_| {},
        )?;
        process
            .wait_until(|| std::fs::read_to_string(&log).is_ok_and(|log| log.contains("ok ")))?;
        let lines_taken = process.log().lines().count();
        Ok(Self {
            process,
            url: format!("{scheme}://{address}:2379"),
            lines_taken,
        })
    }

    /// The writes since this was last asked.
    pub fn take_writes(&mut self) -> Writes {
        let log = self.process.log();
        let lines: Vec<&str> = log.lines().collect();
        let term_in = |line: &&str| {
            line.strip_prefix("ok ")?
                .split_once(' ')?
                .1
                .parse::<u64>()
                .ok()
        };
        let term_before = |index: usize| lines[..index].iter().rev().find_map(term_in).unwrap_or(0);
        let mut writes = Writes {
            acknowledged: 0,
            failed: Vec::new(),
            failed_in_an_election: 0,
            elections: term_before(lines.len()) - term_before(self.lines_taken),
        };
        for (index, line) in lines.iter().enumerate().skip(self.lines_taken) {
            if line.starts_with("ok ") {
                writes.acknowledged += 1;
                continue;
            }
            writes.failed.push((*line).to_owned());
            if lines.get(index + 1).and_then(term_in) > Some(term_before(index)) {
                writes.failed_in_an_election += 1;
            }
        }
        self.lines_taken = lines.len();
        writes
    }

    /// The keys that etcd has acknowledged, and does not have.
    ///
    /// # Errors
    ///
    /// etcd cannot be read.
    pub fn lost_keys(&self) -> Result<Vec<String>> {
        let log = self.process.log();
        let mut etcdctl = Command::new(program("etcdctl")?);
        etcdctl.args([
            "--endpoints",
            &self.url,
            "get",
            "--prefix",
            "--keys-only",
            "write-",
        ]);
        if self.url.starts_with("https") {
            etcdctl.args(["--insecure-skip-tls-verify", "--insecure-transport=false"]);
        }
        let listed = output_of(&mut etcdctl)?;
        let present: BTreeSet<&str> = listed.lines().collect();
        let acknowledged = log
            .lines()
            .filter_map(|line| line.strip_prefix("ok ")?.split(' ').next());
        Ok(acknowledged
            .filter(|key| !present.contains(key))
            .map(str::to_owned)
            .collect())
    }
}

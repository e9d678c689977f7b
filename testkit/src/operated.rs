//! An example operator with one of its objects, in real pods.

use std::{
    path::Path,
    process::Command,
    sync::{Mutex, PoisonError},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::{Node, Process, output_of};

/// This only ends a wait that would hang.
const PATIENCE: Duration = Duration::from_secs(300);

/// An object in a namespace of its own, where an operator runs under exactly the rules that it prints.
#[derive(Debug)]
pub struct Operated<'a> {
    pub(crate) node: &'a Node,
    pub(crate) namespace: &'a str,
    program: &'a Path,
    arguments: &'a [&'a str],
    /// As kubectl names it, such as `postgres/db`.
    object: String,
    kubeconfig: String,
    operator: Mutex<Option<Process>>,
}

impl<'a> Operated<'a> {
    /// Applies the CRD and the ClusterRole that this operator prints.
    ///
    /// # Errors
    ///
    /// The operator or kubectl fails.
    pub fn install(node: &Node, operator: &Path) -> Result<()> {
        node.cluster()
            .apply(&output_of(Command::new(operator).arg("--print-manifests"))?)?;
        node.cluster()
            .kubectl(&["wait", "--for=condition=established", "crd", "--all"])?;
        Ok(())
    }

    /// Starts an operator with these arguments, and creates the object, which needs only a kind, a name and a spec.
    ///
    /// # Errors
    ///
    /// The operator does not start, or kubectl fails.
    pub fn create(
        node: &'a Node,
        namespace: &'a str,
        program: &'a Path,
        arguments: &'a [&'a str],
        mut object: Value,
    ) -> Result<Self> {
        let cluster = node.cluster();
        let kind = object["kind"].as_str().unwrap_or_default().to_lowercase();
        let account = format!("--serviceaccount={namespace}:operator");
        cluster.kubectl(&["create", "namespace", namespace])?;
        cluster.kubectl(&[
            "--namespace",
            namespace,
            "create",
            "serviceaccount",
            "operator",
        ])?;
        cluster.kubectl(&[
            "--namespace",
            namespace,
            "create",
            "rolebinding",
            "operator",
            &format!("--clusterrole={kind}-operator"),
            &account,
        ])?;
        let operated = Self {
            node,
            namespace,
            program,
            arguments,
            object: format!(
                "{kind}/{}",
                object["metadata"]["name"].as_str().unwrap_or_default()
            ),
            kubeconfig: cluster.kubeconfig_of(namespace, "operator", cluster.port())?,
            operator: Mutex::default(),
        };
        operated.restart_operator_after(|| Ok(()))?;
        object["apiVersion"] = "example.occ.dev/v1".into();
        object["metadata"]["namespace"] = namespace.into();
        cluster.apply(&object.to_string())?;
        Ok(operated)
    }

    /// Kills the operator, does something, and starts a new one.
    ///
    /// # Errors
    ///
    /// `meanwhile` fails, or the operator does not start.
    pub fn restart_operator_after(&self, meanwhile: impl FnOnce() -> Result<()>) -> Result<()> {
        let mut operator = self.operator.lock().unwrap_or_else(PoisonError::into_inner);
        *operator = None;
        meanwhile()?;
        let log = self.log_path();
        *operator = Some(Process::start(
            self.program,
            self.arguments,
            log,
            |command| {
                command
                    .env("KUBECONFIG", &self.kubeconfig)
                    .env("WATCH_NAMESPACE", self.namespace);
            },
        )?);
        Ok(())
    }

    /// Kills the operator, and starts another program in its place.
    ///
    /// # Errors
    ///
    /// That program does not start.
    pub fn replace_operator(&mut self, program: &'a Path) -> Result<()> {
        self.program = program;
        self.restart_operator_after(|| Ok(()))
    }

    /// Kills the operator, and starts it again with other arguments.
    ///
    /// # Errors
    ///
    /// It does not start.
    pub fn replace_arguments(&mut self, arguments: &'a [&'a str]) -> Result<()> {
        self.arguments = arguments;
        self.restart_operator_after(|| Ok(()))
    }

    /// What the operator has logged.
    pub fn operator_log(&self) -> String {
        std::fs::read_to_string(self.log_path()).unwrap_or_default()
    }

    fn log_path(&self) -> String {
        let name = format!("{}-operator.log", self.namespace);
        self.node.cluster().folder().file(&name)
    }

    /// Runs kubectl in the namespace.
    ///
    /// # Errors
    ///
    /// kubectl fails.
    pub fn kubectl(&self, arguments: &[&str]) -> Result<String> {
        self.node
            .cluster()
            .kubectl(&[&["--namespace", self.namespace], arguments].concat())
    }

    /// An object such as `pod/db-0`.
    ///
    /// # Errors
    ///
    /// There is no such object.
    pub fn get(&self, object: &str) -> Result<Value> {
        Ok(serde_json::from_str(&self.kubectl(&[
            "get",
            object,
            "--output=json",
        ])?)?)
    }

    /// Merges changes into the spec.
    ///
    /// # Errors
    ///
    /// The API server refuses them.
    pub fn change(&self, spec: Value) -> Result<()> {
        let patch = json!({"spec": spec}).to_string();
        self.kubectl(&["patch", &self.object, "--type=merge", "--patch", &patch])?;
        Ok(())
    }

    /// Waits until the status of the current spec passes a test, and gives that status. The test gets each condition
    /// under its type, as in `status["Ready"]["reason"]`.
    ///
    /// # Errors
    ///
    /// It never does.
    pub fn wait_for(&self, holds: impl FnMut(&Value) -> bool) -> Result<Value> {
        self.wait_for_status_of(&self.object, holds)
    }

    /// As [`wait_for`](Self::wait_for), for any object such as `postgres/other`.
    ///
    /// # Errors
    ///
    /// It never happens.
    pub fn wait_for_status_of(
        &self,
        object: &str,
        mut holds: impl FnMut(&Value) -> bool,
    ) -> Result<Value> {
        let start = Instant::now();
        loop {
            let object = self.get(object)?;
            let mut status = object["status"].clone();
            for condition in object["status"]["conditions"]
                .as_array()
                .into_iter()
                .flatten()
            {
                status[condition["type"].as_str().unwrap_or_default()] = condition.clone();
            }
            if status["observedGeneration"] == object["metadata"]["generation"] && holds(&status) {
                return Ok(status);
            }
            ensure!(
                start.elapsed() < PATIENCE,
                "it never happened\n{:#}\n{}",
                object["status"],
                self.node.describe(self.namespace)
            );
            thread::sleep(Duration::from_millis(250));
        }
    }

    /// Waits until the pods have been ready on the current files for so long that those count as healthy.
    ///
    /// # Errors
    ///
    /// They never have.
    pub fn wait_until_healthy(&self) -> Result<Value> {
        self.wait_for(|status| {
            let delivery = &status["occ"]["config"]["delivery"];
            status["PodsCurrent"]["status"] == "True"
                && delivery["lastHealthy"]["digest"] == delivery["digest"]
        })
    }
}

//! The example `postgres-operator` with one of its objects, in real pods.

use std::{
    ops::{Deref, DerefMut},
    path::Path,
};

use anyhow::Result;
use serde_json::{Value, json};

use crate::{Node, Operated, installation_of};

/// The Postgres object `db`.
#[derive(Debug)]
pub struct PostgresServers<'a>(Operated<'a>);

impl<'a> PostgresServers<'a> {
    /// Starts a node whose machine image has PostgreSQL, and installs the operator's manifests.
    ///
    /// # Errors
    ///
    /// PostgreSQL is not installed, or the node does not start.
    pub fn start_node(operator: &Path) -> Result<Node> {
        let node = Node::start(&[installation_of("initdb")?])?;
        Operated::install(&node, operator)?;
        Ok(node)
    }

    /// Starts an operator with these arguments, and creates two servers with these further fields in their spec.
    ///
    /// # Errors
    ///
    /// The operator does not start, or kubectl fails.
    pub fn create(
        node: &'a Node,
        namespace: &'a str,
        program: &'a Path,
        arguments: &'a [&'a str],
        mut spec: Value,
    ) -> Result<Self> {
        let nobody = 65534;
        spec["image"] = Node::MACHINE_IMAGE.into();
        spec["runAsUser"] = nobody.into();
        if spec["instances"].is_null() {
            spec["instances"] = 2.into();
        }
        let object = json!({"kind": "Postgres", "metadata": {"name": "db"}, "spec": spec});
        Operated::create(node, namespace, program, arguments, object).map(Self)
    }

    /// Runs a query in a pod.
    ///
    /// # Errors
    ///
    /// The server is not running, or refuses the query.
    pub fn sql(&self, pod: &str, query: &str) -> Result<String> {
        let answer = self.node.exec(
            self.namespace,
            pod,
            &["psql", "-U", "postgres", "-Atc", query],
        )?;
        Ok(answer.trim().to_owned())
    }
}

impl<'a> Deref for PostgresServers<'a> {
    type Target = Operated<'a>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for PostgresServers<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

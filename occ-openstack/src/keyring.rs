//! The name and path of a Ceph user's keyring.

/// A Ceph keyring among the secret files. Mount it at its [`path`](Self::path), where Ceph looks for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Keyring {
    file: String,
    path: String,
}

impl Keyring {
    pub(super) fn of_user(user: &str) -> Self {
        let file = format!("ceph/ceph.client.{user}.keyring");
        let path = format!("/etc/{file}");
        Self { file, path }
    }

    /// Its name among the files.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// Its path in the pod.
    pub fn path(&self) -> &str {
        &self.path
    }
}

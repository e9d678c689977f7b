//! A target in memory.

mod state;

use std::{
    collections::BTreeMap,
    fmt,
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use occ_core::{
    management::{Revision, Version, Write},
    model::{Pointer, SecretValue},
};
use occ_driver::{Error, ErrorKind, History, LockState, SecretStore, Switches, Target, WriterLock};
use serde_json::Value;

use self::state::{Redaction, State};
use crate::{faults::Faults, lock::lock};

/// A [`Target`] with every ability, and methods by which a test acts as someone who edits it. Clones share the
/// state. [The crate's page](crate) has an example.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct MemoryTarget {
    state: Arc<Mutex<State>>,
    /// The faults planned for its calls. Give several drivers clones of one plan to count their calls together.
    pub faults: Faults,
}

impl MemoryTarget {
    /// Serves the literals at and below `place` as `mask`. A whole `${NAME}` is served as it is.
    #[must_use]
    pub fn redacting(self, place: Pointer, mask: impl Into<String>) -> Self {
        let mask = mask.into();
        lock(&self.state).redactions.push(Redaction { place, mask });
        self
    }

    /// Runs `admit` on each written document, which it may alter or reject.
    #[must_use]
    pub fn admitting(
        self,
        admit: impl Fn(&mut Value) -> Result<(), Error> + Send + Sync + 'static,
    ) -> Self {
        lock(&self.state).write_hook = Some(Box::new(admit));
        self
    }

    /// The stored document, unredacted.
    pub fn document(&self) -> Option<Value> {
        lock(&self.state)
            .current
            .as_ref()
            .map(|stored| stored.document.clone())
    }

    /// Edits the document as someone else would. In an empty target, `change` starts from null.
    ///
    /// # Errors
    ///
    /// [`Foreign`](ErrorKind::Foreign) if the writer lock is engaged.
    pub fn edit(&self, change: impl FnOnce(&mut Value)) -> Result<(), Error> {
        let mut document = self.document().unwrap_or_default();
        change(&mut document);
        let mut state = lock(&self.state);
        if state.locked {
            let message = "config_managed: an operator is the target's only writer";
            return Err(Error::new(ErrorKind::Foreign, message));
        }
        state.store_edit(Some(document));
        Ok(())
    }

    /// Replaces the document, or with `None` empties the target, whether or not it is locked.
    pub fn force(&self, document: Option<Value>) {
        lock(&self.state).store_edit(document);
    }

    /// A value in the secret store.
    pub fn secret(&self, name: &str) -> Option<SecretValue> {
        lock(&self.state)
            .secrets
            .get(name)
            .map(|secret| secret.value.clone())
    }

    /// How often the document was written through [`Target::write`].
    pub fn document_writes(&self) -> usize {
        lock(&self.state).document_writes
    }

    /// Runs a write of something other than the document.
    async fn change<T>(
        &self,
        call: impl FnOnce(&mut State) -> T + Send + 'static,
    ) -> Result<T, Error> {
        self.faults
            .write(&self.state, move |state| Ok(call(state)))
            .await
    }
}

impl fmt::Debug for MemoryTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryTarget")
            .field("revision", &lock(&self.state).read())
            .finish_non_exhaustive()
    }
}

#[async_trait]
impl Target for MemoryTarget {
    async fn read(&self) -> Result<Option<Revision>, Error> {
        self.faults
            .read(&self.state, |state| Ok(state.read()))
            .await
    }

    async fn write(&self, write: &Write) -> Result<Revision, Error> {
        let write = write.clone();
        self.faults
            .write(&self.state, move |state| state.write(&write))
            .await
    }

    async fn dry_run(&self, write: &Write) -> Result<(), Error> {
        self.faults
            .read(&self.state, |state| state.check_write(write).map(drop))
            .await
    }

    fn history(&self) -> Option<&dyn History> {
        Some(self)
    }

    fn writer_lock(&self) -> Option<&dyn WriterLock> {
        Some(self)
    }

    fn secret_store(&self) -> Option<&dyn SecretStore> {
        Some(self)
    }

    fn switches(&self) -> Option<&dyn Switches> {
        Some(self)
    }
}

#[async_trait]
impl History for MemoryTarget {
    async fn applied(&self) -> Result<Option<Value>, Error> {
        self.faults
            .read(&self.state, |state| Ok(state.applied.clone()))
            .await
    }

    async fn keep_applied(&self, document: &Value) -> Result<(), Error> {
        let document = document.clone();
        self.change(|state| state.applied = Some(document)).await
    }

    async fn overwritten(&self) -> Result<Vec<Revision>, Error> {
        self.faults
            .read(&self.state, |state| {
                Ok(state.overwritten.iter().cloned().collect())
            })
            .await
    }

    async fn keep_overwritten(&self, revision: &Revision) -> Result<(), Error> {
        let revision = revision.clone();
        self.change(|state| state.keep_overwritten(revision)).await
    }
}

#[async_trait]
impl WriterLock for MemoryTarget {
    async fn set_locked(&self, locked: bool) -> Result<LockState, Error> {
        let was_locked = self
            .faults
            .read(&self.state, |state| Ok(state.locked))
            .await?;
        if was_locked != locked {
            self.faults
                .write(&self.state, move |state| {
                    state.locked = locked;
                    Ok(())
                })
                .await?;
        }
        Ok(if locked {
            LockState::Active
        } else {
            LockState::Open
        })
    }
}

#[async_trait]
impl SecretStore for MemoryTarget {
    async fn versions(&self) -> Result<BTreeMap<String, Version>, Error> {
        self.faults
            .read(&self.state, |state| Ok(state.secret_versions()))
            .await
    }

    async fn put(&self, name: &str, value: &SecretValue) -> Result<Version, Error> {
        let name = name.to_owned();
        let value = value.clone();
        self.change(|state| state.put_secret(name, value)).await
    }

    async fn delete(&self, name: &str) -> Result<(), Error> {
        let name = name.to_owned();
        self.change(move |state| {
            state.secrets.remove(&name);
        })
        .await
    }
}

#[async_trait]
impl Switches for MemoryTarget {
    async fn states(&self) -> Result<BTreeMap<String, bool>, Error> {
        self.faults
            .read(&self.state, |state| Ok(state.switches.clone()))
            .await
    }

    async fn set(&self, name: &str, on: bool) -> Result<(), Error> {
        let name = name.to_owned();
        self.change(move |state| {
            state.switches.insert(name, on);
        })
        .await
    }
}

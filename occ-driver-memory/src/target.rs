use std::{
    collections::{BTreeMap, VecDeque},
    fmt,
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use occ_core::{
    management::{LockState, Revision, Stamp, Version, Write},
    model::{Pointer, SecretValue},
};
use occ_driver::{Error, ErrorKind, History, SecretStore, Switches, Target, WriterLock};
use serde_json::Value;

use crate::faults::{Faults, lock};

const KEPT_EDITS: usize = 10;

/// A [`Target`] with every ability, and methods to play the person who edits it. Clones share the state.
#[derive(Clone, Default)]
pub struct MemoryTarget {
    state: Arc<Mutex<State>>,
    faults: Faults,
}

type Admission = dyn Fn(&mut Value) -> Result<(), Error> + Send + Sync;

#[derive(Default)]
struct State {
    current: Option<(Value, Version, Option<Stamp>)>,
    last_version: u64,
    applied: Option<Value>,
    overwritten: VecDeque<Revision>,
    locked: bool,
    secrets: BTreeMap<String, (SecretValue, Version)>,
    switches: BTreeMap<String, bool>,
    redactions: Vec<(Pointer, String)>,
    admission: Option<Box<Admission>>,
    document_writes: usize,
    other_writes: usize,
}

impl State {
    fn next_version(&mut self) -> Version {
        self.last_version += 1;
        Version::new(self.last_version.to_string())
    }

    fn served(&self) -> Option<Revision> {
        let (mut document, version, stamp) = self.current.clone()?;
        for (place, mask) in &self.redactions {
            document
                .pointer_mut(place.as_str())
                .into_iter()
                .for_each(|value| redact(value, mask));
        }
        Some(Revision::new(document, version).written_with(stamp))
    }

    fn admit(&self, write: &Write) -> Result<Value, Error> {
        if self.current.as_ref().map(|(_, version, _)| version) != write.replaces() {
            return Err(Error::new(
                ErrorKind::Conflict,
                "the target has changed since it was read",
            ));
        }
        let mut document = write.document().clone();
        self.admission
            .iter()
            .try_for_each(|admit| admit(&mut document))?;
        Ok(document)
    }

    fn put_secret(&mut self, name: String, value: SecretValue) -> Version {
        let version = self.next_version();
        self.secrets.insert(name, (value, version.clone()));
        version
    }
}

fn redact(value: &mut Value, mask: &str) {
    let is_reference =
        |text: &str| text.starts_with("${") && text.find('}') == Some(text.len() - 1);
    match value {
        Value::Object(map) => map.values_mut().for_each(|value| redact(value, mask)),
        Value::Array(items) => items.iter_mut().for_each(|item| redact(item, mask)),
        _ if value.is_null() || value.as_str().is_some_and(is_reference) => {}
        literal => *literal = mask.into(),
    }
}

impl MemoryTarget {
    /// An empty target.
    pub fn new() -> Self {
        Self::default()
    }

    /// Serves the literals at and below `place` as `mask`. A whole `${NAME}` is served as it is.
    #[must_use]
    pub fn redacting(self, place: Pointer, mask: impl Into<String>) -> Self {
        lock(&self.state).redactions.push((place, mask.into()));
        self
    }

    /// Runs `admit` on each written document, which it may alter or reject.
    #[must_use]
    pub fn admitting(
        self,
        admit: impl Fn(&mut Value) -> Result<(), Error> + Send + Sync + 'static,
    ) -> Self {
        lock(&self.state).admission = Some(Box::new(admit));
        self
    }

    /// Shares a plan of faults with other drivers, so that their calls are counted together.
    #[must_use]
    pub fn with_faults(self, faults: Faults) -> Self {
        Self { faults, ..self }
    }

    /// The faults planned for this target's calls.
    pub fn faults(&self) -> &Faults {
        &self.faults
    }

    /// The stored document, unredacted.
    pub fn document(&self) -> Option<Value> {
        lock(&self.state)
            .current
            .as_ref()
            .map(|(document, ..)| document.clone())
    }

    /// Edits the document as someone else would; an empty target starts from null. The writer lock refuses it.
    pub fn edit(&self, change: impl FnOnce(&mut Value)) -> Result<(), Error> {
        let mut document = self.document().unwrap_or_default();
        change(&mut document);
        self.store_edit(Some(document), true)
    }

    /// Replaces the document, or with `None` empties the target, whether or not it is locked.
    pub fn force(&self, document: Option<Value>) {
        // Only the lock can refuse an edit.
        let _ = self.store_edit(document, false);
    }

    fn store_edit(&self, document: Option<Value>, heed_lock: bool) -> Result<(), Error> {
        let mut state = lock(&self.state);
        if heed_lock && state.locked {
            return Err(Error::new(
                ErrorKind::Foreign,
                "config_managed: an operator is the target's only writer",
            ));
        }
        let version = state.next_version();
        state.current = document.map(|document| (document, version, None));
        Ok(())
    }

    /// A value in the secret store.
    pub fn secret(&self, name: &str) -> Option<SecretValue> {
        lock(&self.state)
            .secrets
            .get(name)
            .map(|(value, _)| value.clone())
    }

    /// Rotates a secret as someone else would.
    pub fn edit_secret(&self, name: impl Into<String>, value: SecretValue) {
        lock(&self.state).put_secret(name.into(), value);
    }

    /// Sets a switch as someone else would.
    pub fn edit_switch(&self, name: impl Into<String>, on: bool) {
        lock(&self.state).switches.insert(name.into(), on);
    }

    /// How often the document was written through [`Target::write`].
    pub fn document_writes(&self) -> usize {
        lock(&self.state).document_writes
    }

    /// How often the document, the history, a secret or a switch was written through the traits.
    pub fn writes(&self) -> usize {
        let state = lock(&self.state);
        state.document_writes + state.other_writes
    }

    async fn change<T>(
        &self,
        call: impl FnOnce(&mut State) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let counted = move |state: &mut State| {
            state.other_writes += 1;
            Ok(call(state))
        };
        self.faults.write(&self.state, counted).await
    }
}

impl fmt::Debug for MemoryTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryTarget")
            .field("revision", &lock(&self.state).served())
            .finish_non_exhaustive()
    }
}

#[async_trait]
impl Target for MemoryTarget {
    async fn read(&self) -> Result<Option<Revision>, Error> {
        self.faults
            .read(&self.state, |state| Ok(state.served()))
            .await
    }

    async fn write(&self, write: &Write) -> Result<Revision, Error> {
        let write = write.clone();
        let store = move |state: &mut State| {
            state.current = Some((
                state.admit(&write)?,
                state.next_version(),
                Some(write.stamp().clone()),
            ));
            state.document_writes += 1;
            state
                .served()
                .ok_or_else(|| Error::new(ErrorKind::NotFound, "the target is empty"))
        };
        self.faults.write(&self.state, store).await
    }

    async fn dry_run(&self, write: &Write) -> Result<(), Error> {
        self.faults
            .read(&self.state, |state| state.admit(write).map(drop))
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
        let keep = move |state: &mut State| {
            state
                .overwritten
                .retain(|kept| kept.version() != revision.version());
            state.overwritten.push_front(revision);
            state.overwritten.truncate(KEPT_EDITS);
        };
        self.change(keep).await
    }
}

#[async_trait]
impl WriterLock for MemoryTarget {
    async fn set_locked(&self, locked: bool) -> Result<LockState, Error> {
        if self
            .faults
            .read(&self.state, |state| Ok(state.locked != locked))
            .await?
        {
            let set = move |state: &mut State| {
                state.locked = locked;
                Ok(())
            };
            self.faults.write(&self.state, set).await?;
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
        let list = |state: &State| {
            Ok(state
                .secrets
                .iter()
                .map(|(name, (_, version))| (name.clone(), version.clone()))
                .collect())
        };
        self.faults.read(&self.state, list).await
    }

    async fn put(&self, name: &str, value: &SecretValue) -> Result<Version, Error> {
        let (name, value) = (name.to_owned(), value.clone());
        self.change(|state| state.put_secret(name, value)).await
    }

    async fn delete(&self, name: &str) -> Result<(), Error> {
        let name = name.to_owned();
        self.change(move |state| _ = state.secrets.remove(&name))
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
        self.change(move |state| _ = state.switches.insert(name, on))
            .await
    }
}

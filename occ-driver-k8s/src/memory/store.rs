//! Objects, and the rules that the API server applies to those of every kind.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::core::Status;
use occ_core::{jiff::Timestamp, json_patch};
use serde_json::{Map, Value, json};

/// The fields of the metadata that an update cannot change.
const SERVER_SET_METADATA: [&str; 7] = [
    "name",
    "namespace",
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
];

pub(super) type Answer = Result<Value, Box<Status>>;

/// The objects of one kind in one namespace. Without a namespace, a list covers all.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Collection {
    pub(super) group: String,
    pub(super) plural: String,
    pub(super) namespace: Option<String>,
}

/// What a write may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part {
    Main,
    Status,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    pub(super) collection: Collection,
    pub(super) name: String,
}

#[derive(Clone)]
struct Entry {
    object: Value,
    /// What each field manager has last applied.
    applied: BTreeMap<String, Value>,
    /// Of a StatefulSet, the last template that all of its pods had.
    settled_template: Option<Value>,
}

#[derive(Clone, Default)]
pub(super) struct Store {
    entries: BTreeMap<Key, Entry>,
    writes: u64,
    /// How far the cluster's clock is ahead of the machine's.
    pub(super) ahead: Duration,
}

pub(super) fn failure(code: u16, reason: &str, message: &str) -> Box<Status> {
    Status::failure(message, reason).with_code(code).boxed()
}

impl Collection {
    pub(super) fn pods_in(namespace: Option<String>) -> Self {
        Self {
            group: String::new(),
            plural: "pods".to_owned(),
            namespace,
        }
    }

    fn key(&self, name: &str) -> Key {
        Key {
            collection: self.clone(),
            name: name.to_owned(),
        }
    }

    fn has_generation(&self) -> bool {
        !matches!(self.plural.as_str(), "configmaps" | "secrets" | "events")
    }
}

impl Store {
    pub(super) fn now(&self) -> Timestamp {
        Timestamp::now() + self.ahead
    }

    pub(super) fn uids_of_pods(&self) -> BTreeSet<String> {
        let mut uids = BTreeSet::new();
        for (key, entry) in &self.entries {
            if key.collection.plural == "pods" {
                uids.extend(entry.object["metadata"]["uid"].as_str().map(str::to_owned));
            }
        }
        uids
    }

    pub(super) fn settled_template(&self, key: &Key) -> Option<Value> {
        self.entries.get(key)?.settled_template.clone()
    }

    pub(super) fn settle_template(&mut self, key: &Key, template: Value) {
        if let Some(entry) = self.entries.get_mut(key) {
            entry.settled_template = Some(template);
        }
    }

    pub(super) fn get(&self, collection: &Collection, name: &str) -> Answer {
        match self.entries.get(&collection.key(name)) {
            Some(entry) => Ok(entry.object.clone()),
            None => Err(failure(
                404,
                "NotFound",
                &format!("{} \"{name}\" not found", collection.plural),
            )),
        }
    }

    pub(super) fn keys(&self) -> Vec<Key> {
        self.entries.keys().cloned().collect()
    }

    pub(super) fn list(&self, wanted: &Collection) -> Vec<Value> {
        let mut objects = Vec::new();
        for (Key { collection, .. }, entry) in &self.entries {
            let is_near = wanted.namespace.is_none() || wanted.namespace == collection.namespace;
            if is_near && wanted.group == collection.group && wanted.plural == collection.plural {
                objects.push(entry.object.clone());
            }
        }
        objects
    }

    pub(super) fn create(&mut self, collection: &Collection, mut object: Value) -> Answer {
        let version = self.next_version();
        let metadata = &object["metadata"];
        let name = match (metadata["name"].as_str(), metadata["generateName"].as_str()) {
            (Some(name), _) => name.to_owned(),
            (None, Some(prefix)) => format!("{prefix}{version}"),
            (None, None) => return Err(failure(422, "Invalid", "metadata.name: Required value")),
        };
        if self.entries.contains_key(&collection.key(&name)) {
            return Err(failure(
                409,
                "AlreadyExists",
                &format!("{} \"{name}\" already exists", collection.plural),
            ));
        }
        let given_by_the_server = json!({
            "metadata": {
                "name": name,
                "namespace": collection.namespace,
                "uid": format!("uid-{version}"),
                "resourceVersion": version,
                "generation": collection.has_generation().then_some(1),
                "creationTimestamp": Time(self.now()),
            },
            "status": null,
        });
        json_patch::merge(&mut object, &given_by_the_server);
        encode_string_data(&mut object);
        self.entries.insert(
            collection.key(&name),
            Entry {
                object: object.clone(),
                applied: BTreeMap::new(),
                settled_template: None,
            },
        );
        Ok(object)
    }

    pub(super) fn update(
        &mut self,
        collection: &Collection,
        name: &str,
        part: Part,
        sent: Value,
    ) -> Answer {
        let old = self.get(collection, name)?;
        if !sent["metadata"].is_object() {
            return Err(failure(400, "BadRequest", "the object has no metadata"));
        }
        check_preconditions(&old, &sent["metadata"])?;
        let mut new = match part {
            Part::Status => with_field(old.clone(), "status", &sent["status"]),
            Part::Main => with_field(sent, "status", &old["status"]),
        };
        for field in SERVER_SET_METADATA {
            new["metadata"] = with_field(new["metadata"].take(), field, &old["metadata"][field]);
        }
        encode_string_data(&mut new);
        if new == old {
            return Ok(old);
        }
        check_immutable_fields(collection, &old, &new)?;

        if let Some(generation) = old["metadata"]["generation"].as_i64()
            && part == Part::Main
            && without_metadata(&old) != without_metadata(&new)
        {
            new["metadata"]["generation"] = (generation + 1).into();
        }
        Ok(self.put(&collection.key(name), new))
    }

    pub(super) fn apply(
        &mut self,
        collection: &Collection,
        name: &str,
        part: Part,
        manager: &str,
        sent: Value,
    ) -> Answer {
        let key = collection.key(name);
        let stored = match self.entries.get(&key) {
            None if part == Part::Status => self.get(collection, name)?,
            None if !sent["metadata"]["uid"].is_null() => {
                return Err(failure(409, "Conflict", "uid mismatch"));
            }
            None => self.create(collection, sent.clone())?,
            Some(entry) => {
                let mut object = entry.object.clone();
                if let Some(earlier) = entry.applied.get(manager) {
                    remove_applied(&mut object, earlier);
                }
                json_patch::merge(&mut object, &sent);
                self.update(collection, name, part, object)?
            }
        };
        if let Some(entry) = self.entries.get_mut(&key)
            && part == Part::Main
        {
            entry.applied.insert(manager.to_owned(), sent);
        }
        Ok(stored)
    }

    pub(super) fn delete(
        &mut self,
        collection: &Collection,
        name: &str,
        options: &Value,
    ) -> Answer {
        let mut object = self.get(collection, name)?;
        check_preconditions(&object, &options["preconditions"])?;
        if options["propagationPolicy"] == "Orphan" {
            self.release_dependents(&object["metadata"]["uid"]);
        }
        if object["metadata"]["deletionTimestamp"].is_null() {
            object["metadata"]["deletionTimestamp"] = json!(Time(self.now()));
            object = self.put(&collection.key(name), object);
        }
        Ok(object)
    }

    fn next_version(&mut self) -> String {
        self.writes += 1;
        // A real server has used the first versions for itself.
        (self.writes + 100).to_string()
    }

    /// Stores a change, and removes the object if it is being deleted and no finalizer holds it.
    fn put(&mut self, key: &Key, mut object: Value) -> Value {
        object["metadata"]["resourceVersion"] = self.next_version().into();
        let metadata = &object["metadata"];
        let has_finalizers = !metadata["finalizers"][0].is_null();
        if metadata["deletionTimestamp"].is_null() || has_finalizers {
            if let Some(entry) = self.entries.get_mut(key) {
                entry.object = object.clone();
            }
            return object;
        }
        self.entries.remove(key);
        for dependent in self.release_dependents(&metadata["uid"]) {
            // Deleting an earlier dependent may have taken this one along.
            let _ = self.delete(&dependent.collection, &dependent.name, &Value::Null);
        }
        object
    }

    /// Removes an owner from all objects, and gives those that have no other.
    fn release_dependents(&mut self, uid: &Value) -> Vec<Key> {
        let mut ownerless = Vec::new();
        for key in self.keys() {
            let Ok(mut object) = self.get(&key.collection, &key.name) else {
                continue;
            };
            let Some(Value::Array(owners)) = object.pointer_mut("/metadata/ownerReferences") else {
                continue;
            };
            if owners.iter().any(|owner| owner["uid"] == *uid) {
                owners.retain(|owner| owner["uid"] != *uid);
                if owners.is_empty() {
                    ownerless.push(key.clone());
                }
                self.put(&key, object);
            }
        }
        ownerless
    }
}

fn check_preconditions(object: &Value, expected: &Value) -> Result<(), Box<Status>> {
    for field in ["uid", "resourceVersion"] {
        if !expected[field].is_null() && expected[field] != object["metadata"][field] {
            return Err(failure(409, "Conflict", "the object has been modified"));
        }
    }
    Ok(())
}

fn check_immutable_fields(
    collection: &Collection,
    old: &Value,
    new: &Value,
) -> Result<(), Box<Status>> {
    let immutable: &[&str] = match collection.plural.as_str() {
        "configmaps" | "secrets" if old["immutable"] == true => {
            &["/data", "/binaryData", "/immutable"]
        }
        "deployments" | "statefulsets" | "daemonsets" => &["/spec/selector"],
        "jobs" => &["/spec/template"],
        _ => &[],
    };
    for pointer in immutable {
        if old.pointer(pointer) != new.pointer(pointer) {
            return Err(failure(
                422,
                "Invalid",
                &format!("{pointer}: field is immutable"),
            ));
        }
    }
    Ok(())
}

fn without_metadata(object: &Value) -> Value {
    with_field(object.clone(), "metadata", &Value::Null)
}

/// Sets a field, or with null removes it.
fn with_field(mut object: Value, field: &str, value: &Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        if value.is_null() {
            fields.remove(field);
        } else {
            fields.insert(field.to_owned(), value.clone());
        }
    }
    object
}

fn encode_string_data(object: &mut Value) {
    if object["kind"] != "Secret" {
        return;
    }
    let mut encoded = Map::new();
    for (key, text) in object["stringData"].as_object().into_iter().flatten() {
        encoded.insert(
            key.clone(),
            STANDARD.encode(text.as_str().unwrap_or_default()).into(),
        );
    }
    if !encoded.is_empty() {
        json_patch::merge(object, &json!({"data": encoded, "stringData": null}));
    }
}

/// Removes the fields of an earlier apply, so that those which the new one lacks are gone.
fn remove_applied(object: &mut Value, applied: &Value) {
    let Some(fields) = object.as_object_mut() else {
        return;
    };
    for (name, value) in applied.as_object().into_iter().flatten() {
        if let Some(present) = fields.get_mut(name) {
            remove_applied(present, value);
            if present.as_object().is_none_or(Map::is_empty) {
                fields.remove(name);
            }
        }
    }
}

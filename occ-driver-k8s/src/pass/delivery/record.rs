//! Between the planner's record, which knows files only by their digest, and the one in the status.

use occ_core::{
    delivery::{Lead, Look, Plan, PodList, Record, Source},
    model::ObjectName,
};
use occ_driver::snapshot::SnapshotRef;

use super::{Published, checks::digest_of_images, look::Seen};
use crate::{
    Pass,
    status::records::{DeliveryRecord, HealthyFiles, LiveCopy, PodCounts, RejectedFiles},
    workload::names_of,
};

impl DeliveryRecord {
    pub(super) fn for_the_planner(&self, active: &SnapshotRef) -> Record {
        let objects = match &self.live_copy {
            Some(copy) => &copy.objects,
            None => self.former_snapshot.as_ref().unwrap_or(active),
        };
        let copy = self.live_copy.as_ref();
        Record {
            digest: self.digest.clone(),
            since: self.since,
            objects: names_of(objects),
            changed_in_place: copy.and_then(|copy| copy.changed_in_place),
            is_loaded: copy.is_some_and(|copy| copy.is_loaded),
            follows_a_loaded_change: copy.is_some_and(|copy| copy.follows_a_loaded_change),
            duty: self.duty,
            healthy: self.last_healthy.as_ref().map(|files| files.digest.clone()),
            trial: self.trial.clone(),
            reloaded_keys: self.reloaded_keys.clone(),
            warned: self.warned.clone(),
        }
    }

    /// The files that this record is about, to be remembered as healthy.
    fn as_healthy(&self, active: &SnapshotRef) -> HealthyFiles {
        HealthyFiles {
            digest: self.digest.clone(),
            snapshot: self.former_snapshot.as_ref().unwrap_or(active).clone(),
            live_copy: self
                .live_copy
                .as_ref()
                .and_then(|copy| copy.objects.names().next().cloned()),
            secret_places: self.secret_places.clone(),
        }
    }

    fn take_from(&mut self, planned: &Record, published: Option<&Published>, active: &SnapshotRef) {
        if planned.healthy.as_ref() == Some(&self.digest) {
            self.last_healthy = Some(self.as_healthy(active));
        }
        if let Some(published) = published.filter(|published| published.digest == planned.digest) {
            self.needs_backup |= self.digest != planned.digest;
            self.former_snapshot = None;
            if published.source != Source::LastGood || self.digest != planned.digest {
                self.secret_places = published.rendered.secret_places();
            }
            let name = planned
                .objects
                .first()
                .and_then(|name| ObjectName::new(name).ok());
            self.live_copy = match (&published.live, name) {
                (Some(live), Some(name)) => Some(LiveCopy::new(live.named(&name))),
                _ => None,
            };
        }
        self.digest.clone_from(&planned.digest);
        self.since = planned.since;
        self.duty = planned.duty;
        self.trial.clone_from(&planned.trial);
        self.reloaded_keys.clone_from(&planned.reloaded_keys);
        self.warned.clone_from(&planned.warned);
        if planned.is_loaded && planned.duty.is_none() && planned.trial.is_none() {
            self.unloaded_keys.clear();
        }
        if let Some(copy) = &mut self.live_copy {
            copy.changed_in_place = planned.changed_in_place;
            copy.is_loaded = planned.is_loaded;
            copy.follows_a_loaded_change = planned.follows_a_loaded_change;
        }
        match &planned.healthy {
            Some(digest) if *digest == self.digest => {
                self.last_healthy = Some(self.as_healthy(active));
            }
            Some(_) => {}
            None => self.last_healthy = None,
        }
    }
}

impl Pass {
    pub(super) fn keep_records(&mut self, plan: &Plan, seen: &Seen) {
        self.records.pass.workloads = seen.workloads.keys().cloned().collect();
        self.records.pass.lead = Some(plan.lead.clone()).filter(|lead| *lead != Lead::Nobody);
        self.records.pass.checks.clone_from(&plan.checks);
        for (name, planned) in &plan.records {
            let published = self.published.get(name);
            let stored = self.records.target_mut(name);
            let Some(active) = stored.snapshots.active() else {
                continue;
            };
            let delivery = stored.delivery.get_or_insert_with(|| {
                Box::new(DeliveryRecord::new(planned.digest.clone(), planned.since))
            });
            delivery.take_from(planned, published, active);
            if let (Some(message), Some(published)) = (plan.rejections.get(name), published) {
                let is_refused = plan.refusals.values().any(|refusal| refusal == message);
                delivery.rejected = Some(RejectedFiles {
                    request: published.request.clone(),
                    message: message.clone(),
                    by_check_on: is_refused.then(|| digest_of_images(seen.workloads.values())),
                });
            }
        }
    }

    /// These change often and no plan reads them, so they wait for the last write of the status.
    pub(super) fn keep_counts(&mut self, look: &Look, plan: &Plan) {
        for target in &look.targets {
            let Some(delivery) = self.records.delivery_mut(&target.name) else {
                continue;
            };
            let mut pods = look.workloads.iter().flat_map(|workload| &workload.pods);
            let has_seen_pods = look.pods == PodList::Read;
            delivery
                .next_start
                .take_if(|next| has_seen_pods && pods.all(|pod| pod.created > next.since));
            delivery.pods = plan.counts.get(&target.name).map(|counts| PodCounts {
                current: counts.current,
                total: counts.total,
                awaiting_restart: target.keys_awaiting_restart.clone(),
            });
        }
    }
}

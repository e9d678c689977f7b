//! Snapshots without a target.

use occ_core::{
    Findings,
    files::Rendered,
    management::{Condition, ConditionKind, Desired, ManagementPolicy, Reason},
};
use occ_driver::Error;

use super::{Active, Pass};
use crate::ReconcileError;

impl Pass {
    /// Cuts a snapshot straight from `desired`, for operators that want no mutable copy. It gives what
    /// [`sync`](Self::sync) does. The policy matters only in that Observe publishes nothing.
    pub async fn publish(
        &mut self,
        name: &str,
        desired: Result<Rendered, Findings>,
    ) -> Result<Option<Active>, Error> {
        if !self.subject.is_current() {
            return Ok(None);
        }
        self.ledger().step_begins();
        let active = self.publish_directly(name, desired).await;
        self.ledger().step_ends(active)
    }

    async fn publish_directly(
        &mut self,
        name: &str,
        desired: Result<Rendered, Findings>,
    ) -> Result<Option<Active>, Error> {
        let series = self.series(name, desired.as_ref().ok())?;
        self.name_targets(&[name.to_owned()]).await?;
        if !self.subject.is_current() {
            return Ok(None);
        }
        self.adopt_earlier_objects(name, &series, None).await;
        let rendered = match desired {
            Ok(rendered) => rendered,
            Err(findings) => {
                self.report_problem(name, Reason::Invalid, findings.to_string());
                return Ok(self.last_good_active(name, true).await);
            }
        };
        if self.policy == ManagementPolicy::Observe {
            let condition = Condition::new(
                ConditionKind::ConfigApplied,
                None,
                Reason::NotManaged,
                "under Observe nothing is published",
            );
            self.ledger().verdict.add(name, condition);
            return Ok(self.last_good_active(name, false).await);
        }

        let has_secret_files = !rendered.files().secret().is_empty();
        let key = self
            .key_for(&Desired::new(serde_json::Value::Null), has_secret_files)
            .await?;
        let publisher = self.publisher(series.clone(), key);
        let earlier = self.active_snapshot(name).cloned();
        let log = &mut self.records.target_mut(name).snapshots;
        let snapshot = match publisher.publish(rendered.files(), log).await {
            Ok(snapshot) => snapshot,
            Err(error) => {
                self.report_problem(name, error.reason(), error.to_string());
                self.ledger().pause_for(error.retry_after());
                self.ledger()
                    .look_within(ReconcileError::from(error).pause());
                return Ok(self.last_good_active(name, true).await);
            }
        };
        let message = format!("the snapshot is published\n{}", rendered.warnings());
        let condition = Condition::new(
            ConditionKind::ConfigApplied,
            true,
            Reason::Applied,
            message.trim_end(),
        );
        self.ledger().verdict.add(name, condition);
        if earlier.is_some_and(|earlier| earlier != snapshot) {
            self.store_records_ahead().await?;
        }
        Ok(self
            .fresh_active(name, series, rendered)
            .filter(|_| self.subject.is_current()))
    }
}

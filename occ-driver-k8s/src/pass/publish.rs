//! Snapshots without a target.

use occ_core::{
    Findings,
    files::Rendered,
    management::{Condition, ConditionKind, ManagementPolicy, Reason},
};
use occ_driver::Error;

use super::{Active, Pass, closing::AFTER_A_SIDE_PROBLEM, targets::MountingObjects};

impl Pass {
    /// The same as [`publish_without_target`](Self::publish_without_target). Prefer that name, which says that there is
    /// no ConfigMap to edit, so that Seed protects nothing from a change of the spec.
    ///
    /// # Errors
    ///
    /// Fails as [`sync`](Self::sync) does.
    pub async fn publish(
        &mut self,
        name: &str,
        desired: Result<Rendered, Findings>,
    ) -> Result<Option<Active>, Error> {
        self.publish_without_target(name, desired).await
    }

    /// Makes a snapshot straight from `desired`, for operators that want no mutable copy. It gives what
    /// [`sync`](Self::sync) does. Seed then acts as Enforce, and Observe publishes nothing.
    ///
    /// # Errors
    ///
    /// Fails as [`sync`](Self::sync) does.
    pub async fn publish_without_target(
        &mut self,
        name: &str,
        desired: Result<Rendered, Findings>,
    ) -> Result<Option<Active>, Error> {
        if !self.subject.is_current() {
            return Ok(None);
        }
        let active = Box::pin(self.publish_directly(name, desired)).await?;
        self.store_new_snapshots_ahead().await?;
        // Storing the records may have shown that the spec has changed.
        Ok(active.filter(|_| self.subject.is_current()))
    }

    async fn publish_directly(
        &mut self,
        name: &str,
        desired: Result<Rendered, Findings>,
    ) -> Result<Option<Active>, Error> {
        let series = self.series(name, desired.as_ref().ok())?;
        self.recover_record(name).await?;
        self.name_targets(&[name.to_owned()]).await?;
        if !self.subject.is_current() {
            return Ok(None);
        }
        self.adopt_earlier_objects(name, &series, None).await;
        let rendered = match desired {
            Ok(rendered) => rendered,
            Err(findings) => {
                self.report_problem(name, Reason::Invalid, findings.to_string());
                self.carry_on(name, Rendered::unfinished(&findings)).await;
                return Ok(self.last_good_active(name, MountingObjects::Hold).await);
            }
        };
        if self.policy == ManagementPolicy::Observe {
            let condition = Condition::new(
                ConditionKind::ConfigApplied,
                None,
                Reason::NotManaged,
                "the management policy is Observe, so the pods get no new files; switch it to Enforce to apply the spec",
            );
            match self.rejection_of(name) {
                Some(message) => self.report_rollback(name, &message),
                None => self.draft().verdict.add(name, condition),
            }
            return Ok(self.last_good_active(name, MountingObjects::Apply).await);
        }

        let fixed = self.changes_of_fixed_settings(name, &rendered).await?;
        if !fixed.is_empty() {
            self.report_problem(name, Reason::Invalid, fixed.to_string());
            self.carry_on(name, Some(&rendered)).await;
            return Ok(self.last_good_active(name, MountingObjects::Hold).await);
        }
        let key = self.key_for_files(rendered.files()).await?;
        self.lift_rejections(&[(name, &rendered)], key.as_ref());
        let chosen = match self.choose_files(name, rendered, key.as_ref()).await {
            Ok(chosen) => chosen,
            Err(refusal) => {
                self.report_problem(name, refusal.reason, refusal.message);
                self.draft().look_within(AFTER_A_SIDE_PROBLEM);
                return Ok(self.last_good_active(name, MountingObjects::Hold).await);
            }
        };
        let message = format!(
            "the files for the pods are as the spec asks\n{}",
            chosen.rendered.warnings()
        );
        let secret_sources = key
            .as_ref()
            .map(|key| self.todays_secret_sources(Some(key)));
        let mut log = self.records.target_mut(name).snapshots.clone();
        let publisher = self.publisher(series.clone(), key);
        if let Err(error) = publisher.publish(chosen.rendered.files(), &mut log).await {
            return Ok(self.keep_last_good(name, error).await);
        }
        if let Err(error) = self.offer(name, series, chosen, log).await {
            return Ok(self.keep_last_good(name, error).await);
        }
        self.records.target_mut(name).secret_sources = secret_sources;
        if let Some(rejection) = self.rejection_of(name) {
            self.report_rollback(name, &rejection);
        } else {
            let kind = ConditionKind::ConfigApplied;
            let condition = Condition::new(kind, true, Reason::Applied, message.trim_end());
            self.draft().verdict.add(name, condition);
        }
        Ok(self.fresh_active(name))
    }
}

//! One suite for the pass. Each scenario runs on the real API server and in memory, so that the stand-in cannot lie,
//! and on the server also through a cache whose watches misbehave.

mod cached;
mod failures;
mod features;
pub(crate) mod gadget;
mod ownership;
mod secrets;
pub(crate) mod world;

macro_rules! scenarios {
    ($($module:ident::$scenario:ident,)*) => {$(
        mod $scenario {
            use super::{$module::$scenario, cached::Trouble, world::World};

            #[tokio::test]
            async fn in_memory() {
                Box::pin($scenario(World::in_memory().await)).await;
            }

            #[tokio::test]
            #[ignore = "needs an API server and its controllers"]
            async fn with_api_server_and_with_controllers() {
                Box::pin($scenario(World::on_server().await)).await;
            }

            #[tokio::test]
            #[ignore = "needs an API server and its controllers"]
            async fn cached_with_api_server_and_with_controllers() {
                let delayed = async { Box::pin($scenario(World::cached(Trouble::Delayed).await)).await };
                let dropped = async { Box::pin($scenario(World::cached(Trouble::DroppedAndRestarted).await)).await };
                tokio::join!(delayed, dropped);
            }
        }
    )*};
}

scenarios! {
    failures::pods_do_not_go_back_after_a_pass_that_failed_halfway,
    failures::an_error_reaches_the_status_and_pruning_goes_on,
    failures::an_invalid_spec_keeps_the_workload_in_step_with_its_files,
    failures::a_deleted_snapshot_comes_back_or_is_reported,
    failures::an_edit_is_undone_although_the_history_cannot_keep_it,
    failures::seed_refuses_no_edit_for_want_of_its_history,
    failures::an_invalid_spec_with_a_secret_rule_blames_nobody,
    failures::a_refusal_and_throttling_have_their_own_reasons,
    failures::targets_whose_names_clash_are_refused,
    failures::an_ordinary_override_is_no_warning_and_messages_name_the_object,
    failures::an_immutable_target_is_named_as_the_cause,
    features::ready_waits_for_the_files_and_the_rollout,
    features::the_authors_conditions_and_fields_go_in_the_same_write,
    features::the_authors_marks_reach_old_and_new_objects_and_roll_nothing,
    features::only_a_successful_pass_retires,
    features::targets_that_belong_together_change_together,
    features::a_secret_is_generated_once,
    features::a_job_runs_once_for_each_content,
    features::a_dynamic_object_is_applied_and_retired,
    features::a_panic_in_the_closure_is_a_failure_of_that_pass,
    features::kubes_finalizer_holds_the_owner_until_it_has_cleaned_up,
    ownership::a_target_that_was_replaced_by_hand_is_still_ours,
    ownership::a_new_owner_adopts_all_that_the_old_one_left,
    ownership::an_object_that_appears_just_before_an_apply_is_left_alone,
    ownership::a_job_is_replaced_when_its_files_change,
    secrets::observe_sees_drift_in_secret_files,
    secrets::seed_lets_a_rotation_through_and_holds_a_change_of_the_spec,
    secrets::a_lost_digest_key_rolls_pods_once,
    secrets::nothing_is_claimed_of_secrets_that_are_missing_or_not_used,
}

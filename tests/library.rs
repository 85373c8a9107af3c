//! The `codegenie` crate, as another tool would use it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use codegenie::{
    ApplyContext, Capabilities, Config, FailureReason, RemediationOrchestrator, RemediationOutcome, Signal, SignalKind,
    Stage6Validator, StageOutcome, Transform, async_trait, new_workflow_id,
};

use crate::world::*;

fn orchestrator(world: &World) -> RemediationOrchestrator {
    RemediationOrchestrator::open(&config(world))
}

fn config(world: &World) -> Config {
    let mut config = Config::new(world.path("codegenie"), world.env.borrow().clone());
    config.advisory_source = world.path("osv").display().to_string();
    config
}

#[tokio::test]
async fn reading_and_writing_can_time_out_and_the_run_goes_on_later() {
    for stage in ["ingest", "write"] {
        // Reading it must outlast the timer's resolution of a millisecond.
        let world = World::around(&app("lib@^1.0.0").with("padding", json!(vec![0; 100_000])));
        let mut hasty = config(&world);
        let limits = hasty.stages.named(stage).unwrap();
        limits.timeout = Some(Duration::ZERO);
        limits.max_retries = 1;
        let outcome = run(RemediationOrchestrator::open(&hasty), &world, None).await;
        let report = outcome.report();
        let error = report.error.as_ref().unwrap();
        assert!(error.id() == "stage.timed_out" && error.to_string().contains(stage), "{error}");
        assert_eq!(world.branches(), [""; 0]);

        let resumed = orchestrator(&world).resume(world.repo.path(), report.run_id).await;
        assert_eq!(world.branches(), [resumed.branch.unwrap().as_str()]);
    }
}

/// On another task, since a server needs the future to be `Send`.
async fn run(
    orchestrator: RemediationOrchestrator,
    world: &World,
    context: Option<ApplyContext>,
) -> RemediationOutcome {
    tokio::spawn(orchestrator.run(world.repo.path(), CVE.parse().unwrap(), context)).await.unwrap()
}

#[tokio::test]
async fn it_fixes_under_the_callers_id_and_can_validate_again() {
    let world = World::simple();
    let context = ApplyContext::new(new_workflow_id());
    let outcome = run(orchestrator(&world), &world, Some(context.clone())).await;
    let RemediationOutcome::Validated(fix) = &outcome else { panic!("{outcome:?}") };
    assert!(fix.passed() && fix.failing().is_empty());
    assert_eq!(world.branches(), [fix.branch().unwrap().as_str()]);
    assert_eq!(outcome.report().run_id, context.workflow_id);

    let transform = outcome.transform().unwrap();
    assert_eq!(transform.files().collect::<Vec<_>>(), [(LOCK, &*world.repo.show(&world.branches()[0], LOCK))]);
    assert!(orchestrator(&world).validate_stage6(transform, &context).await.passed());
}

/// Fails the first candidate whatever the jail says, and notes how many attempts came before each.
struct Picky(Arc<dyn Stage6Validator>, Arc<Mutex<Vec<usize>>>);

#[async_trait]
impl Stage6Validator for Picky {
    async fn validate_stage6(&self, transform: &Transform, ctx: &ApplyContext) -> StageOutcome {
        self.1.lock().unwrap().push(ctx.prior_attempts.len());
        let inner = self.0.validate_stage6(transform, ctx).await;
        let veto = Signal::fail(SignalKind::LockfilePolicy, FailureReason::PolicyViolation, "not on our list");
        let signals = inner.signals().iter().cloned().chain(ctx.prior_attempts.is_empty().then_some(veto));
        StageOutcome::score(signals.collect(), inner.confidence())
    }
}

#[tokio::test]
async fn a_wrapped_validator_has_the_last_word() {
    let world = World::simple();
    world.registry.publish(["lib@1.1.0"]);
    let seen = Arc::<Mutex<Vec<_>>>::default();
    let shared = seen.clone();
    let wrapped = orchestrator(&world).wrap_validator(move |inner| Arc::new(Picky(inner, shared.clone())));
    let outcome = run(wrapped, &world, None).await;
    assert_eq!(outcome.report().fixed[0].to.as_deref(), Some("1.1.0"));
    assert_eq!(outcome.report().attempts[0].detail, "not on our list");
    assert_eq!(*seen.lock().unwrap(), [0, 0, 1]);
}

#[tokio::test]
async fn the_adapters_demand_their_capabilities() {
    let world = World::simple();
    world.registry.server.take_requests();
    let all = Capabilities::default;
    for (capabilities, may_fetch) in [(all().only_registries(["corp.test"]), false), (all().without_git_writes(), true)]
    {
        let mut context = ApplyContext::new(new_workflow_id());
        context.capabilities = capabilities;
        let outcome = run(orchestrator(&world), &world, Some(context)).await;
        assert_eq!(outcome.report().error.as_ref().unwrap().id(), "capability.denied");
        assert_eq!(world.registry.server.take_requests().is_empty(), !may_fetch);
        assert!(world.branches().is_empty());
    }
}

#[tokio::test]
async fn a_panic_becomes_a_failure_with_a_report() {
    let world = World::simple();
    let panicky = orchestrator(&world).on_progress(|activity| assert!(!activity.starts_with("Updating"), "boom"));
    let outcome = run(panicky, &world, None).await;
    let RemediationOutcome::Failed(failed) = &outcome else { panic!("{outcome:?}") };
    assert_eq!(failed.error.id(), "orchestrator.uncaught_exception");
    assert!(std::fs::read_to_string(outcome.report().partial_report_path.as_ref().unwrap()).unwrap().contains("boom"));
}

#[tokio::test]
async fn a_dropped_run_still_writes_its_report() {
    let world = World::simple();
    let (context, installing) = (ApplyContext::new(new_workflow_id()), Arc::new(tokio::sync::Notify::new()));
    let notify = installing.clone();
    let watched =
        orchestrator(&world).on_progress(move |it| _ = it.starts_with("Installing").then(|| notify.notify_one()));
    tokio::select! {
        outcome = watched.run(world.repo.path(), CVE.parse().unwrap(), Some(context.clone())) => panic!("{outcome:?}"),
        () = installing.notified() => {}
    }
    let report = world.repo.read(&format!(".codegenie/runs/{}/remediation-report.yaml", context.workflow_id));
    assert!(report.contains("orchestrator.interrupted"));
}

/// Fails every candidate, for good.
struct Final;

#[async_trait]
impl Stage6Validator for Final {
    async fn validate_stage6(&self, _: &Transform, _: &ApplyContext) -> StageOutcome {
        let veto = Signal::fail(SignalKind::CveDelta, FailureReason::AdvisoryIntroduced, "no");
        StageOutcome::score(vec![veto], codegenie::Confidence::High).without_retry()
    }
}

#[tokio::test]
async fn the_validator_decides_what_is_retried_and_its_run_does_not_go_on_without_it() {
    let world = World::simple();
    world.registry.publish(["lib@1.0.2"]);
    let wrapped = async || orchestrator(&world).wrap_validator(|_| Arc::new(Final));
    let outcome = run(wrapped().await, &world, None).await;
    let id = outcome.report().run_id;
    assert_eq!(outcome.report().attempts.len(), 1);
    assert_eq!(world.moves(&id.to_string()), "plan_ready patch_applied awaiting_human_review(trust_outcome_failed)");

    let bare = orchestrator(&world).approve(world.repo.path(), id).await;
    assert_eq!(bare.error.unwrap().id(), "run.other_validator");
    let approved = tokio::spawn(wrapped().await.approve(world.repo.path(), id)).await.unwrap();
    assert!(approved.branch.is_none() && approved.hint.unwrap().contains("nothing to approve"));
}

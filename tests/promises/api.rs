//! A program that uses each name of the library, in the way that its docs showed.

use std::sync::Arc;

#[expect(unused_imports, reason = "each name must still be there")]
use codegenie::{
    AdvisoryId, AllowedHost, Approval, Artifact, ArtifactStatus, Attempt, Audit, BranchName, Change, ChangedPackage,
    Check, CheckStatus, Concern, Confidence, Damage, Divergence, Failure, FailureReason, Finding, Fixed, GateConfig,
    GateFinding, GateReport, Ignored, IndexStatus, Leg, ModelStageConfig, Moment, NotAssessed, OutcomeKind, Planned,
    Receipt, Recipe, RefreshProgress, RefreshSummary, Related, Remaining, RemediationFailed, RemediationNotApplicable,
    Repair, RepairConfig, Replay, RequiresHumanReview, Risk, RiskLevel, RiskSignal, Rule, RunDetails, RunSummary,
    ScanReport, Scoped, Severity, Signal, SignalKind, StageConfig, Stages, StateId, Tier, Timestamp, Tool,
    TrustOutcome, Unresolved, Validated, Waived, WorkflowId, doctor,
};
use codegenie::{
    AdvisoryIndex, Answer, ApplyContext, ApprovalMode, Approver, Capabilities, Config, Error, EventLog, Gate,
    PluginRegistry, Reason, Refresh, RemediationOrchestrator, RemediationOutcome, Report, RunStatus, SCHEMA_VERSION,
    Stage6Validator, StageOutcome, Transform, Validation, Verdict, async_trait, gate_sarif, new_workflow_id, printable,
    sarif, scan,
};

use crate::world::*;

struct TryTwice(Arc<dyn Stage6Validator>);

#[async_trait]
impl Stage6Validator for TryTwice {
    async fn validate_stage6(&self, transform: &Transform, ctx: &ApplyContext) -> StageOutcome {
        let first = self.0.validate_stage6(transform, ctx).await;
        if first.passed() { first } else { self.0.validate_stage6(transform, ctx).await }
    }
}

struct Busy;

#[async_trait]
impl Approver for Busy {
    async fn ask(&self, pending: &Report) -> Answer {
        assert!(pending.diff.is_some());
        Answer::Later
    }
}

#[tokio::test]
async fn a_program_for_the_first_release_still_works() -> Result<(), Error> {
    let world = World::major();
    let repo = world.repo.path();
    let mut config = Config::new(world.path("codegenie"), world.env.borrow().clone());
    config.advisory_source = world.path("osv").display().to_string();
    config.approval = ApprovalMode::Prompt;
    assert_eq!(AdvisoryIndex::refresh(&config, Refresh::Full, |_| {}).await?.imported, 1);
    let index = AdvisoryIndex::open_or_download(&config, |_| {}).await;
    assert_eq!((AdvisoryIndex::open(&config).status()?.records, index.staleness()), (1, None));

    let found = scan(repo, &PluginRegistry::standard(&config), &index, &config)?;
    assert!(found.schema_version == SCHEMA_VERSION && sarif(&found).contains(CVE));
    let reviewed = Gate::new(&config).on_progress(|_| {}).review(repo, &["index.js"]).await?;
    assert!(reviewed.verdict == Verdict::Clean && gate_sarif(&reviewed).contains("clean"));

    let orchestrator = || {
        RemediationOrchestrator::new(PluginRegistry::standard(&config), index.clone(), EventLog::new(), &config)
            .on_progress(|activity| assert_eq!(printable(activity), activity))
            .interrupt_on(std::future::pending())
            .wrap_validator(|inner| Arc::new(TryTwice(inner)))
            .ask_through(Busy)
    };
    let mut context = ApplyContext::new(new_workflow_id());
    context.capabilities = Capabilities::default().only_registries(["127.0.0.1"]);
    let run = context.workflow_id;
    let outcome = tokio::spawn(orchestrator().run(repo.to_owned(), CVE.parse()?, Some(context.clone()))).await.unwrap();
    assert!(matches!(&outcome, RemediationOutcome::RequiresHumanReview(it) if it.reason == Reason::NeedsMajor));
    let transform = outcome.transform().unwrap();
    assert_eq!(transform.files().map(|(path, _): (&str, &str)| path).collect::<Vec<_>>(), [LOCK, MANIFEST]);
    assert_eq!(transform.changes(), outcome.report().changes);
    assert!(orchestrator().validate_stage6(transform, &context).await.passed());

    assert_eq!(orchestrator().resume(repo, run).await.branch, None);
    assert!(orchestrator().approve(repo, run).await.branch.is_some());
    assert_eq!(orchestrator().reject(repo, run).unwrap_err().id(), "run.not_waiting");
    assert_eq!(orchestrator().replay(repo, run, Validation::Skip).await?.divergence, None);
    assert_eq!(EventLog::new().run(repo, run)?.summary.status, RunStatus::Completed);
    assert_eq!((EventLog::new().runs(repo)?.len(), EventLog::new().verify(repo)?.damage), (2, vec![]));

    let all = orchestrator().run_all(repo, &[], None).await;
    assert!(matches!(all, RemediationOutcome::NotApplicable(it) if it.reason == Reason::NeedsMajor));
    Ok(())
}

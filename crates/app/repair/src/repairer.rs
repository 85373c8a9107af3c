//! The `Repairer` port.

use std::sync::Arc;

use async_trait::async_trait;
use codegenie_ledger::Question;
use codegenie_ports::{Breakage, Comparison, ModelCard, ModelRouter, RepairHost, RepairTask, Repairer, SourceEdit};
use codegenie_types::{CheckPlan, Ecosystem, Error, Result};

use crate::dialogue::Dialogue;
use crate::guard::Guard;
use crate::session::Session;
use crate::workspace::Workspace;
use crate::{brief, language, observe, sources};

pub struct ModelRepairer(pub Arc<dyn ModelRouter>);

#[async_trait]
impl Repairer for ModelRepairer {
    async fn repair(&self, task: RepairTask<'_>, host: &dyn RepairHost) -> Result<(usize, Result<SourceEdit, Error>)> {
        let RepairTask { breakage, config, tokens_used } = &task;
        let checkout = breakage.checkout;
        let router = &*self.0;
        let route: Result<Vec<ModelCard>> =
            observe(host, Question::Route, router.route(&config.model.capabilities)).await?;
        let models = match route {
            Ok(models) => models.into(),
            Err(error) => return Ok((0, Err(error))),
        };
        let files = checkout.tracked()?;
        let ignored = async { files.iter().filter(|file| checkout.is_ignored(file)).cloned().collect::<Vec<_>>() };
        let ignored = observe(host, Question::Ignored, ignored).await?.into_iter().collect();
        let workspace = Workspace::new(breakage, files, &ignored);
        if sources::ranked(&workspace, breakage, "").iter().all(|site| site.is_read_only) {
            let why = format!("no file that a model may change imports {}, so there is no call site", breakage.package);
            return Ok((0, Err(Error::new("repair.no_call_site", why))));
        }
        let dialogue = Dialogue {
            router,
            host,
            config,
            models,
            turns: Vec::new(),
            tokens_used: *tokens_used,
            ceiling: usize::MAX,
        };
        Session::new(breakage, dialogue, workspace).run().await
    }

    fn brief(&self, breakage: &Breakage) -> Result<String> {
        let files = breakage.checkout.tracked()?;
        let ignored = files.iter().filter(|file| breakage.checkout.is_ignored(file)).cloned().collect();
        let workspace = Workspace::new(breakage, files, &ignored);
        Ok(brief::brief(&workspace, breakage, &workspace.censored(breakage.failure.clone())))
    }

    fn tampering(&self, change: &Comparison, ecosystem: Ecosystem, plan: &CheckPlan) -> Result<Vec<String>> {
        let Comparison { before, after, changed, .. } = change;
        let guard = Guard::new(&**before, language::of(ecosystem), plan, &before.tracked()?);
        let paths = changed.iter().filter_map(|file| file.below(before.project()));
        Ok(paths.filter_map(|path| Some(format!("{path} ({})", guard.tampering(path, &**after)?))).collect())
    }
}

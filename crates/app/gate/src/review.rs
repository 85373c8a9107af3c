//! One review: the scope, the two legs, and their merge.

use std::cmp::Reverse;
use std::sync::Arc;

use async_trait::async_trait;
use codegenie_authz::Examination;
use codegenie_ports::{GateConfig, ModelRouter, Review, SecurityGate, SourceReader, Sources};
use codegenie_types::{Error, GateFinding, GateReport, Leg, LineMark, Result, SCHEMA_VERSION, Unresolved, Verdict};

use crate::merge;
use crate::model::ModelLeg;
use crate::path;
use crate::scope::Scope;
use crate::suppress;
use crate::vocabulary::Vocabulary;

pub struct Gate {
    pub reader: Arc<dyn SourceReader>,
    pub router: Arc<dyn ModelRouter>,
    pub config: GateConfig,
}

#[async_trait]
impl SecurityGate for Gate {
    async fn review(
        &self,
        Review { tree, changes, files, removed, is_change, progress }: Review<'_>,
    ) -> Result<GateReport> {
        let (sources, GateConfig { model, rolls, depth, .. }) =
            (&*self.reader.open(tree.clone(), changes)?, &self.config);
        let mut report = GateReport::new(SCHEMA_VERSION, Verdict::Clean);
        let vocabulary = Vocabulary::read(sources, &files, &mut report.unresolved);
        let mut scope = Scope::new(sources, vocabulary, &files, is_change, *depth);
        scope.add_orphans(&*tree, &removed);
        let mut sightings = Vec::new();
        report.legs.push(Leg::Oracle);
        if *rolls > 0 && !scope.files.is_empty() && self.router.offers(&model.capabilities) {
            match self.router.route(&model.capabilities).await {
                Ok(models) => {
                    let leg = ModelLeg {
                        router: &*self.router,
                        config: &self.config,
                        models,
                        sources,
                        tree: &*tree,
                        progress,
                    };
                    sightings = leg.run(&mut scope, &mut report).await;
                }
                Err(error) => report.unresolved.push(Unresolved::new(String::new(), None, None, error.to_string())),
            }
        }

        let modules = scope.modules();
        let neighbours = if is_change && !scope.files.is_empty() { scope.neighbours(&*tree) } else { Vec::new() };
        let examined = std::thread::scope(|threads| {
            let thread = std::thread::Builder::new().stack_size(256 << 20);
            thread.spawn_scoped(threads, || codegenie_authz::examine(&modules, &neighbours, sources)).ok()?.join().ok()
        });
        let Examination { findings: proven, unresolved: doubts, handlers, effects } =
            examined.ok_or_else(|| Error::new("gate.failed", "the oracle could not finish"))?;
        (report.handlers, report.effects) = (handlers, effects);
        report.findings = merge::merge(proven, sightings, sources);
        report
            .findings
            .sort_by_cached_key(|it| (Reverse(it.severity), it.leg, Reverse(it.rolls), it.path.clone(), it.line));
        for finding in &mut report.findings {
            quote(finding, sources);
        }
        suppress::apply(&mut report, &modules, sources);

        let places = report.findings.iter().map(|it| &it.path).chain(doubts.iter().map(|it| &it.path));
        for place in places {
            scope.add(&path(place), "a handler runs through it and the files in scope".to_owned(), 0);
        }
        report.scope = scope.entries();
        report.unresolved.extend(scope.unresolved.into_iter().chain(doubts));
        report.unresolved.sort_by_cached_key(|it| (it.path.clone(), it.line, it.symbol.clone(), it.reason.clone()));
        report.unresolved.dedup();
        report.verdict = match (&report.findings[..], &report.unresolved[..]) {
            ([], []) => Verdict::Clean,
            ([], _) => Verdict::Incomplete,
            _ => Verdict::Flagged,
        };
        Ok(report)
    }
}

pub(crate) fn quote(finding: &mut GateFinding, sources: &dyn Sources) {
    let excerpt = |file: &str, line: u32| {
        let text = sources.text(&path(file)).unwrap_or_default();
        let line = text.lines().nth(line.saturating_sub(1) as usize).unwrap_or_default().trim();
        line[..line.floor_char_boundary(200)].to_owned()
    };
    finding.excerpt = excerpt(&finding.path, finding.line);
    let text = sources.text(&path(&finding.path)).unwrap_or_default();
    finding.mark = LineMark::of(&text, &[finding.line as usize].into()).into_values().next();
    for related in &mut finding.related {
        related.excerpt = excerpt(&related.path, related.line);
    }
}

//! A fleet's progress, table and exit code.

use std::sync::Arc;

use codegenie::Error;
use codegenie::internal::text::some_of;
use codegenie_fleet::{Entry, Fleet, Observer, Progress as Event, Status, Totals};

use crate::ui::output::{self, BAD, Exit, FAINT, GOOD, NOTICE, STRONG, plain, styled};
use crate::ui::progress::Progress;

pub(super) fn observer(progress: &Progress) -> Observer {
    let progress = progress.clone();
    Arc::new(move |event| match event {
        Event::Step(step) => progress.step(step),
        Event::Activity(activity) => progress.activity(activity),
    })
}

pub(super) fn exit(statuses: impl IntoIterator<Item = Status>) -> Exit {
    let statuses: Vec<_> = statuses.into_iter().collect();
    let order = [
        (Status::Failed, Exit::Failed),
        (Status::Waiting, Exit::NeedsPerson),
        (Status::Unfixed, Exit::NotPassed),
        (Status::Affected, Exit::NotPassed),
    ];
    order.into_iter().find(|(status, _)| statuses.contains(status)).map_or(Exit::Success, |(_, exit)| exit)
}

pub(super) fn table(Fleet { results, folder, .. }: &Fleet, totals: &Totals) -> Result<(), Error> {
    let mut width = None;
    let mut unread = Vec::new();
    results.entries(|entry| {
        unread.extend(entry.unread_lockfiles().into_iter().map(|path| format!("{path} in {}", entry.name)));
        width = width.max((!entry.is_quiet()).then(|| plain(&entry.name).chars().count().clamp(10, 60)));
        Ok(())
    })?;
    if let Some(width) = width {
        let heading = format!("{:8}  {:width$}  Before  After", "Status", "Repository");
        output::print(&(styled(FAINT, &heading) + "\n"));
        results.entries(|entry| {
            output::print(&if entry.is_quiet() { String::new() } else { row(&entry, width) + "\n" });
            Ok(())
        })?;
        output::print("\n");
    }
    let counts: Vec<_> = totals.by_status().map(|(status, count)| format!("{count} {status}")).collect();
    let Totals { repositories, findings_before: before, findings_after: after, .. } = totals;
    let merged = (after < before).then(|| format!(", and {after} with the branches merged"));
    let unknown = (totals.failed > 0).then_some("; what failed may have more");
    let lines = [
        ("Repositories", format!("{repositories}: {}", counts.join(", "))),
        ("Findings", format!("{before}{}{}", merged.unwrap_or_default(), unknown.unwrap_or_default())),
        ("Report", output::from_here(&folder.html())),
    ];
    let unread: Vec<_> = unread.iter().map(String::as_str).collect();
    let unread = (!unread.is_empty()).then(|| ("Not read", plain(&some_of(&unread))));
    for (label, text) in lines.into_iter().chain(unread) {
        output::print(&format!("{} {text}\n", styled(STRONG, &format!("{label:12}"))));
    }
    Ok(())
}

pub(super) fn row(entry: &Entry, width: usize) -> String {
    let style = match entry.status {
        Status::Fixed | Status::Clean => GOOD,
        Status::Waiting | Status::Affected => NOTICE,
        Status::Failed | Status::Unfixed => BAD,
    };
    let [before, after] = entry.counts();
    let status = styled(style, &format!("{:8}", entry.status));
    let name = plain(&entry.name);
    let line = format!("{status}  {name:width$}  {before:>6}  {after:>5}  {}", plain(&entry.outcome()));
    let hint = entry
        .hint
        .iter()
        .filter(|_| entry.status != Status::Fixed)
        .map(|it| format!("\n{:10}{}", "", styled(FAINT, it)));
    line.trim_end().to_owned() + &hint.collect::<String>()
}

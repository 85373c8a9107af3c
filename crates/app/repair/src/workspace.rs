//! The project as a model may see and change it. It is the commit and a set of edits, so no path reaches a disk.

use std::collections::{BTreeMap, HashSet};

use codegenie_ports::{Breakage, Checkout, TestResult};
use codegenie_types::{CheckPlan, Files, RepoPath, Result, is_secret, text};

use crate::guard::{Guard, committed, normalised};
use crate::language::{self, Language, Protection};
use crate::pattern;

const MAX_FILE_BYTES: usize = 1 << 20;

pub(crate) struct Workspace<'a> {
    checkout: &'a dyn Checkout,
    /// By their path from the project's folder, without those that git ignores.
    files: BTreeMap<String, RepoPath>,
    pub language: &'static dyn Language,
    guard: Guard<'a>,
    /// The lines of the files that are withheld, and the values in them.
    secrets: HashSet<String>,
    earlier: &'a Files,
    pub edits: Files,
}

/// Why a tool did nothing.
#[derive(Debug)]
pub(crate) enum Denial {
    /// Another call might work.
    Failed(String),
    /// It is against the rules.
    Refused(String),
}

impl<'a> Workspace<'a> {
    pub(crate) fn new(breakage: &'a Breakage, files: Vec<RepoPath>, ignored: &HashSet<RepoPath>) -> Self {
        let (checkout, language) = (breakage.checkout, language::of(breakage.ecosystem));
        let guard = Guard::new(checkout, language, &breakage.plan, &files);
        let entry = |file: RepoPath| Some((file.below(checkout.project())?.to_owned(), file));
        let mut files: BTreeMap<_, _> = files.into_iter().filter_map(entry).collect();
        let withheld = files.iter().filter(|(path, file)| ignored.contains(file) || is_secret(path, ""));
        let mut secrets = HashSet::new();
        for text in
            withheld.filter_map(|(path, _)| committed(checkout, path)).filter(|text| text.len() <= MAX_FILE_BYTES)
        {
            let values = pattern!(r"[=:]\s*\W?([\w+/.@:-]{8,})").captures_iter(&text).map(|found| found[1].to_owned());
            secrets.extend(text.lines().map(str::trim).filter(|line| line.len() >= 8).map(str::to_owned).chain(values));
        }
        files.retain(|path, file| !ignored.contains(file) && !path.split('/').any(|part| part == "node_modules"));
        Self { checkout, files, language, guard, secrets, earlier: &breakage.edited, edits: Files::new() }
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.keys().map(String::as_str)
    }

    /// `None` if it is outside the project.
    pub(crate) fn path_of<'f>(&self, file: &'f RepoPath) -> Option<&'f str> {
        file.below(self.checkout.project())
    }

    /// The files in the whole repository that an agent must not find. Yarn does not run without its settings, and tests
    /// often not without the example of a `.env`.
    pub(crate) fn withheld(&self, plan: &CheckPlan) -> Result<Vec<RepoPath>> {
        let is_example = |name: &str| pattern!(r"(?i)^\.env\.(example|sample|template|dist)$").is_match(name);
        let is_withheld = |file: &RepoPath| {
            let bytes = self.checkout.read(file).ok().flatten().filter(|bytes| bytes.len() <= MAX_FILE_BYTES);
            let text = String::from_utf8_lossy(bytes.as_deref().unwrap_or_default());
            let is_setting = pattern!(r"^\.(npmrc|yarnrc)").is_match(file.name());
            let is_harmless =
                is_example(file.name()) || (is_setting && !pattern!(r"(?i)auth|password|//\S+@").is_match(&text));
            self.checkout.is_ignored(file) || is_secret(if is_harmless { "" } else { file.as_str() }, &text)
        };
        let dotenv = plan.env_file.as_ref().filter(|source| !is_example(source.rsplit('/').next().unwrap_or_default()));
        let dotenv = dotenv.map(|_| self.checkout.project().child(".env"));
        Ok(self.checkout.paths()?.into_iter().filter(is_withheld).chain(dotenv).collect())
    }

    pub(crate) fn has(&self, path: &str) -> bool {
        self.files.contains_key(path)
    }

    /// Without the lines of its log that quote a withheld file, as Node does with the line that threw.
    pub(crate) fn censored(&self, check: TestResult) -> TestResult {
        let quotes = |line: &str| {
            let code = line.split_once('|').map_or(line, |(_, after_gutter)| after_gutter);
            let words = pattern!(r"[\w+/.@:-]{8,}").find_iter(line).map(|word| word.as_str());
            words.chain([line, code].map(str::trim)).any(|it| self.secrets.contains(it))
        };
        let log = text::last_lines(&check.log, usize::MAX);
        let log =
            log.lines().flat_map(|line| [if quotes(line) { "[withheld]" } else { line }, "\n"]).collect::<String>();
        TestResult {
            log: if is_secret("", &log) { "[withheld: it holds a private key]".to_owned() } else { log },
            ..check
        }
    }

    /// The usual form of a path that a model gave.
    pub(crate) fn resolve(path: &str) -> Result<String, Denial> {
        let inside = RepoPath::default().join(path.trim()).map(|path| path.to_string());
        inside.ok_or_else(|| Denial::Refused(format!("{path} is outside the project; give a path from its folder")))
    }

    /// A file as a model is shown it.
    pub(crate) fn shown(&self, path: &str) -> Result<String, Denial> {
        self.text(path).map(|(_, text)| normalised(&text))
    }

    pub(crate) fn protection(&self, path: &str) -> Option<Protection> {
        self.guard.protection(path)
    }

    /// Replaces the one place that has `find`. The file keeps its own line endings.
    pub(crate) fn edit(&mut self, path: &str, find: &str, replace: &str) -> Result<(), Denial> {
        let (file, before) = self.editable(path)?;
        let is_crlf = before.contains("\r\n") && (!find.contains('\n') || !before.contains(&normalised(find)));
        let [find, replace] =
            [find, replace].map(|it| normalised(it).replace('\n', if is_crlf { "\r\n" } else { "\n" }));
        let after = match before.matches(&find).count() {
            _ if find.trim().is_empty() => Err("the text to find is blank".to_owned()),
            _ if find == replace => Err("the replacement is the same as the text to find".to_owned()),
            0 => Err(format!("{path} does not have that text; copy it exactly from the file as it is now")),
            1 => Ok(before.replacen(&find, &replace, 1)),
            count => Err(format!("{path} has that text {count} times; include more of what is around it")),
        };
        self.put(path, file, &before, after.map_err(Denial::Failed)?)
    }

    /// Replaces all of a file. That keeps its byte order mark, and its line endings unless those are mixed.
    pub(crate) fn rewrite(&mut self, path: &str, text: &str) -> Result<(), Denial> {
        let (file, before) = self.editable(path)?;
        let mark = if before.starts_with('\u{feff}') { "\u{feff}" } else { "" };
        let text = match before.matches("\r\n").count() {
            0 => normalised(text),
            all if all == before.matches('\n').count() => normalised(text).replace('\n', "\r\n"),
            _ => text.trim_start_matches('\u{feff}').to_owned(),
        };
        self.put(path, file, &before, format!("{mark}{text}"))
    }

    fn editable(&self, path: &str) -> Result<(RepoPath, String), Denial> {
        match self.protection(path) {
            Some(why) => Err(Denial::Refused(format!("{path} may not be changed: {why}"))),
            None => self.text(path),
        }
    }

    fn put(&mut self, path: &str, file: RepoPath, before: &str, after: String) -> Result<(), Denial> {
        if let Some(why) = self.language.sabotage(&normalised(before), &normalised(&after)) {
            return Err(Denial::Refused(format!("{path} may not be changed that way: {why}")));
        }
        self.edits.remove(&file);
        if self.text(path)?.1 != after {
            self.edits.insert(file, after.into());
        }
        Ok(())
    }

    fn text(&self, path: &str) -> Result<(RepoPath, String), Denial> {
        let withheld = || Denial::Refused(format!("{path} is not a file of the project's that may be shown"));
        let file = self.files.get(path).ok_or_else(withheld)?;
        let edited = self.edits.get(file).or(self.earlier.get(file)).map(|text| text.as_bytes().to_vec());
        let bytes = edited.or_else(|| self.checkout.read(file).ok()?).filter(|bytes| bytes.len() <= MAX_FILE_BYTES);
        let text = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
        let text = text.ok_or_else(|| Denial::Failed(format!("{path} is not UTF-8 text of at most 1 MiB")))?;
        if is_secret(path, &text) { Err(withheld()) } else { Ok((file.clone(), text)) }
    }
}

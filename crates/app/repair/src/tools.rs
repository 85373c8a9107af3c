//! The four tools.

use codegenie_ledger::Event;
use codegenie_ports::{RepairHost, TestResult, ToolCall, ToolSpec};
use codegenie_types::{Files, Receipt, Result, Tool, text};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::task::gist;
use crate::workspace::{Denial, Workspace};

const MAX_MATCHES: usize = 50;

pub(crate) fn spec(tool: Tool) -> ToolSpec {
    let (description, parameters): (_, &[_]) = match tool {
        Tool::ReadFile => (
            "Reads a file, by its path from the project's folder. For a long one, give a `line` to start at.",
            &["path"],
        ),
        Tool::Search => ("Lists the project's lines that have this exact text.", &["text"]),
        Tool::EditFile => ("Replaces `find`, which must occur exactly once in the file.", &["path", "find", "replace"]),
        _ => ("Installs the project with the edits so far, and runs its tests.", &[]),
    };
    let mut properties: Map<_, _> =
        parameters.iter().map(|name| ((*name).to_owned(), json!({"type": "string"}))).collect();
    properties.extend((tool == Tool::ReadFile).then(|| ("line".to_owned(), json!({"type": "integer"}))));
    let parameters = json!({"type": "object", "properties": properties, "required": parameters});
    ToolSpec { name: tool.to_string(), description: description.to_owned(), parameters }
}

#[derive(Deserialize)]
#[serde(tag = "name", content = "arguments", rename_all = "snake_case")]
enum Call {
    ReadFile { path: String, line: Option<usize> },
    Search { text: String },
    EditFile { path: String, find: String, replace: String },
    RunTests {},
}

pub(crate) struct Tools<'a> {
    pub workspace: Workspace<'a>,
    pub allowed: &'a [Tool],
    pub host: &'a dyn RepairHost,
    /// The edits that were last tested, and the result.
    pub tested: (Files, TestResult),
}

/// What a call gives the model, and the files that it touched.
type Output = Result<(String, Vec<String>), Denial>;

impl Tools<'_> {
    /// Leaves a receipt. Returns the text for the model, and whether the call worked.
    pub(crate) async fn call(&mut self, call: &ToolCall) -> Result<(String, bool)> {
        let output = match self.parse(call) {
            Ok(Call::ReadFile { path, line }) => self.read(&path, line.unwrap_or(1)),
            Ok(Call::Search { text }) => self.search(&text),
            Ok(Call::EditFile { path, find, replace }) => self.edit(&path, &find, &replace),
            Ok(Call::RunTests {}) => self.test().await?,
            Err(denial) => Err(denial),
        };
        let (exit_code, text, paths) = match output {
            Ok((text, paths)) => (0, text, paths),
            Err(Denial::Failed(why)) => (1, why, Vec::new()),
            Err(Denial::Refused(why)) => (Receipt::REFUSED, format!("Refused: {why}"), Vec::new()),
        };
        let line = |text: &str| text[..text.floor_char_boundary(200)].lines().next().unwrap_or_default().to_owned();
        self.host.emit(Event::ToolCalled(Receipt::new(line(&call.name), exit_code, paths, line(&text))))?;
        Ok((text, exit_code == 0))
    }

    fn parse(&self, ToolCall { name, arguments, .. }: &ToolCall) -> Result<Call, Denial> {
        if !self.allowed.iter().any(|tool| tool.as_str() == name) {
            return Err(Denial::Refused(format!("{name} is not among the allowed tools")));
        }
        let arguments = serde_json::from_str(if arguments.trim().is_empty() { "{}" } else { arguments });
        let call = arguments.and_then(|it: Value| serde_json::from_value(json!({"name": name, "arguments": it})));
        call.map_err(|error| Denial::Failed(format!("the arguments are wrong: {error}")))
    }

    fn read(&self, path: &str, line: usize) -> Output {
        let path = Workspace::resolve(path)?;
        let text: String = self.workspace.shown(&path)?.split_inclusive('\n').skip(line.saturating_sub(1)).collect();
        Ok((format!("Read {path}\n{text}"), vec![path]))
    }

    fn search(&self, text: &str) -> Output {
        if text.trim().is_empty() {
            return Err(Denial::Failed("the text is blank".to_owned()));
        }
        let (mut lines, mut paths) = (Vec::new(), Vec::new());
        for path in self.workspace.paths() {
            let contents = self.workspace.shown(path).unwrap_or_default();
            for (number, line) in (1..).zip(contents.lines()).filter(|(_, line)| line.contains(text)) {
                if lines.len() == MAX_MATCHES {
                    return Ok((format!("Found more than these {MAX_MATCHES} lines\n{}", lines.join("\n")), paths));
                }
                lines.push(format!("{path}:{number}: {}", &line[..line.floor_char_boundary(200)]));
                paths.push(path.to_owned());
                paths.dedup();
            }
        }
        Ok((format!("Found {}\n{}", text::counted(lines.len(), "line", "lines"), lines.join("\n")), paths))
    }

    fn edit(&mut self, path: &str, find: &str, replace: &str) -> Output {
        let path = Workspace::resolve(path)?;
        self.workspace.edit(&path, find, replace)?;
        Ok((format!("Edited {path}"), vec![path]))
    }

    async fn test(&mut self) -> Result<Output> {
        let edits = &self.workspace.edits;
        if *edits != self.tested.0 {
            let Some(check) = self.host.test(edits).await? else {
                return Ok(Err(Denial::Refused("the run's budget of test runs is spent".to_owned())));
            };
            self.tested = (edits.clone(), self.workspace.censored(check));
        }
        let TestResult { passed, detail, log } = &self.tested.1;
        Ok(if *passed {
            Ok((detail.clone(), Vec::new()))
        } else {
            Err(Denial::Failed(format!("{detail}\n{}", gist(log))))
        })
    }
}

//! The edits of a model that cannot call tools.

use codegenie_ports::ToolCall;
use codegenie_types::Tool;
use serde_json::json;

use crate::pattern;

pub(crate) const FORMAT: &str = "Answer with one block for each edit, in exactly this form:

FILE: path/of/the/file.js
<<<<<<< FIND
lines copied exactly from the file, which occur in it once
=======
the lines to put in their place
>>>>>>> REPLACE";

/// Each block, as the call that it stands for. One without a `FILE:` line is for the file before it.
pub(crate) fn edits(reply: &str) -> Vec<ToolCall> {
    let reply = reply.replace("\r\n", "\n");
    let piece = pattern!(
        r"(?msx) ^ [\x20\#*]* FILE: ([^\n]+) $
            | ^ <{5,}[^\n]*\n (.*?) \n ={5,}\x20*\n (?: (.*?) \n )?? >{5,}"
    );
    let mut calls = Vec::new();
    let mut path = "";
    for found in piece.captures_iter(&reply) {
        let [file, find, replace] = [1, 2, 3].map(|group| found.get(group).map(|it| it.as_str()));
        path = file.map_or(path, |file| file.trim_matches([' ', '`', '*']));
        let arguments = find.map(|find| json!({"path": path, "find": find, "replace": replace.unwrap_or_default()}));
        let call = |arguments: serde_json::Value| ToolCall {
            id: String::new(),
            name: Tool::EditFile.to_string(),
            arguments: arguments.to_string(),
        };
        calls.extend(arguments.map(call));
    }
    calls
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_blocks_among_prose_and_fences() {
        let reply = "Sure.\r\n**FILE: `a.js`**\r\n```js\r\n<<<<<<< FIND\r\n  a\r\n  b\r\n=======\r\n  c\r\n>>>>>>> REPLACE\r\n```\n\
            <<<<<<< SEARCH\nd\n=======\n>>>>>>> REPLACE\nFILE: b.js\n<<<<<<< FIND\ncut off\n=======\nhere";
        let calls: Vec<_> = edits(reply).into_iter().map(|call| call.arguments).collect();
        assert_eq!(
            calls,
            [r#"{"path":"a.js","find":"  a\n  b","replace":"  c"}"#, r#"{"path":"a.js","find":"d","replace":""}"#]
        );
    }
}

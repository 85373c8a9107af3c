//! Takes a line for `sh` apart, as far as that is possible without changing what it does.

/// Commands that change the shell for those after them, or that begin a larger construct.
const KEYWORDS: [&str; 14] =
    ["export", "source", ".", "set", "unset", "eval", "trap", "exit", "pushd", "if", "for", "while", "case", "{"];

/// The commands that `&&` joins. A line with any other flow of control is one command.
pub fn commands(line: &str) -> Vec<&str> {
    let line = line.trim();
    let (mut commands, mut start) = (Vec::new(), 0);
    for (at, c) in unquoted(line) {
        let (before, rest) = line.split_at(at);
        match c {
            _ if at < start => {}
            '&' if rest.starts_with("&&") => {
                commands.push(line[start..at].trim());
                start = at + 2;
            }
            '&' if before.ends_with(['>', '<']) => {}
            '|' if !rest.starts_with("||") => {}
            '&' | '|' | ';' | '\n' | '#' => return vec![line],
            _ => {}
        }
    }
    commands.push(line[start..].trim());
    let changes_shell = |command: &&str| {
        words(command).into_iter().find(|word| !is_assignment(word)).is_none_or(|first| KEYWORDS.contains(&first))
    };
    if commands.iter().any(changes_shell) { vec![line] } else { commands }
}

/// The words of a command, each with its quotes.
pub fn words(command: &str) -> Vec<&str> {
    let gaps = unquoted(command).into_iter().filter(|(_, c)| c.is_ascii_whitespace()).map(|(at, _)| at);
    let mut start = 0;
    let word = |end| &command[std::mem::replace(&mut start, end + 1)..end];
    gaps.chain([command.len()]).map(word).filter(|word| !word.is_empty()).collect()
}

/// Whether it is one program with its arguments: no pipe, no redirection and no flow of control.
pub fn is_simple(command: &str) -> bool {
    unquoted(command).iter().all(|(_, c)| !"&|;<>\n".contains(*c))
}

/// What is inside a command that is all in parentheses.
pub fn subshell(command: &str) -> Option<&str> {
    command.strip_prefix('(')?.strip_suffix(')').filter(|_| unquoted(command).is_empty())
}

pub fn is_assignment(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, _)| name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_'))
}

pub fn bare(word: &str) -> &str {
    word.trim_matches(['"', '\''])
}

/// The characters that are in no quotes and no parentheses, and after no backslash.
fn unquoted(line: &str) -> Vec<(usize, char)> {
    let (mut found, mut quote, mut depth) = (Vec::new(), None, 0_usize);
    let mut characters = line.char_indices();
    while let Some((at, c)) = characters.next() {
        match (quote, c) {
            (Some(open), _) if open == c => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => _ = characters.next(),
            (Some(_), _) => {}
            (None, '"' | '\'' | '`') => quote = Some(c),
            (None, '(') => depth += 1,
            (None, ')') => depth = depth.saturating_sub(1),
            (None, _) => found.extend((depth == 0).then_some((at, c))),
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_chain_is_taken_apart() {
        assert_eq!(commands("a 2>&1 | b&&c 'x && y' && (d && e)"), ["a 2>&1 | b", "c 'x && y'", "(d && e)"]);
        for whole in ["a && b || c", "a; b && c", "a & b && c", "export A=1 && b", "A=1 && b", "a &&", "a # && b"] {
            assert_eq!(commands(whole), [whole]);
        }
    }

    #[test]
    fn words_keep_their_quotes() {
        assert_eq!(words(r#" A="b c"  é $(e f) g\ h"#), [r#"A="b c""#, "é", "$(e f)", r"g\ h"]);
    }
}

//! Keeps text from advisories, packages and test logs from acting as anything but text.

use std::fmt::Write;

/// Spells out the control and text-direction characters that could rewrite a terminal. Tabs and newlines stay.
pub fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        let reorders =
            matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || (c.is_control() && c != '\n' && c != '\t') {
            out.extend(c.escape_unicode());
        } else {
            out.push(c);
        }
    }
    out
}

/// [`printable`], on one line, so that it cannot pass for a line of codegenie's own or for a commit trailer.
pub fn one_line(text: &str) -> String {
    printable(&text.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// One line of Markdown that shows `text` and forms no link, tag, table cell, mention or reference.
pub fn markdown(text: &str) -> String {
    let mut out = String::new();
    let text = one_line(text).replace("://", ":\u{200b}//").replace("www.", "www\u{200b}.");
    for (at, c) in text.char_indices() {
        // `!1` is a pull request on GitLab and Gitea, `%1` a milestone, and `GH-1` an issue.
        let is_sigil = matches!(c, '!' | '%') || (c == '-' && text[..at].ends_with("GH"));
        match c {
            _ if is_sigil && text[at + 1..].starts_with(char::is_alphanumeric) => out.extend([c, '\u{200b}']),
            '@' | '#' => _ = write!(out, "\\{c}\u{200b}"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '~' | '&' | '$' => out.extend(['\\', c]),
            _ => out.push(c),
        }
    }
    out
}

/// An inline code span that `text` cannot close, and that is safe in a table cell.
pub fn code_span(text: &str) -> String {
    format!("`{}`", one_line(text).replace('`', "'").replace('|', "\\|"))
}

/// A fenced block that `text` cannot close.
pub fn code_block(text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}text\n{}\n{fence}", printable(text.trim_end()))
}

pub fn without_colours(log: &str) -> String {
    let mut pieces = log.split("\x1b[");
    let start = pieces.next();
    let after_code = |piece| str::trim_start_matches(piece, |c: char| c.is_ascii_digit() || c == ';').get(1..);
    start.into_iter().chain(pieces.filter_map(after_code)).collect()
}

/// The last `count` lines of a log, without its colours. It cuts long lines, so take any secrets out first.
pub fn last_lines(log: &str, count: usize) -> String {
    let log = without_colours(log);
    let lines: Vec<_> = log.trim_end().lines().map(|line| &line[..line.floor_char_boundary(400)]).collect();
    lines[lines.len().saturating_sub(count)..].join("\n")
}

/// The first port number in a log that comes straight after `words`.
pub fn port_after(log: &str, words: &str) -> Option<u16> {
    log.split(words).skip(1).find_map(|rest| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok())
}

/// So that it can be pasted into a shell.
pub fn shell_word(text: &str) -> String {
    let is_plain = !text.is_empty() && text.bytes().all(|it| it.is_ascii_alphanumeric() || b"/._-:".contains(&it));
    if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// `a, b, c and 4 more`.
pub fn some_of(names: &[&str]) -> String {
    match names.split_at_checked(3) {
        Some((first, rest @ [_, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

/// `1 package`, `2 packages`.
pub fn counted(count: impl TryInto<u64>, one: &str, many: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    format!("{count} {}", if count == 1 { one } else { many })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_cannot_reach_a_terminal() {
        assert_eq!(printable("a\x1b[2J\r\u{202e}\u{9b}\tb\r\n"), "a\\u{1b}[2J\\u{d}\\u{202e}\\u{9b}\tb\n");
        assert_eq!(one_line("a\n\nSigned-off-by: x"), "a Signed-off-by: x");
    }

    #[test]
    fn a_log_loses_its_start_and_its_colours() {
        assert_eq!(last_lines("one\n\x1b[1;31mtwo\x1b[0m\nthree\n\n", 2), "two\nthree");
    }

    #[test]
    fn markup_stays_text() {
        assert_eq!(markdown("<img> [a](b) |"), r"\<img\> \[a\](b) \|");
        assert!(!markdown("@team fixes #1 at https://x").contains("@team"));
        assert!(!markdown("see https://x").contains("://"));
        assert_eq!(markdown("!1 %v1 GH-1 5% a-1!").replace('\u{200b}', "·"), "!·1 %·v1 GH-·1 5% a-1!");
        assert_eq!(code_span("a`|b"), r"`a'\|b`");
        assert_eq!(code_block("````\nx"), "`````text\n````\nx\n`````");
    }
}

//! Cuts text down to the parts that matter.

const GAP: &str = "[...]\n";
/// A longer line is data or minified code.
const LONGEST_LINE: usize = 500;

/// At most `room` bytes of `text`: the lines nearest to those in `focus`, or else the first. Lines count from 0.
pub(crate) fn excerpt(text: &str, focus: &[usize], room: usize) -> String {
    if text.len() <= room {
        return text.to_owned();
    }
    let lines: Vec<_> = text.lines().map(|line| &line[..line.floor_char_boundary(LONGEST_LINE)]).collect();
    let focus = if focus.is_empty() { &[0] } else { &focus[..focus.len().min(32)] };
    let mut nearest: Vec<_> = (0..lines.len()).collect();
    nearest.sort_by_cached_key(|line| focus.iter().enumerate().map(|(rank, it)| (it.abs_diff(*line), rank)).min());

    let mut is_kept = vec![false; lines.len()];
    let mut size = GAP.len();
    for line in nearest {
        let opens_a_gap = !is_kept[line.saturating_sub(1)] && is_kept.get(line + 1) != Some(&true);
        size += lines[line].len() + 1 + if opens_a_gap { GAP.len() } else { 0 };
        if size > room {
            break;
        }
        is_kept[line] = true;
    }
    if !is_kept.contains(&true) {
        return String::new();
    }
    let marked: Vec<_> = lines.into_iter().zip(is_kept).collect();
    let run = |run: &[(&str, bool)]| {
        if run[0].1 { run.iter().flat_map(|(line, _)| [*line, "\n"]).collect() } else { GAP.to_owned() }
    };
    marked.chunk_by(|a, b| a.1 == b.1).map(run).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_what_is_around_each_focus() {
        let text = (0..100).map(|line| format!("line {line:02}\n")).collect::<Vec<_>>().concat();
        let expected = "[...]\nline 19\nline 20\nline 21\n[...]\nline 69\nline 70\nline 71\n[...]\n";
        assert_eq!(excerpt(&text, &[20, 70], expected.len()), expected);
        assert_eq!(excerpt(&text, &[], 30), "line 00\nline 01\n[...]\n");
        assert_eq!(excerpt(&text, &[500], 5), "");
    }
}

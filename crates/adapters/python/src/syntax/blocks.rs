//! A lockfile's text, cut into one block for each entry and others for what is around them.

use std::collections::BTreeSet;
use std::fmt;

use codegenie_types::PackageName;

use super::requirement::name;
use super::requirements_file::RequirementsFile;

pub(crate) struct Blocks<'a>(Vec<Block<'a>>);

#[derive(Clone)]
pub(crate) struct Block<'a> {
    /// `None` unless it is an entry.
    pub package: Option<PackageName>,
    pub text: &'a str,
}

impl<'a> Block<'a> {
    /// The first string with this key, as the package managers write it.
    pub(crate) fn value(&self, key: &str) -> Option<&'a str> {
        let value = self.text.lines().find_map(|line| line.strip_prefix(key)?.trim_start().strip_prefix('='))?;
        value.split(['"', '\'']).nth(1)
    }

    /// What makes it the same entry in another lockfile, or the same table.
    fn identity(&self) -> (&Option<PackageName>, Option<&str>) {
        let first_word = || self.text.split_whitespace().next();
        (&self.package, if self.package.is_some() { self.value("version") } else { first_word() })
    }
}

impl<'a> Blocks<'a> {
    /// The first is the comment at the top. The blank line between two tables goes with the second.
    pub(crate) fn of_toml(text: &'a str) -> Self {
        let is_entry = |line: &str| matches!(line.trim(), "[[package]]" | "[[packages]]");
        let (mut cuts, mut at) = (vec![0], 0);
        for line in text.split_inclusive('\n') {
            if is_entry(line) || line.trim() == "[metadata]" || (cuts.len() == 1 && !line.starts_with('#')) {
                let is_after_blank = text[..at].ends_with("\n\n") && cuts.last() < Some(&at);
                cuts.push(at - usize::from(is_after_blank));
            }
            at += line.len();
        }
        cuts.push(text.len());
        let block = |cut: &[usize]| {
            let block = Block { package: None, text: &text[cut[0]..cut[1]] };
            let is_entry = block.text.trim_start().lines().next().is_some_and(is_entry);
            Block { package: block.value("name").filter(|_| is_entry).and_then(name), ..block }
        };
        Self(cuts.windows(2).map(block).collect())
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Block<'a>> {
        self.0.iter()
    }

    pub(crate) fn retain(&mut self, keep: impl Fn(&Block) -> bool) {
        self.0.retain(keep);
    }

    pub(crate) fn same_as(&self, other: &Block) -> Option<&Block<'a>> {
        self.iter().find(|block| block.identity() == other.identity())
    }

    /// The packages with an entry here that `other` lacks, or words differently.
    pub(crate) fn differing(&self, other: &Self) -> BTreeSet<PackageName> {
        let texts: BTreeSet<_> = other.iter().map(|block| block.text).collect();
        self.iter().filter(|block| !texts.contains(block.text)).filter_map(|block| block.package.clone()).collect()
    }

    /// `new`, in this one's words wherever it says no more than `plain` does. A package manager has made both of this one:
    /// `new` with a change, and `plain` without.
    pub(crate) fn grafted(&self, new: &Self, plain: &Self) -> Self {
        let block = |block: &Block<'a>| {
            let is_unchanged = plain.same_as(block).is_some_and(|same| same.text == block.text);
            self.same_as(block).filter(|_| is_unchanged).unwrap_or(block).clone()
        };
        Self(self.0.first().cloned().into_iter().chain(new.iter().skip(1).map(block)).collect())
    }

    /// The `taken` packages as they are in `new`, and all else as it is here.
    pub(crate) fn towards(&self, new: &Self, taken: &BTreeSet<PackageName>) -> Self {
        let is_taken = |block: &Block| block.package.as_ref().is_some_and(|it| taken.contains(it));
        let mut blocks = self.0.clone();
        for package in taken {
            let is_own = |block: &Block| block.package.as_ref() == Some(package);
            let is_later = |block: &Block| block.package.as_ref() > Some(package);
            let place = blocks.iter().position(is_own).or(blocks.iter().position(is_later));
            let place =
                place.unwrap_or_else(|| blocks.iter().rposition(|it| it.package.is_some()).map_or(0, |at| at + 1));
            blocks.retain(|block| !is_own(block));
            blocks.splice(place..place, new.iter().filter(|block| is_taken(block) && is_own(block)).cloned());
        }
        Self(blocks)
    }
}

impl RequirementsFile {
    pub(crate) fn blocks(&self) -> Blocks<'_> {
        let (mut blocks, mut at) = (Vec::new(), 0);
        for line in &self.lines {
            // The last may have no line end, and so none has its own.
            let text = self.text[line.span.clone()].trim_end_matches('\n');
            let start = line.span.start.saturating_sub(1).max(at);
            blocks.push(Block { package: None, text: &self.text[at..start] });
            at = line.span.start + text.len();
            blocks.push(Block { package: Some(line.requirement.name.clone()), text: &self.text[start..at] });
        }
        blocks.push(Block { package: None, text: &self.text[at..] });
        Blocks(blocks)
    }
}

impl fmt::Display for Blocks<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.iter().try_for_each(|block| f.write_str(block.text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From `"name version remark, ..."`.
    fn lock(writer: &str, entries: &str) -> String {
        let entry = |text: &str| {
            let [name, version, remark] = text.split(' ').collect::<Vec<_>>()[..] else { panic!() };
            format!("\n[[package]]\nname = \"{name}\"\nversion = \"{version}\"\n# {remark}\n")
        };
        format!("# By {writer}\n{}\n[metadata]\n", entries.split(", ").map(entry).collect::<String>())
    }

    #[test]
    fn a_graft_takes_the_change_and_none_of_the_rewording() {
        let texts = [
            lock("old", "a 1 old, b 1 old, c 1 old, d 1 old"),
            lock("new", "a 1 new, b 2 new, bb 1 new, c 1 changed"),
            lock("new", "a 1 new, b 1 new, c 1 new, d 1 new"),
        ];
        let [old, new, plain] = texts.each_ref().map(|it| Blocks::of_toml(it));
        assert_eq!(old.grafted(&new, &plain).to_string(), lock("old", "a 1 old, b 2 new, bb 1 new, c 1 changed"));
        let taken = ["bb", "d"].map(|it| it.parse().unwrap()).into();
        assert_eq!(old.towards(&new, &taken).to_string(), lock("old", "a 1 old, b 1 old, bb 1 new, c 1 old"));
    }
}

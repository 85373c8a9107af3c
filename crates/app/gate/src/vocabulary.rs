//! The words that make an import critical.

use codegenie_authz::words;
use codegenie_ports::{Sources, yaml_documents};
use codegenie_types::{RepoPath, Unresolved};
use serde::Deserialize;

const STEMS: &str = "claim lock guard settle payout refund charge transfer release mediat authoriz verif reserve consume \
    debit credit ledger escrow hold webhook idempoten";
const PREFIXES: [&str; 5] = ["", "un", "re", "pre", "with"];
const MAX_BYTES: usize = 256 << 10;

pub(crate) struct Vocabulary(Vec<String>);

#[derive(Deserialize)]
struct File {
    gate: Option<Section>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Section {
    vocabulary: Option<Vec<String>>,
}

impl Vocabulary {
    /// With the words of each `codegenie.yaml` above one of the files. Those are untrusted, and so can only add.
    /// One that is malformed, such as a test's fixture, leaves the review incomplete and does not end it.
    pub(crate) fn read(sources: &dyn Sources, files: &[RepoPath], unresolved: &mut Vec<Unresolved>) -> Self {
        let mut stems: Vec<_> = STEMS.split(' ').map(str::to_owned).collect();
        let folders = files.iter().flat_map(|file| std::iter::successors(file.parent(), RepoPath::parent));
        for path in folders.map(|folder| folder.child("codegenie.yaml")).collect::<std::collections::BTreeSet<_>>() {
            let Ok(text) = sources.text(&path) else { continue };
            match added(&text) {
                Ok(added) => stems.extend(added.iter().map(|it| it.trim().to_lowercase()).filter(|it| !it.is_empty())),
                Err(why) => {
                    let reason = format!("its vocabulary could not be read: {why}");
                    unresolved.push(Unresolved::new(path.to_string(), None, None, reason));
                }
            }
        }
        Self(stems)
    }

    pub(crate) fn matches(&self, name: &str) -> bool {
        let words: Vec<_> = words::parts(name).map(str::to_lowercase).collect();
        let mut bare = words.iter().flat_map(|word| PREFIXES.iter().filter_map(|prefix| word.strip_prefix(prefix)));
        bare.any(|word| self.0.iter().any(|stem| word.starts_with(stem)))
    }
}

fn added(text: &str) -> Result<Vec<String>, String> {
    if text.len() > MAX_BYTES {
        return Err(format!("it is larger than the limit of {} KiB", MAX_BYTES >> 10));
    }
    let documents = yaml_documents::<Option<File>>(text)?;
    Ok(documents.into_iter().filter_map(|it| it?.gate?.vocabulary).flatten().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_must_start_with_a_stem() {
        let vocabulary = Vocabulary(STEMS.split(' ').map(str::to_owned).collect());
        let critical = "claimWebhookEvent unlock reclaimSeat preauthorize withhold withLock IDEMPOTENCY_KEY isVerified";
        assert_eq!(critical.split(' ').find(|name| !vocabulary.matches(name)), None);
        assert_eq!(
            "blockSize threshold clock disclaimer placeholder".split(' ').find(|name| vocabulary.matches(name)),
            None
        );
    }
}

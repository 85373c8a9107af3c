//! Fetches OSV's export: the whole zip, or the records that `modified_id.csv` lists as newer than the index.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use codegenie_types::AdvisoryId;
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use reqwest::{Client, Response};
use url::Url;

use crate::Progress;

const MAX_ARCHIVE_BYTES: u64 = 4 << 30;
/// Past this many changes, one zip is quicker than a request for each.
const MAX_CHANGES: usize = 2000;
const PARALLEL_REQUESTS: usize = 16;

pub(crate) struct Export<'a> {
    client: Client,
    zip: &'a Url,
    progress: &'a (dyn Fn(Progress) + Send + Sync),
}

impl<'a> Export<'a> {
    pub(crate) fn at(zip: &'a Url, progress: &'a (dyn Fn(Progress) + Send + Sync)) -> io::Result<Self> {
        let client = Client::builder().connect_timeout(Duration::from_secs(15)).read_timeout(Duration::from_mins(1));
        Ok(Self { client: client.build().map_err(http)?, zip, progress })
    }

    async fn get(&self, url: Url) -> io::Result<Response> {
        self.client.get(url).send().await.and_then(Response::error_for_status).map_err(http)
    }

    async fn sibling(&self, name: &str) -> io::Result<Response> {
        self.get(self.zip.join(name).map_err(io::Error::other)?).await
    }

    /// The zip, in a nameless file in `folder`.
    pub(crate) async fn archive(&self, folder: &Path) -> io::Result<File> {
        let mut response = self.get(self.zip.clone()).await?;
        let (mut file, mut done, total) = (tempfile::tempfile_in(folder)?, 0, response.content_length());
        while let Some(chunk) = response.chunk().await.map_err(http)? {
            done += chunk.len() as u64;
            if done.max(total.unwrap_or(0)) > MAX_ARCHIVE_BYTES {
                return Err(io::Error::other(format!("larger than the limit of {} GiB", MAX_ARCHIVE_BYTES >> 30)));
            }
            file.write_all(&chunk)?;
            (self.progress)(Progress::Downloading { done, total });
        }
        Ok(file)
    }

    /// The ids changed after `since`. `None` if the whole zip is the better or the only way.
    pub(crate) async fn changed(&self, since: Timestamp) -> Option<Vec<AdvisoryId>> {
        let mut response = self.sibling("modified_id.csv").await.ok()?;
        let (mut pending, mut ids) = (Vec::new(), Vec::new());
        // The list is newest first, so reading stops at the first line that is not new.
        loop {
            let chunk = response.chunk().await.ok()?;
            pending.extend(chunk.as_deref().unwrap_or(b"\n"));
            let whole_lines = pending.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1);
            for line in String::from_utf8_lossy(pending.drain(..whole_lines).as_slice()).split_whitespace() {
                let (modified, id) = line.split_once(',')?;
                if modified.parse::<Timestamp>().ok()? <= since {
                    return Some(ids);
                }
                ids.push(id.parse().ok()?);
            }
            // A list that ends without reaching what the index has does not describe this export.
            if chunk.is_none() || ids.len() > MAX_CHANGES {
                return None;
            }
        }
    }

    /// Each record's file name and text.
    pub(crate) async fn records(&self, ids: Vec<AdvisoryId>) -> io::Result<Vec<(String, String)>> {
        let total = ids.len() as u64;
        let fetch = async |id| {
            let name = format!("{id}.json");
            let text = self.sibling(&name).await?.text().await.map_err(http)?;
            Ok((name, text))
        };
        let records = stream::iter(ids).map(fetch).buffered(PARALLEL_REQUESTS).zip(stream::iter(1..));
        let count = |(record, done)| {
            (self.progress)(Progress::Importing { done, total });
            record
        };
        records.map(count).try_collect().await
    }
}

fn http(error: reqwest::Error) -> io::Error {
    io::Error::other(error.without_url())
}

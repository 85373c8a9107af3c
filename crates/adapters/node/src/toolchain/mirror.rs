//! Downloads an official build of Node.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use codegenie_ports::Session;
use codegenie_support::Host;
use codegenie_support::answer::authority;
use codegenie_types::{Error, Result, Version};
use flate2::read::GzDecoder;
use serde::Deserialize;

use super::{installed, platform, unpack};
use crate::Settings;
use crate::registry::{Integrity, Upstream};
use crate::settings::{Layer, base_url};

const OFFICIAL: &str = "https://nodejs.org/dist/";

pub(super) struct Mirror {
    upstream: Upstream,
    into: PathBuf,
}

impl Mirror {
    pub(super) fn new(host: &Host, session: &Session) -> Result<Self> {
        let given = host.env.get("CODEGENIE_NODE_MIRROR").filter(|it| !it.is_empty()).or(host.node_mirror.as_ref());
        let base = base_url("node_mirror", given.map_or(OFFICIAL, String::as_str))?;
        // The checksums come the same way as the program, so the certificate is all that vouches for it.
        let strict = Layer::new("codegenie", [("strict-ssl".to_owned(), "true".to_owned())]);
        Ok(Self {
            upstream: Upstream::new(base, Arc::new(Settings::load(host).with(vec![strict])), session),
            into: installed::downloads(host),
        })
    }

    pub(super) fn host(&self) -> &str {
        authority(&self.upstream.base)
    }

    /// `None` if it cannot be reached.
    pub(super) async fn releases(&self) -> Option<Vec<Version>> {
        #[derive(Deserialize)]
        struct Listed {
            version: String,
        }
        let listed: Vec<Listed> = serde_json::from_slice(&self.get("index.json").await?).ok()?;
        Some(listed.iter().filter_map(|it| it.version.parse().ok()).collect())
    }

    /// The program, or `None` if the mirror has no build for this machine. One with the wrong checksum is an error.
    pub(super) async fn download(&self, version: &Version) -> Result<Option<PathBuf>> {
        let (system, processor) = platform();
        let name = format!("node-v{version}-{system}-{processor}");
        let file = format!("{name}.tar.gz");
        let Some(sums) = self.get(&format!("v{version}/SHASUMS256.txt")).await else { return Ok(None) };
        let sums = String::from_utf8_lossy(&sums);
        let Some(sum) = sums.lines().find_map(|line| line.trim().strip_suffix(&file)) else { return Ok(None) };
        let Some(tarball) = self.get(&format!("v{version}/{file}")).await else { return Ok(None) };
        if !Integrity::from_manifest(&format!("sha256.{}", sum.trim())).is_some_and(|it| it.holds_for(&tarball)) {
            let message = format!("{file} does not have the checksum that {} lists", self.host());
            return Err(Error::new("node.integrity", message).with_hint("check `node_mirror` in config.yaml"));
        }
        let home = self.into.join(version.to_string());
        let extract =
            |into: &Path| tar::Archive::new(GzDecoder::new(&*tarball)).unpack(into).map(|()| into.join(&name));
        unpack::whole(&home, extract).map_err(|error| unpack::unwritable(&file, &home, &error))?;
        Ok(Some(home.join("bin/node")))
    }

    /// It asks once, since a machine without a network should not wait long to go on with its own Node.
    async fn get(&self, path: &str) -> Option<Vec<u8>> {
        let answer = self.upstream.get(&self.upstream.url(path).ok()?, None, None).await;
        answer.ok().filter(|it| it.status.is_success()).map(|it| it.body)
    }
}

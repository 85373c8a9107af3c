//! What a plan asks of the indexes.

use std::collections::BTreeSet;

use codegenie_plan::{Pin, Release};
use codegenie_ports::Listed;
use codegenie_types::{Error, PackageName, Result};
use futures::future::{join_all, try_join_all};
use jiff::Timestamp;

use super::all::{Home, Indexes, or_fault};
use super::{Audience, Metadata, Upload};
use crate::interpreter::Python;
use crate::syntax::Requirement;

impl Indexes {
    /// Without those that are yanked, or only for older Pythons than the one that runs, unless they are locked.
    pub(crate) async fn releases(&self, name: &PackageName, python: &Python) -> Result<Listed> {
        let is_outgrown = |it: &Upload| {
            it.requires_python()
                .is_some_and(|it| !it.admits(&python.version) && it.lowest().as_ref() <= Some(&python.version))
        };
        let usable = |home: Home| {
            home.page
                .iter()
                .filter(|it| self.locks(&it.pin) || !(it.is_yanked() || is_outgrown(it)))
                .map(Upload::release)
                .collect()
        };
        listed(self.require(name).await.map(usable))
    }

    /// A source distribution's dependencies are unknown until it is built, so the package manager weighs those.
    pub(crate) async fn describe(&self, pin: &Pin, audience: &Audience<'_>) -> Result<Listed> {
        let described = async {
            let home = self.require(&pin.name).await?;
            let dependencies = self.metadata(pin).await?.unwrap_or_default().dependencies(audience);
            Ok(vec![Release { dependencies: Some(dependencies.into()), ..home.upload(pin)?.release() }])
        };
        listed(described.await)
    }

    /// `None` if the index cannot tell.
    pub(crate) async fn requirements(&self, pin: &Pin) -> Result<Option<Vec<Requirement>>> {
        Ok(or_fault(self.metadata(pin).await)?.ok().flatten().map(|it| it.requirements().collect()))
    }

    /// `None` if the release has no wheel.
    pub(super) async fn metadata(&self, pin: &Pin) -> Result<Option<Metadata>> {
        let home = self.require(&pin.name).await?;
        let Some(wheel) = home.upload(pin)?.files.iter().find(|file| file.is_wheel()) else { return Ok(None) };
        Ok(Metadata::parse(&self.metadata_text(&home, wheel).await?))
    }

    /// The SHA-256 of each of its files.
    pub(crate) async fn digests(&self, pin: &Pin) -> Result<Vec<String>> {
        let home = self.require(&pin.name).await?;
        try_join_all(home.upload(pin)?.files.iter().map(|file| home.digest(file))).await
    }

    /// Downloads into the cache, and returns what the index did not deliver.
    pub(crate) async fn fetch(&self, pins: &BTreeSet<Pin>, python: &Python) -> Result<Vec<(Pin, Error)>> {
        let download = async |pin: &Pin| {
            let home = self.require(&pin.name).await?;
            let Some(file) = home.upload(pin)?.file_for(python.program.minor) else { return Ok(()) };
            home.upstream.file(file).await.map(drop)
        };
        let fetch = async |pin: &Pin| Ok(or_fault(download(pin).await)?.err().map(|fault| (pin.clone(), fault)));
        join_all(pins.iter().map(fetch)).await.into_iter().filter_map(Result::transpose).collect()
    }

    /// By the page or else by a file's `Last-Modified`, which is never earlier than the release.
    pub(crate) async fn date(&self, pin: &Pin, python: &Python) -> Result<Option<Timestamp>> {
        let home = self.require(&pin.name).await?;
        let upload = home.upload(pin)?;
        match (upload.published(), upload.file_for(python.program.minor).or(upload.files.first())) {
            (None, Some(file)) => Ok(home.upstream.download(file).await?.modified),
            (published, _) => Ok(published),
        }
    }
}

fn listed(releases: Result<Vec<Release>>) -> Result<Listed> {
    Ok(match or_fault(releases)? {
        Ok(releases) => Listed { releases: releases.into(), fault: None },
        Err(fault) => Listed { releases: [].into(), fault: Some(fault) },
    })
}

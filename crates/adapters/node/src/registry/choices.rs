//! The registries that a repository asks for. A package is looked up only there, and only if the user knows the host.

use std::collections::BTreeMap;

use codegenie_types::{Error, Result};
use url::Url;

use super::PublicRegistries;
use crate::project::without_credentials;
use crate::settings::{Settings, authority, base_url};

/// From `registry` or `@scope:registry` to its address.
#[derive(Default)]
pub(crate) struct Choices(BTreeMap<String, String>);

impl Choices {
    /// The settings among these that apply over the user's.
    pub(crate) async fn over(&self, user: &Settings, public: &PublicRegistries) -> Result<Vec<(String, Url)>> {
        let registries = user.scopes().map(|(_, url)| url).chain(user.get("registry"));
        let own: Vec<_> = registries.filter_map(|url| base_url("", url).ok()).collect();
        let mut chosen = Vec::new();
        for (key, written) in self.0.iter().filter(|(_, written)| !written.is_empty()) {
            let url = base_url(key, &user.expand(written)).map_err(|_| unknown(key, written))?;
            // No variable may be sent anywhere, so one must come to a registry of the user's, to the letter.
            let is_known = own.contains(&url)
                || (!written.contains("${")
                    && (own.iter().any(|it| it.origin() == url.origin()) || user.has_credentials_for(&url)));
            if is_known {
                chosen.push((key.clone(), url));
            } else if !public.include(authority(&url)).await? {
                return Err(unknown(key, written));
            }
        }
        Ok(chosen)
    }
}

impl Extend<(String, String)> for Choices {
    fn extend<I: IntoIterator<Item = (String, String)>>(&mut self, settings: I) {
        self.0.extend(settings);
    }
}

fn unknown(key: &str, written: &str) -> Error {
    let what = key.strip_suffix(":registry").unwrap_or("its packages");
    let place = Url::parse(written).map_or_else(|_| without_credentials(written), |url| authority(&url).to_owned());
    let message = format!("the repository takes {what} from {place}, which your npm configuration does not know");
    let variable = if written.contains("${") { ", and set the variable to that very address" } else { "" };
    Error::new("registry.unknown_host", message)
        .with_hint(format!("if you trust it, add `{key}=` with its address, and any token, to ~/.npmrc{variable}"))
}

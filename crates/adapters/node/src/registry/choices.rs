//! The registries that a repository asks for. A package is looked up only there, and only if the user knows the host.

use std::collections::BTreeMap;

use codegenie_types::{Error, Result};
use url::Url;

use crate::project::without_credentials;
use crate::settings::{Settings, authority, base_url};

/// From `registry` or `@scope:registry` to its address.
#[derive(Default)]
pub(crate) struct Choices(BTreeMap<String, String>);

impl Choices {
    /// Whether a setting, in npm's terms, is one of these.
    pub(crate) fn has_key(key: &str) -> bool {
        key == "registry" || (key.starts_with('@') && key.ends_with(":registry"))
    }

    /// The user's settings with these over them. `public` gives the hosts that the managers have built in, for which the
    /// user's own registry stands in as a mirror.
    pub(crate) async fn over<F>(&self, user: &Settings, public: impl Fn() -> F) -> Result<Settings>
    where
        F: Future<Output = Result<Vec<String>>>,
    {
        let registries = user.scopes().map(|(_, url)| url).chain(user.get("registry"));
        let own: Vec<_> = registries.filter_map(|url| base_url("", url).ok()).collect();
        let is_known = |url: &Url| own.iter().any(|it| it.origin() == url.origin()) || user.has_credentials_for(url);
        let mut settings = user.clone();
        for (key, written) in self.0.iter().filter(|(_, written)| !written.is_empty()) {
            let url = if written.contains("${") {
                // No variable may be sent anywhere, so it must come to one of the user's registries, to the letter.
                base_url(key, &user.expand(written)).ok().filter(|url| own.contains(url))
            } else {
                base_url(key, written).ok()
            };
            match url {
                Some(url) if is_known(&url) => settings.overlay([(key.clone(), url.into())]),
                Some(url) if public().await?.iter().any(|host| host == authority(&url)) => {}
                _ => return Err(unknown(key, written)),
            }
        }
        Ok(settings)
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
    Error::new("registry.unknown_host", message)
        .with_hint(format!("if you trust it, add `{key}=` with its address, and any token, to ~/.npmrc"))
}

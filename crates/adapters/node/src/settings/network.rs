//! The settings that say how a connection is made.

use std::path::PathBuf;
use std::time::Duration;

use codegenie_http::{Network, Pem, Proxy};
use url::Url;

use super::Settings;

impl Settings {
    pub(crate) fn network(&self) -> Network {
        let url = self.get("https-proxy").or(self.get("proxy"));
        let url = url.or(self.variable("https_proxy")).or(self.variable("http_proxy"));
        let exempt = self.get("noproxy").or(self.get("no-proxy")).or(self.variable("no_proxy")).unwrap_or_default();
        let proxy = Proxy { url: url.and_then(|it| it.parse().ok()).filter(Url::has_host), exempt: exempt.to_owned() };
        let inline = self.get("ca").map(|text| Pem::Text(text.to_owned()));
        Network { proxy, authorities: self.ca_files().map(Pem::File).chain(inline).collect() }
    }

    /// The files of certificate authorities to trust beside the system's. As in npm, one that is missing is no error.
    pub(crate) fn ca_files(&self) -> impl Iterator<Item = PathBuf> {
        let extra = self.variable("NODE_EXTRA_CA_CERTS").map(PathBuf::from);
        let for_hosts = self.values.keys().filter(|key| key.ends_with(":cafile")).filter_map(|key| self.path(key));
        self.path("cafile").into_iter().chain(extra).chain(for_hosts).filter(|file| file.is_file())
    }

    /// For how long npm would try a request again: 70 seconds by default.
    pub(crate) fn patience(&self) -> Duration {
        let factor = self.number("fetch-retry-factor", 10);
        let pauses = std::iter::successors(Some(self.number("fetch-retry-mintimeout", 10_000)), |pause| {
            Some(pause.saturating_mul(factor))
        });
        let pauses = pauses.zip(0..self.number("fetch-retries", 2).min(100));
        let longest = self.number("fetch-retry-maxtimeout", 60_000);
        pauses.map(|(pause, _)| Duration::from_millis(pause.min(longest).into())).sum()
    }

    /// For how long npm would let an answer stall.
    pub(crate) fn timeout(&self) -> Duration {
        match self.number("fetch-timeout", 300_000) {
            0 => Duration::MAX,
            milliseconds => Duration::from_millis(milliseconds.into()),
        }
    }

    fn number(&self, key: &str, default: u32) -> u32 {
        self.get(key).and_then(|it| it.parse().ok()).unwrap_or(default)
    }

    fn variable(&self, name: &str) -> Option<&str> {
        let value = self.env.get(name).or_else(|| self.env.get(&name.to_uppercase()));
        value.map(String::as_str).filter(|value| !value.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::load;

    #[test]
    fn the_proxy_skips_exempt_hosts_however_they_are_set() {
        for (user, env) in [
            ("noproxy=.corp.example", &[][..]),
            ("noproxy[]=corp.example\nnoproxy[]=other.example", &[]),
            ("no-proxy=corp.example", &[]),
            ("", &[("NO_PROXY", "corp.example")]),
        ] {
            let proxy = load(user, env).network().proxy;
            assert_eq!(proxy.to("notcorp.example", 443).unwrap().port(), Some(3128));
            assert_eq!(proxy.to("npm.corp.example", 443), None, "{user}");
        }
    }

    #[test]
    fn the_patience_is_npms() {
        let seconds = |user| load(user, &[]).patience().as_secs();
        assert_eq!(["", "fetch-retries=5", "fetch-retries=0"].map(seconds), [70, 250, 0]);
    }
}

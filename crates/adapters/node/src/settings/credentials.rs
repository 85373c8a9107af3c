//! Which login goes to which address. Its keys are `//host/path/:name` and, for one scope, `//host/path/:@scope:name`.

use base64::prelude::{BASE64_STANDARD, Engine};
use codegenie_http::{Pem, Tls};
use codegenie_support::answer::authority;
use url::Url;

use super::{BUILT_IN, Layer, Settings, base_url};
use crate::npmrc::is_credential;

/// A program of the user's that prints a token.
const HELPER: &str = "tokenHelper";

/// Where a manager sends a login that names no registry, such as a plain `_auth`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum BareLogin {
    /// npm refuses it.
    Nowhere,
    /// As pnpm does.
    ToTheDefault,
    /// As Yarn does.
    ToScopesToo,
}

pub(crate) struct Login<'a> {
    pub secret: Secret<'a>,
    pub source: &'a str,
}

pub(crate) enum Secret<'a> {
    /// The value of `Authorization`.
    Header(String),
    /// A command line that prints it.
    Helper(&'a str),
}

impl Settings {
    /// Whether the user has credentials for this host.
    pub(super) fn has_credentials_for(&self, url: &Url) -> bool {
        let is_secret = |key: &str| is_credential(key) || [HELPER, ":certfile"].iter().any(|it| key.ends_with(it));
        self.values.keys().any(|key| host_in(key) == Some(authority(url)) && is_secret(key) && self.get(key).is_some())
    }

    /// The one for the longest path that `url` is under. One for the package's `scope` comes before the rest.
    pub(crate) fn login(&self, url: &Url, scope: Option<&str>) -> Option<Login<'_>> {
        let for_scope = scope.into_iter().flat_map(|scope| places(url).map(move |place| format!("{place}:{scope}")));
        for_scope.chain(places(url)).find_map(|place| self.login_at(&place))
    }

    fn login_at(&self, place: &str) -> Option<Login<'_>> {
        let get = |name: &str| self.get(&format!("{place}:{name}"));
        let basic = |login: &str| Secret::Header(format!("Basic {login}"));
        let with_password = |name: &str| {
            let password = BASE64_STANDARD.decode(get("_password")?).ok()?;
            Some(basic(&BASE64_STANDARD.encode([name.as_bytes(), b":", &password].concat())))
        };
        let kinds = [
            (HELPER, get(HELPER).map(Secret::Helper)),
            ("_authToken", get("_authToken").map(|token| Secret::Header(format!("Bearer {token}")))),
            // Berry's may be `name:password`.
            (
                "_auth",
                get("_auth").map(|it| if it.contains(':') { basic(&BASE64_STANDARD.encode(it)) } else { basic(it) }),
            ),
            ("username", get("username").and_then(with_password)),
        ];
        kinds
            .into_iter()
            .find_map(|(name, secret)| Some(Login { secret: secret?, source: self.source(&format!("{place}:{name}")) }))
    }

    pub(crate) fn tls(&self, url: &Url) -> Tls {
        let pem = |prefix: &str, name: &str| {
            let file = self.path(&format!("{prefix}{name}file")).map(Pem::File);
            file.or_else(|| Some(Pem::Text(self.get(&format!("{prefix}{name}"))?.replace("\\n", "\n"))))
        };
        let mut prefixes = places(url).map(|place| format!("{place}:")).chain([String::new()]);
        Tls {
            identity: prefixes.find_map(|prefix| pem(&prefix, "cert").zip(pem(&prefix, "key"))),
            accepts_any_certificate: self.get("strict-ssl") == Some("false"),
        }
    }

    /// Why a login of the repository's for this host is not used, if there is one.
    pub(crate) fn withheld(&self, url: &Url) -> Option<&str> {
        self.withheld.get(authority(url)).map(String::as_str)
    }

    /// Gives the user's logins that name no registry to the registries that the user has named. With none, they go to
    /// those that are in use, as `project` has them.
    pub(crate) fn with_bare_logins(&self, mut project: Self, rule: BareLogin) -> Self {
        let choices = [self.named_registries(), project.named_registries()];
        for (key, setting) in &self.values {
            let layer = Layer::new(&setting.source, [(key.clone(), setting.value.clone())]);
            let mut placed = project.placed(layer, rule, &choices);
            placed.settings.retain(|(key, _)| !project.values.contains_key(key) && !self.has_login_for(key));
            project.overlay(placed);
        }
        project
    }

    pub(super) fn named_registries(&self) -> Vec<(String, String)> {
        let named = self.registries().filter(|(key, _)| self.source(key) != BUILT_IN);
        named.map(|(key, url)| (key.to_owned(), url.to_owned())).collect()
    }

    /// Whether there is a login already for the registry that `key` is for, unless `key` is for one scope.
    fn has_login_for(&self, key: &str) -> bool {
        let place = key.rsplit_once(':').map(|(place, _)| place).filter(|place| !place.contains(":@"));
        place
            .and_then(|place| format!("https:{place}").parse().ok())
            .is_some_and(|url| self.login(&url, None).is_some())
    }

    /// The `layer`'s logins that name no registry, each for the first of the `choices` that has a registry which the
    /// `rule` admits, or else for the default one.
    pub(super) fn placed(&self, layer: Layer, rule: BareLogin, choices: &[Vec<(String, String)>]) -> Layer {
        let is_admitted = |(key, _): &&(String, String)| key == "registry" || rule == BareLogin::ToScopesToo;
        let mut admitted =
            choices.iter().map(|all| all.iter().filter(is_admitted).map(|(_, url)| &**url).collect::<Vec<_>>());
        let usual = admitted.find(|urls| !urls.is_empty()).unwrap_or(Vec::from_iter(self.get("registry")));
        let is_bare = |(key, _): &(String, String)| {
            rule != BareLogin::Nowhere && host_in(key).is_none() && (is_credential(key) || key == HELPER)
        };
        let settings = layer.settings.into_iter().filter(is_bare).flat_map(|(key, value)| {
            let urls = match key.split_once(':') {
                Some((scope, _)) => Vec::from_iter(self.get(&format!("{scope}:registry")).or(self.get("registry"))),
                None => usual.clone(),
            };
            let places = urls.into_iter().filter_map(|url| places(&base_url("", url).ok()?).next());
            places.map(move |place| (format!("{place}:{key}"), value.clone()))
        });
        Layer::new(layer.source, settings)
    }
}

/// The `host` or `host:port` that a key is for, if it is for one.
pub(super) fn host_in(key: &str) -> Option<&str> {
    key.strip_prefix("//")?.rsplit_once(':')?.0.split('/').next()
}

/// `//host/a/`, `//host/a`, `//host/` and `//host`.
fn places(url: &Url) -> impl Iterator<Item = String> + use<> {
    let place = format!("//{}{}/", authority(url), url.path().trim_end_matches('/'));
    let ends: Vec<_> = place.rmatch_indices('/').map(|(at, _)| at).filter(|at| *at > 1).collect();
    ends.into_iter().flat_map(move |at| [place[..=at].to_owned(), place[..at].to_owned()])
}

#[cfg(test)]
mod tests {
    use super::super::tests::load;
    use super::*;

    fn header(settings: &Settings, url: &str, scope: Option<&str>) -> Option<String> {
        match settings.login(&url.parse().unwrap(), scope)?.secret {
            Secret::Header(header) => Some(header),
            Secret::Helper(line) => Some(line.to_owned()),
        }
    }

    #[test]
    fn credentials_go_only_to_their_own_host_path_and_scope() {
        let user = "//r.example/npm/:_authToken=${T}\n//r.example/:@a:_authToken=own\n\
                    //s.example:8443/:username=u\n//s.example:8443/:_password=cA==";
        let settings = load(user, &[("T", "secret")]);
        assert_eq!(header(&settings, "https://r.example/npm/team/", Some("@b")).unwrap(), "Bearer secret");
        assert_eq!(header(&settings, "https://r.example/npm/team/", Some("@a")).unwrap(), "Bearer own");
        assert_eq!(header(&settings, "https://s.example:8443/", None).unwrap(), "Basic dTpw");
        for other in ["https://r.example/npm2/", "https://r.example.other.example/npm/", "https://s.example/"] {
            assert_eq!(header(&settings, other, None), None, "{other}");
        }
    }

    #[test]
    fn a_bare_login_goes_where_the_manager_sends_it_and_not_past_the_registries_that_the_user_names() {
        let user = load("_auth=eDp5\n@a:registry=https://a.example", &[]);
        let mut project = user.clone();
        project.overlay(Layer::new("", [("@b:registry".into(), "https://b.example".into())]));
        let reached = |rule| {
            let settings = user.with_bare_logins(project.clone(), rule);
            ["global", "a", "b"].map(|host| header(&settings, &format!("https://{host}.example/lib"), None).is_some())
        };
        assert_eq!(reached(BareLogin::Nowhere), [false, false, false]);
        assert_eq!(reached(BareLogin::ToTheDefault), [true, false, false]);
        assert_eq!(reached(BareLogin::ToScopesToo), [true, true, false]);
    }
}

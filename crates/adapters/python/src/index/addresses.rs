//! Which indexes a project uses, and which of the user's logins each gets.

use codegenie_ports::Openings;
use codegenie_support::answer::authority;
use codegenie_types::{Error, Result};
use url::Url;

use crate::project::{Format, NamedIndex, Rank, Sources};
use crate::settings::{Login, Settings, UsersIndex, index_url};

#[derive(Clone)]
pub(crate) struct Address {
    /// Without a login, and with a slash at its end.
    pub url: Url,
    /// As the lockfile has it, if it does. uv would lock all again for another.
    pub spelling: String,
    pub rank: Rank,
    pub login: Option<Login>,
    /// The file or variable that names it.
    pub source: String,
    /// Whether the project's own settings do, so that its package manager knows of it.
    pub is_the_projects: bool,
}

pub(crate) struct Addresses<'a> {
    pub settings: &'a Settings,
    pub openings: &'a Openings,
    /// Where pip looks unless it is told otherwise.
    pub public: &'a Url,
}

impl Addresses<'_> {
    /// Where the user gets packages from that no project says anything about.
    pub(crate) fn usual(&self) -> Address {
        let own = self.settings.indexes.iter().find(|index| index.rank == Rank::Default);
        own.map_or_else(|| self.public(), |index| self.users(index))
    }

    /// In the order in which they are asked: those with a login first, and the public one last. It fails if one is on a host that the user
    /// does not know.
    pub(crate) fn of(&self, sources: &Sources) -> Result<Vec<Address>> {
        let mut all = Vec::new();
        // Requirements files may repeat the public one, which a mirror then stands in for.
        let is_public = |index: &&NamedIndex| {
            sources.format == Format::Pip && index_url(&index.address).as_ref() == Some(self.public)
        };
        for index in sources.indexes.iter().filter(|index| !is_public(index)) {
            all.extend(self.repositorys(index)?);
        }
        let locked = Vec::from_iter(
            sources.entries.iter().filter_map(|it| it.address()).collect::<std::collections::BTreeSet<_>>(),
        );
        let is_locked = |url: &Url| locked.iter().any(|it| index_url(it).as_ref() == Some(url));
        let users = self.settings.indexes.iter().map(|index| (index, self.users(index)));
        all.extend(users.filter_map(|(index, address)| match sources.format {
            // Another index than those that it has would change every entry of uv's lockfile.
            Format::Uv => is_locked(&address.url).then_some(address),
            _ => (index.rank == Rank::Extra && sources.format == Format::Pip).then_some(address),
        }));
        if all.iter().all(|it| it.rank != Rank::Default) {
            all.push(if sources.format == Format::Uv { self.public() } else { self.usual() });
        }
        for address in &locked {
            let file = sources.lockfile.clone();
            let index =
                self.repositorys(&NamedIndex { address: (*address).to_owned(), name: None, rank: Rank::Extra, file })?;
            all.extend(index.map(|index| Address { is_the_projects: false, ..index }));
        }

        let mut distinct = Vec::<Address>::new();
        for mut address in all {
            if distinct.iter().any(|it| it.rank == Rank::Default) {
                address.rank = address.rank.min(Rank::Extra);
            }
            match distinct.iter_mut().find(|it| it.url == address.url) {
                Some(same) if address.rank == Rank::Default => same.rank = Rank::Default,
                Some(_) => {}
                None => distinct.push(address),
            }
        }
        for address in &mut distinct {
            let own = locked.iter().find(|it| index_url(it).as_ref() == Some(&address.url));
            address.spelling = own.map_or(address.url.to_string(), ToString::to_string);
        }
        distinct.sort_by_key(|it| (it.url == *self.public, it.rank != Rank::Explicit, it.login.is_none(), it.rank));
        if sources.indexes.iter().any(|it| is_public(&it)) && distinct.iter().all(|it| it.url != self.usual().url) {
            distinct.push(Address { rank: Rank::Extra, ..self.usual() });
        }
        Ok(distinct)
    }

    fn public(&self) -> Address {
        let (url, source) = (self.public.clone(), "pip's default".to_owned());
        Address { url, rank: Rank::Default, login: None, source, is_the_projects: false, spelling: String::new() }
    }

    fn users(&self, UsersIndex { url, rank, source, .. }: &UsersIndex) -> Address {
        let login = self.settings.login(url, &self.settings.names_of(authority(url)));
        Address {
            url: without_login(url),
            rank: *rank,
            login,
            source: source.clone(),
            is_the_projects: false,
            spelling: String::new(),
        }
    }

    /// A login that goes by an index's name, or by a variable in its address, is the repository's choice. So it goes only
    /// to a host that is allowed outright. `None` for a folder.
    fn repositorys(&self, NamedIndex { address, name, rank, file }: &NamedIndex) -> Result<Option<Address>> {
        let is_allowed = |url: &Url| self.openings.registries.iter().any(|allowed| allowed.is(authority(url)));
        let expanded = index_url(&self.settings.expanded(address)).filter(is_allowed);
        let Some(url) = expanded.or_else(|| index_url(address)) else {
            let message = format!("{file} names an index by a variable, or by no address that can be read");
            let unread = Error::new("registry.bad_settings", message)
                .with_hint("export the variable, and run again with --allow-registry and the index's host");
            return if address.contains("${") { Err(unread) } else { Ok(None) };
        };
        let host = authority(&url);
        if !is_allowed(&url) && !self.settings.knows(host) && url.origin() != self.public.origin() {
            let message =
                format!("{file} names an index at {host}, which your own settings for pip, uv and Poetry do not");
            return Err(Error::new("registry.unknown_host", message)
                .with_hint(format!("if you trust it, run again with --allow-registry {host}")));
        }
        let mut names = self.settings.names_of(host);
        names.extend(name.as_deref().filter(|_| is_allowed(&url)));
        let written =
            Login::within(&url, file.as_str()).filter(|it| !format!("{}{}", it.user, it.password).contains("${"));
        let is_the_users = self.settings.indexes.iter().any(|index| index.url.origin() == url.origin());
        let is_safe = url.scheme() == "https" || is_the_users || is_allowed(&url);
        let login = written.or_else(|| self.settings.login(&url, &names).filter(|_| is_safe));
        Ok(Some(Address {
            url: without_login(&url),
            rank: *rank,
            login,
            source: file.to_string(),
            is_the_projects: true,
            spelling: String::new(),
        }))
    }
}

pub(super) fn without_login(url: &Url) -> Url {
    let mut url = url.clone();
    _ = (url.set_username(""), url.set_password(None));
    url
}

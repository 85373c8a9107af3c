//! The Pythons and the indexes that a project could use, and which Python it gets.

use codegenie_ports::Session;
use codegenie_support::Host;
use codegenie_types::{Error, Range, Result, Version};
use jiff::tz::Offset;

use crate::index::{Addresses, Indexes, Upload};
use crate::interpreter::{Installed, Program, Python};
use crate::project::Sources;
use crate::settings::Settings;

/// Python 3.N came out in the autumn of this year plus N.
const YEAR_ZERO: u64 = 2011;

/// What there is before a Python is chosen.
pub(super) struct Machine {
    pub installed: Installed,
    /// The newest that the project may want.
    pub python: Python,
    pub indexes: Indexes,
    /// The user's default alone, which is where uv and Poetry themselves come from.
    pub usual_index: Indexes,
}

impl Machine {
    pub(super) async fn find(host: &Host, session: &Session, sources: &Sources) -> Result<Self> {
        let (installed, settings) = (Installed::all(host)?, Settings::load(host)?);
        let likely = installed.admitted_by(session.plan.python.as_deref()).pop().unwrap_or(installed.newest());
        let python = likely.probe(host, &*session.jail).await?;
        let addresses = Addresses { settings: &settings, openings: &session.openings, public: &python.public_index };
        let indexes =
            |all| Indexes::new(all, python.public_index.clone(), &settings, session, &host.cache.join("python"));
        let (indexes, usual_index) =
            (indexes(addresses.of(sources)?).with_lockfile(sources), indexes(vec![addresses.usual()]));
        Ok(Self { installed, python, indexes, usual_index })
    }

    /// With a note if it is not one that the plan asks for.
    pub(super) async fn choose(
        &self,
        host: &Host,
        session: &Session,
        sources: &Sources,
        uploads: &[&Upload],
    ) -> Result<(Python, Option<String>)> {
        let (installed, wanted) = (&self.installed, session.plan.python.as_deref());
        let supported = installed.admitted_by(sources.python.as_ref().map(Range::as_str));
        let mut candidates = installed.admitted_by(wanted);
        candidates.retain(|it| supported.contains(it));
        let is_wanted = !candidates.is_empty();

        let chosen = best_for(if is_wanted { &candidates } else { &supported }, uploads).ok_or_else(|| {
            let needed = sources.python.as_ref().map_or("", Range::as_str);
            Error::new(
                "python.not_found",
                format!("the project needs Python {needed}, and this machine has {installed}"),
            )
            .with_hint("install one, as with `uv python install` or `pyenv install`")
        })?;
        let python = if *chosen == self.python.program {
            self.python.clone()
        } else {
            chosen.probe(host, &*session.jail).await?
        };
        let source = session.plan.sources.get("python").map_or("the plan", String::as_str);
        let note = wanted.filter(|_| !is_wanted).map(|wanted| {
            format!(
                "Python {} ran: {source} asks for {wanted}, which is not installed or not supported",
                python.version
            )
        });
        Ok((python, note))
    }
}

/// The one that has a wheel for the most of the `locked` releases and then the newest of their own time, since old
/// packages often fail on a Python that came after them.
fn best_for<'a>(candidates: &[&'a Program], locked: &[&Upload]) -> Option<&'a Program> {
    let first_uploads = locked.iter().filter_map(|upload| upload.files.iter().filter_map(|file| file.uploaded).min());
    let year = first_uploads.max().and_then(|time| u64::try_from(Offset::UTC.to_datetime(time).year()).ok());
    let of_the_time = year.map_or(u64::MAX, |year| year.saturating_sub(YEAR_ZERO + 1));
    candidates.iter().copied().min_by_key(|Program { minor, .. }| {
        let version = Version::python(&format!("3.{minor}.99")).ok();
        let refuses =
            |it: &&&Upload| it.requires_python().zip(version.as_ref()).is_some_and(|(range, it)| !range.admits(it));
        let must_be_built = |it: &&&Upload| !it.files.iter().any(|file| file.suits(*minor));
        let counts = [locked.iter().filter(refuses).count(), locked.iter().filter(must_be_built).count()];
        (counts, *minor > of_the_time, minor.abs_diff(of_the_time))
    })
}

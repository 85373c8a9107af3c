//! Asks a registry again while it is busy or down.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use codegenie_types::{Error, Result};

const FEWEST_ATTEMPTS: u32 = 3;
const LONGEST_BACKOFF: Duration = Duration::from_secs(15);
/// A registry that asks for more gets this much.
const LONGEST_PAUSE: Duration = Duration::from_mins(2);

pub enum Setback {
    /// Time may mend it. With the pause that the registry asks for, if it says.
    Busy(Error, Option<Duration>),
    /// A wrong answer, which is worth a second look but no wait.
    Odd(Error),
    Lasting(Error),
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self::Lasting(error)
    }
}

impl Setback {
    pub fn into_error(self) -> Error {
        let (Self::Busy(error, _) | Self::Odd(error) | Self::Lasting(error)) = self;
        error
    }
}

/// One registry's. Its requests share it, so that each does not wait out the same outage anew.
pub struct Patience {
    limit: Duration,
    progress: Arc<dyn Fn(&str) + Send + Sync>,
    outage: Mutex<Option<Outage>>,
}

struct Outage {
    error: Error,
    since: Instant,
    /// The end of the last wait that the user was told of.
    told_until: Instant,
}

impl Patience {
    pub fn new(limit: Duration, progress: Arc<dyn Fn(&str) + Send + Sync>) -> Self {
        Self { limit, progress, outage: Mutex::default() }
    }

    pub async fn retried<T, F: Future<Output = Result<T, Setback>>>(&self, attempt: impl Fn() -> F) -> Result<T> {
        let start = Instant::now();
        let mut number = 0;
        loop {
            number += 1;
            let backoff = (Duration::from_millis(250) * number * number).min(LONGEST_BACKOFF);
            let pause = match attempt().await {
                Ok(found) => {
                    *self.outage() = None;
                    return Ok(found);
                }
                Err(Setback::Odd(_)) if number < FEWEST_ATTEMPTS => backoff,
                Err(Setback::Busy(error, asked)) => {
                    let pause = asked.unwrap_or_default().clamp(backoff, LONGEST_PAUSE);
                    let since = self.outage().as_ref().map_or(start, |outage| outage.since.min(start));
                    if number >= FEWEST_ATTEMPTS && since.elapsed() >= self.limit {
                        return Err(error);
                    }
                    self.announce(error, since, pause);
                    pause
                }
                Err(setback) => return Err(setback.into_error()),
            };
            tokio::time::sleep(pause).await;
        }
    }

    /// What is being waited out, if nothing has succeeded since.
    pub fn trouble(&self) -> Option<Error> {
        self.outage().as_ref().map(|outage| outage.error.clone())
    }

    fn announce(&self, error: Error, since: Instant, pause: Duration) {
        let (mut outage, now) = (self.outage(), Instant::now());
        let mut told_until = outage.as_ref().map_or(now, |outage| outage.told_until);
        if pause.as_secs() > 0 && told_until <= now {
            (self.progress)(&format!("Waiting {} s, since {error}", pause.as_secs()));
            told_until = now + pause;
        }
        *outage = Some(Outage { error, since, told_until });
    }

    fn outage(&self) -> MutexGuard<'_, Option<Outage>> {
        self.outage.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

//! What a failed request says of trying it again.

use std::error::Error;
use std::time::Duration;

use jiff::Timestamp;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;

/// Whether the server is only busy or down.
pub fn may_pass(status: StatusCode) -> bool {
    status.is_server_error() || matches!(status.as_u16(), 408 | 420 | 429)
}

/// Time mends neither an unknown name nor a certificate.
pub fn is_worth_waiting_for(error: &reqwest::Error) -> bool {
    let mut causes = std::iter::successors(Some(error as &(dyn Error + 'static)), |error| {
        // An I/O error gives the cause of what it wraps, and skips that itself.
        let wrapped = error.downcast_ref::<std::io::Error>().and_then(std::io::Error::get_ref);
        wrapped.map(|it| it as _).or((*error).source())
    });
    !error.is_dns() && !error.is_builder() && !causes.any(<dyn Error>::is::<rustls::Error>)
}

/// The pause that a server asks for: as a number of milliseconds, of seconds, or as a date.
pub fn retry_after(headers: &HeaderMap, now: Timestamp) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let seconds = |name| Duration::try_from_secs_f64(header(name)?.trim().parse().ok()?).ok();
    seconds("retry-after-ms").map(|count| count / 1000).or_else(|| seconds("retry-after")).or_else(|| {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(header("retry-after")?).ok()?;
        Some(now.duration_until(date).try_into().unwrap_or_default())
    })
}

#[cfg(test)]
mod tests {
    use reqwest::header::RETRY_AFTER;

    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let read = |header: &str| {
            let headers = HeaderMap::from_iter([(RETRY_AFTER, header.parse().unwrap())]);
            retry_after(&headers, "2030-01-01T00:00:00Z".parse().unwrap()).map(|it| it.as_millis())
        };
        assert_eq!(
            ["2", "0.5", "Tue, 01 Jan 2030 00:00:07 GMT", "Mon, 31 Dec 2029 00:00:00 GMT", "-1", "soon"].map(read),
            [Some(2000), Some(500), Some(7000), Some(0), None, None]
        );
    }
}

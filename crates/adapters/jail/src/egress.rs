//! The way out of a jail, for the hosts that the user allowed.

use std::io;
use std::sync::{Arc, Mutex, PoisonError};

use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use url::Url;

type ProxyChooser = dyn Fn(&str, u16) -> Option<Url> + Send + Sync;

/// How this machine reaches a host: directly, or through the user's HTTP proxy.
#[derive(Clone, Default)]
pub struct Egress(Option<Arc<ProxyChooser>>);

impl Egress {
    /// Asks `proxy_for` which proxy, if any, leads to each host and port.
    pub fn through(proxy_for: impl Fn(&str, u16) -> Option<Url> + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(proxy_for)))
    }

    pub(crate) async fn connect(&self, host: &str, port: u16) -> io::Result<TcpStream> {
        let proxy = self.0.as_ref().filter(|_| host != "localhost").and_then(|proxy_for| proxy_for(host, port));
        let stream = match proxy {
            Some(proxy) => tunnel(&proxy, &format!("{host}:{port}")).await?,
            None => TcpStream::connect((host, port)).await?,
        };
        stream.set_nodelay(true)?;
        Ok(stream)
    }
}

async fn tunnel(proxy: &Url, target: &str) -> io::Result<TcpStream> {
    let mut stream = TcpStream::connect((proxy.host_str().unwrap_or_default(), proxy.port().unwrap_or(80))).await?;
    let login = proxy.password().map_or_else(String::new, |password| {
        let login = format!("{}:{password}", proxy.username());
        let login: Vec<u8> = percent_encoding::percent_decode_str(&login).collect();
        format!("Proxy-Authorization: Basic {}\r\n", BASE64_STANDARD.encode(login))
    });
    stream.write_all(format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{login}\r\n").as_bytes()).await?;
    match read_head(&mut stream).await?.split(' ').nth(1) {
        Some("200") => Ok(stream),
        _ => Err(io::Error::other("the proxy refused the tunnel")),
    }
}

/// Reads an HTTP head and not a byte more, since what follows belongs to the tunnel.
pub(crate) async fn read_head(stream: &mut TcpStream) -> io::Result<String> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        if head.len() == 16 << 10 {
            return Err(io::Error::other("the HTTP head is too long"));
        }
        head.push(stream.read_u8().await?);
    }
    Ok(String::from_utf8_lossy(&head).into_owned())
}

/// The first hosts that a command was kept from.
#[derive(Clone, Default)]
pub(crate) struct Denial(Arc<Mutex<Vec<String>>>);

impl Denial {
    const MAX_HOSTS: usize = 8;

    /// The name ends up in a flag that the user is told to paste, so only a plain host name is kept.
    pub(crate) fn record(&self, host: &str) {
        let host = host.to_ascii_lowercase();
        let mut hosts = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        // A program may look up a mere number, such as a variable's stand-in.
        let is_a_name = host.contains(char::is_alphabetic) && !host.contains(':');
        let is_plain = is_a_name && host.parse::<codegenie_ports::AllowedHost>().is_ok();
        if is_plain && hosts.len() < Self::MAX_HOSTS && !hosts.contains(&host) {
            hosts.push(host);
        }
    }

    pub(crate) fn hosts(&self) -> Vec<String> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_could_be_allowed_counts_as_a_host() {
        let denial = Denial::default();
        for name in ["1", "A.example", "a.example", "a b", "a.example:1", "10.0.0.1"] {
            denial.record(name);
        }
        assert_eq!(denial.hosts(), ["a.example"]);
    }
}

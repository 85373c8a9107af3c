//! An HTTP proxy that reaches the allowed hosts and no other. macOS has no network namespaces to relay from.

use std::io;
use std::sync::Arc;

use codegenie_ports::AllowedHost;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use url::Url;

use crate::egress::{Denial, Egress, read_head};

pub(super) struct Proxy {
    pub hosts: Vec<AllowedHost>,
    pub egress: Egress,
    pub denial: Denial,
}

impl Proxy {
    pub(super) async fn serve(self: Arc<Self>, listener: TcpListener) {
        let mut connections = JoinSet::new();
        while let Ok((client, _)) = listener.accept().await {
            connections.spawn(self.clone().answer(client));
        }
    }

    async fn answer(self: Arc<Self>, mut client: TcpStream) -> io::Result<()> {
        let head = read_head(&mut client).await?;
        let mut words = head.split(' ');
        let tunnel = words.next() == Some("CONNECT");
        let target = words.next().unwrap_or_default();
        let url = Url::parse(&if tunnel { format!("https://{target}") } else { target.to_owned() });
        let url = url.map_err(io::Error::other)?;
        let (host, port) = (url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default());

        if !self.hosts.iter().any(|allowed| allowed.name() == host && allowed.ports().contains(&port)) {
            self.denial.record(host);
            return client.write_all(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n").await;
        }
        let mut server = self.egress.connect(host, port).await?;
        if tunnel {
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        } else {
            server.write_all(head.as_bytes()).await?;
        }
        tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
    }
}

//! Where a gateway listens.

use std::net::Ipv4Addr;

use codegenie_types::{Error, Result};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

pub struct Loopback {
    listener: TcpListener,
    pub port: u16,
    /// For each request to show. It keeps other users of this machine from reading private packages through the gateway.
    pub secret: String,
}

impl Loopback {
    pub async fn bind() -> Result<Self> {
        let failed = |error| Error::caused("registry.gateway_failed", "could not listen on loopback", &error);
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(failed)?;
        let port = listener.local_addr().map_err(failed)?.port();
        Ok(Self { listener, port, secret: ulid::Ulid::generate().to_string() })
    }

    /// Has `answer` take every request, until the handle is dropped.
    pub fn serve(self, answer: axum::routing::MethodRouter) -> AbortOnDropHandle<std::io::Result<()>> {
        let listener = axum::serve::ListenerExt::tap_io(self.listener, |stream| _ = stream.set_nodelay(true));
        let routes = axum::Router::new().fallback_service(answer);
        AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, routes).into_future()))
    }
}

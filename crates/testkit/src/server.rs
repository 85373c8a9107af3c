use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode, Uri};
use tokio::runtime::Runtime;

#[derive(Debug, Clone)]
pub struct Request {
    pub path: String,
    pub headers: HashMap<String, String>,
}

/// A status and a body.
pub type Reply = (u16, Vec<u8>);

/// An HTTP server on loopback, on a thread of its own, that remembers what it was asked.
pub struct Server {
    pub port: u16,
    requests: Arc<Mutex<Vec<Request>>>,
    runtime: Option<Runtime>,
}

impl Server {
    pub fn start(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let (port, requests) = (listener.local_addr().unwrap().port(), Arc::<Mutex<Vec<_>>>::default());
        let (answer, seen) = (Arc::new(answer), requests.clone());
        let handler = move |uri: Uri, headers: HeaderMap| async move {
            let headers = headers.iter().map(|(name, value)| (name.to_string(), value.to_str().unwrap().to_owned()));
            let request =
                Request { path: uri.path().replace("%2f", "/").replace("%2F", "/"), headers: headers.collect() };
            let (status, body) = answer(&request);
            seen.lock().unwrap().push(request);
            (StatusCode::from_u16(status).unwrap(), [("retry-after", "0")], body)
        };
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        runtime.spawn(async {
            axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), axum::Router::new().fallback(handler))
                .await
        });
        Self { port, requests, runtime: Some(runtime) }
    }

    /// With no slash at the end.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// The requests since the last call.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.runtime.take().unwrap().shutdown_background();
    }
}

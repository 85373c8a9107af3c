//! Servers that last as long as the benchmark does.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread::{sleep, spawn};
use std::time::Duration;

use anyhow::Result;

/// Gives each connection a thread. Returns the server's address.
pub(super) fn serve(answer: impl Fn(TcpStream) -> Result<()> + Clone + Send + 'static) -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("http://{}/", listener.local_addr()?);
    spawn(move || {
        for stream in listener.incoming().flatten() {
            let answer = answer.clone();
            spawn(move || answer(stream));
        }
    });
    Ok(url)
}

/// The server on this `port`, with each request held up.
pub(super) fn delayed(port: u16, latency: Duration) -> Result<String> {
    serve(move |mut client| {
        let mut server = TcpStream::connect(("127.0.0.1", port))?;
        let (mut answers, mut back) = (server.try_clone()?, client.try_clone()?);
        client.set_nodelay(true)?;
        spawn(move || std::io::copy(&mut answers, &mut back));
        let mut request = vec![0; 1 << 20];
        while let length @ 1.. = client.read(&mut request)? {
            sleep(latency);
            server.write_all(&request[..length])?;
        }
        Ok(server.shutdown(Shutdown::Both)?)
    })
}

//! Each connection of the HTTP and `CONNECT` proxy, the program's only way out, goes through the gate.

use std::collections::HashSet;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread::Builder;
use std::time::Duration;

use pinfold_gate::Context;
use rustix::io::Errno;

use super::address;
use crate::http::{self, Request};
use crate::linux::lock;

/// Each takes two of the supervisor's threads.
const MAX_CONNECTIONS: usize = 512;

const RETRY: Duration = Duration::from_millis(10);

pub(super) struct Proxy {
    listener: TcpListener,
    address: SocketAddr,
    is_serving: AtomicBool,
    /// Where the jail's own connections come from. Any process on the host can reach the port.
    expected: Mutex<HashSet<SocketAddr>>,
    connections: AtomicUsize,
}

impl Proxy {
    pub(super) fn bind() -> io::Result<Proxy> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        Ok(Proxy {
            address: listener.local_addr()?,
            listener,
            is_serving: AtomicBool::new(false),
            expected: Mutex::default(),
            connections: AtomicUsize::new(0),
        })
    }

    pub(super) fn address(&self) -> SocketAddr {
        self.address
    }

    /// Connects one of the program's sockets to the proxy, which `to` names.
    pub(super) fn connect(
        &'static self,
        cx: &'static Context,
        socket: &OwnedFd,
        to: SocketAddr,
    ) -> Result<(), Errno> {
        if !self.is_serving.swap(true, Relaxed) {
            Builder::new()
                .spawn(move || self.accept(cx))
                .map_err(|_| Errno::AGAIN)?;
        }
        let mut expected = lock(&self.expected);
        let outcome = rustix::net::connect(socket, &to);
        if matches!(outcome, Ok(()) | Err(Errno::INPROGRESS)) {
            expected.insert(address::meant(
                rustix::net::getsockname(socket)?.try_into()?,
            ));
        }
        outcome
    }

    fn accept(&'static self, cx: &'static Context) {
        loop {
            let accepted =
                (self.connections.load(Relaxed) < MAX_CONNECTIONS).then(|| self.listener.accept());
            let Some(Ok((client, from))) = accepted else {
                std::thread::sleep(RETRY);
                continue;
            };
            self.connections.fetch_add(1, Relaxed);
            let started = Builder::new().spawn(move || {
                let is_ours = lock(&self.expected).remove(&from);
                if is_ours {
                    let _ = serve(cx, &client);
                }
                self.connections.fetch_sub(1, Relaxed);
            });
            if started.is_err() {
                self.connections.fetch_sub(1, Relaxed);
            }
        }
    }
}

fn serve(cx: &Context, mut client: &TcpStream) -> io::Result<()> {
    let mut received = Vec::new();
    let Request {
        host,
        port,
        line: (method, url),
        forward,
        length,
    } = loop {
        match http::parse_request(&received) {
            Ok(Some(request)) => break request,
            Ok(None) => {}
            Err(malformed) => return fail(client, "400 Bad Request", &malformed.to_string()),
        }
        let mut chunk = [0; 8192];
        match client.read(&mut chunk)? {
            0 => return Ok(()),
            count => received.extend(chunk.iter().take(count)),
        }
    };
    let host = if host.contains(':') {
        format!("[{host}]")
    } else {
        host
    };
    cx.observer().requesting(&method, &url)?;
    let server = match cx.connect(&host, port) {
        Ok(server) => server,
        Err(error) if error.raw_os_error() == Some(libc::EACCES) => {
            return fail(
                client,
                "403 Forbidden",
                &format!("the policy does not allow {host}:{port}"),
            );
        }
        Err(error) => {
            return fail(
                client,
                "502 Bad Gateway",
                &format!("cannot reach {host}:{port}: {error}"),
            );
        }
    };
    // The program and the server have already chosen when to send.
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    match forward {
        Some(head) => (&server).write_all(&head)?,
        None => client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")?,
    }
    (&server).write_all(received.get(length..).unwrap_or_default())?;
    std::thread::scope(|scope| {
        Builder::new().spawn_scoped(scope, || relay(client, &server))?;
        relay(&server, client);
        Ok(())
    })
}

fn relay(mut from: &TcpStream, mut to: &TcpStream) {
    let _ = match io::copy(&mut from, &mut to) {
        Ok(_) => to.shutdown(Shutdown::Write),
        Err(_) => to.shutdown(Shutdown::Both),
    };
}

fn fail(mut client: &TcpStream, status: &str, why: &str) -> io::Result<()> {
    let body = format!("pinfold: {why}\n");
    let headers = format!(
        "Content-Type: text/plain\r\nContent-Length: {}\r\nConnection: close",
        body.len()
    );
    client.write_all(format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}").as_bytes())?;
    // Closing with a body unread would reset the connection before the answer is read.
    client.shutdown(Shutdown::Write)?;
    io::copy(&mut client, &mut io::sink()).map(drop)
}

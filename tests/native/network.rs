//! The proxy and loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use super::{ABIS, expect, python};
use crate::world::EVERYTHING;

/// A server outside the jail, which remembers the head of each connection.
struct Server {
    port: u16,
    heads: Arc<Mutex<Vec<String>>>,
}

impl Server {
    fn start() -> Server {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Server {
            port: listener.local_addr().unwrap().port(),
            heads: Arc::default(),
        };
        let heads = Arc::clone(&server.heads);
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let lines = BufReader::new(&client).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                heads.lock().unwrap().push(head.join("\n"));
                let _ = (&client).write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nbody");
            }
        });
        server
    }

    fn url(&self) -> String {
        format!("http://127.0.0.1:{}/page", self.port)
    }

    fn rule(&self) -> String {
        format!("WebFetch(domain:127.0.0.1:{})", self.port)
    }

    fn heads(&self) -> Vec<String> {
        self.heads.lock().unwrap().clone()
    }
}

#[test]
fn there_is_no_way_out_without_a_rule() {
    for abi in ABIS {
        let (mut world, server) = (jailed!("python3", "curl"), Server::start());
        world.env.insert("PINFOLD_LANDLOCK_ABI".into(), abi.into());
        let _unix = std::os::unix::net::UnixListener::bind(world.ws.join("s.sock")).unwrap();
        expect(
            &world,
            &[
                (&format!("to = ('127.0.0.1', {})", server.port), "ok"),
                ("socket.socket().connect(to)", "EACCES"),
                (
                    "socket.socket().sendto(b'x', socket.MSG_FASTOPEN, to)",
                    "ENOTSUP",
                ),
                (
                    "socket.socket().sendmsg([b'x'], [], socket.MSG_FASTOPEN, to)",
                    "ENOTSUP",
                ),
                ("socket.socket(type=socket.SOCK_DGRAM)", "EACCES"),
                ("socket.socket().bind(('127.0.0.1', 0))", "EACCES"),
                ("socket.socket().listen()", "EACCES"),
                ("socket.socket(socket.AF_UNIX).connect('s.sock')", "EACCES"),
                ("socket.socketpair(type=socket.SOCK_DGRAM)", "EACCES"),
                ("one, other = socket.socketpair(); one.send(b'x')", "ok"),
            ],
        );
        let ran = world.run(&format!("curl -sf {}", server.url()));
        assert!(
            ran.status != 0 && ran.err.contains("refused WebFetch("),
            "{ran:?}"
        );
        assert!(server.heads().is_empty());
    }
}

#[test]
fn the_proxy_leads_only_to_allowed_hosts() {
    let (world, allowed, other) = (jailed!("curl"), Server::start(), Server::start());
    world.policy(&["Bash", &allowed.rule()], &[], "");
    for flags in ["-H 'Host: elsewhere.test'", "--proxytunnel"] {
        assert_eq!(
            world
                .run(&format!("curl -sf {flags} {}", allowed.url()))
                .ok(),
            "body"
        );
        assert_ne!(
            world
                .run(&format!("curl -sf {flags} {}", other.url()))
                .status,
            0
        );
    }
    // The second request must not ride on the first one's connection.
    assert_eq!(
        world
            .run(&format!("curl -sf {} {}", allowed.url(), other.url()))
            .out,
        "body"
    );
    assert_ne!(
        world
            .run(&format!("curl -sf --noproxy '*' {}", allowed.url()))
            .status,
        0
    );
    let start = format!("GET /page HTTP/1.1\nHost: 127.0.0.1:{}\n", allowed.port);
    assert!(
        allowed.heads().len() == 3 && allowed.heads().iter().all(|head| head.starts_with(&start))
    );
    assert!(other.heads().is_empty());
}

#[test]
fn the_proxy_serves_nobody_outside_the_jail() {
    let (world, server) = (jailed!("curl"), Server::start());
    world.policy(&["Bash", "Edit", &server.rule()], &[], "");
    let script = format!(
        "curl -sf {}; echo $http_proxy > new; mv new proxy; until [ -e done ]; do sleep .05; done",
        server.url()
    );
    world.write("wait.sh", script);
    std::thread::scope(|scope| {
        let inside = scope.spawn(|| world.run("sh wait.sh"));
        super::wait_until(|| world.exists("proxy"));
        let outside = world.bash(&format!(
            "curl -sf --proxy $(cat proxy) {}; : > done",
            server.url()
        ));
        assert_eq!(
            (inside.join().unwrap().out.as_str(), outside.out.as_str()),
            ("body", "")
        );
    });
}

#[test]
fn loopback_reaches_its_own_servers_and_no_others() {
    for abi in ABIS {
        let (mut world, other, named) = (jailed!("python3"), Server::start(), Server::start());
        world.env.insert("PINFOLD_LANDLOCK_ABI".into(), abi.into());
        world.policy(&["Bash", &named.rule()], &[], "[native]\nloopback = true");
        expect(
            &world,
            &[
                (
                    &format!("other, named = {}, {}", other.port, named.port),
                    "ok",
                ),
                (
                    "server = socket.create_server(('', 0)); port = server.getsockname()[1]",
                    "ok",
                ),
                (
                    "assert server.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16) == b'lo\\0'",
                    "ok",
                ),
                (
                    "socket.create_connection(('localhost', port), 60).close(); assert server.accept()[0].recv(1) == b''",
                    "ok",
                ),
                (
                    "free = socket.socket(); free.bind(('127.0.0.1', 0)); at = free.getsockname(); free.close()",
                    "ok",
                ),
                ("socket.socket().bind(at)", "ok"),
                ("socket.create_connection(('127.0.0.1', other))", "EACCES"),
                ("socket.create_connection(('0.0.0.0', other))", "EACCES"),
                ("twin = socket.create_server(('127.0.0.2', other))", "ok"),
                ("socket.create_connection(('127.0.0.1', other))", "EACCES"),
                ("socket.create_connection(('127.0.0.1', named))", "ok"),
            ],
        );
        assert!(other.heads().is_empty());
    }
}

#[test]
fn a_server_in_the_background_can_be_reached_by_the_next_command() {
    let world = jailed!("python3", "curl");
    world.policy(EVERYTHING, &[], "[native]\nloopback = true");
    let serve = python(
        "import http.server as h
server = h.HTTPServer(('127.0.0.1', 0), h.SimpleHTTPRequestHandler)
print(server.server_port, flush=True)
server.handle_request()",
    );
    let script = format!("{serve} | {{ read port; curl -sf localhost:$port/a.txt; }}");
    assert_eq!(world.run(&script).ok(), "alpha\n");
}

#[test]
fn an_unspecified_address_leads_only_where_it_was_checked() {
    let world = jailed!("python3");
    world.policy(EVERYTHING, &[], "[native]\nloopback = true");
    let other = TcpListener::bind("127.0.0.2:0").unwrap();
    expect(
        &world,
        &[
            (
                &format!("port = {}", other.local_addr().unwrap().port()),
                "ok",
            ),
            ("own = socket.create_server(('127.0.0.1', port))", "ok"),
            (
                "client = socket.create_connection(('0.0.0.0', port), source_address=('127.0.0.2', 0))",
                "ok",
            ),
            ("assert client.getpeername() == own.getsockname()", "ok"),
        ],
    );
}

#[test]
fn loopback_covers_unix_sockets_of_its_own() {
    let world = jailed!("python3");
    world.policy(EVERYTHING, &[], "[native]\nloopback = true");
    let _other = std::os::unix::net::UnixListener::bind(world.ws.join("other")).unwrap();
    expect(
        &world,
        &[
            (
                "unix = lambda: socket.socket(socket.AF_UNIX); tmp = os.environ['TMPDIR']",
                "ok",
            ),
            (
                "own = unix(); own.bind(tmp + '/own'); own.listen(); unix().connect(own.getsockname())",
                "ok",
            ),
            ("unix().bind(tmp + '/own')", "EADDRINUSE"),
            (
                "import multiprocessing as m; assert m.get_context('forkserver').Pool(1).map(abs, [-1]) == [1]",
                "ok",
            ),
            ("unix().bind('in-workspace')", "EACCES"),
            ("unix().bind(b'\\0pinfold-test-abstract')", "EACCES"),
            ("unix().connect('other')", "EACCES"),
            ("os.rename('other', tmp + '/moved')", "ok"),
            ("unix().connect(tmp + '/moved')", "EACCES"),
        ],
    );
}

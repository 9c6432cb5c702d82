//! The WebFetch tool, against servers of the test's own on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::{Value, json};

use crate::world::*;

const PAGE: &str = "<html><style>p {}</style><script>if (1 < 2) x()</script><h1>Title</h1>\
    <p>page  <b>body</b> &amp; <a href='/more'>more</a></p><ul><li>one<li>two</ul><pre>a\n  b</pre>";

struct Server {
    url: String,
    requests: Arc<AtomicUsize>,
}

fn serve(compressed: Vec<u8>) -> Server {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = Server {
        url: format!("http://{}", listener.local_addr().unwrap()),
        requests: Arc::default(),
    };
    let requests = server.requests.clone();
    std::thread::spawn(move || {
        let mut stalled = Vec::new();
        for mut stream in listener.incoming().flatten() {
            requests.fetch_add(1, SeqCst);
            let lines: Vec<_> = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|it| !it.is_empty())
                .collect();
            let path = lines[0].split(' ').nth(1).unwrap();
            let (head, body): (String, Vec<u8>) = match path {
                "/page" => ("200 OK\r\ncontent-type: text/html".into(), PAGE.into()),
                "/latin" => (
                    "200 OK\r\ncontent-type: text/plain; charset=iso-8859-1".into(),
                    b"caf\xe9".into(),
                ),
                "/nested" => (
                    "200 OK\r\ncontent-type: text/html".into(),
                    ("<div>".repeat(100_000) + "deep").into(),
                ),
                "/bomb" => (
                    "200 OK\r\ncontent-encoding: gzip".into(),
                    compressed.clone(),
                ),
                "/circle" => ("302 Found\r\nlocation: /circle".into(), Vec::new()),
                "/stall" => {
                    stalled.push(stream);
                    continue;
                }
                _ => match path.strip_prefix("/hop?to=") {
                    Some(target) => (format!("302 Found\r\nlocation: {target}"), Vec::new()),
                    None => ("404 Not Found".into(), "gone".into()),
                },
            };
            let head = format!(
                "HTTP/1.1 {head}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n",
                body.len()
            );
            let _ = stream.write_all(&[head.as_bytes(), &body].concat());
        }
    });
    server
}

fn allowing(server: &Server, more: &str) -> World {
    let world = World::new();
    world.policy(
        &[&format!(
            "WebFetch(domain:{})",
            &server.url["http://".len()..]
        )],
        &[],
        more,
    );
    world
}

fn fetch(world: &World, server: &Server, path: &str) -> Value {
    world.tool("WebFetch", json!({"url": format!("{}{path}", server.url)}))
}

#[test]
fn a_page_comes_as_text() {
    let server = serve(Vec::new());
    let world = allowing(&server, "");
    let text = "# Title\n\npage body & [more](/more)\n\n- one\n- two\n\n```\na\n  b\n```";
    for (path, expected) in [
        ("/page", text),
        ("/hop?to=/page", text),
        ("/latin", "café"),
        ("/nested", "deep"),
    ] {
        assert_eq!(fetch(&world, &server, path)["content"], expected);
    }
}

#[test]
fn only_an_allowed_host_is_reached_even_by_redirect() {
    let (allowed, other) = (serve(Vec::new()), serve(Vec::new()));
    assert_eq!(fetch(&World::new(), &other, "/page")["exit_code"], REFUSED);
    let mut world = allowing(&allowed, "");
    world.env.insert("HTTP_PROXY".into(), other.url.clone());
    assert_eq!(fetch(&world, &other, "/page")["exit_code"], REFUSED);
    assert_eq!(
        fetch(&world, &allowed, &format!("/hop?to={}/page", other.url))["exit_code"],
        REFUSED
    );
    assert_eq!(fetch(&world, &allowed, "/page")["exit_code"], 0);
    assert_eq!(other.requests.load(SeqCst), 0);
}

#[test]
fn each_limit_and_fault_is_named() {
    let maker = World::new();
    maker.host("head -c 11000000 /dev/zero | gzip > bomb");
    let server = serve(std::fs::read(maker.ws.join("bomb")).unwrap());
    for (path, limits, cause) in [
        ("/bomb", "", "size limit"),
        ("/circle", "", "redirects more than 10 times"),
        ("/hop?to=file:///a.txt", "", "only http and https"),
        ("/absent", "", "404 Not Found\ngone"),
        ("/stall", "[limits]\ntimeout = '1s'", "timed out"),
    ] {
        let result = fetch(&allowing(&server, limits), &server, path);
        assert!(
            result["is_error"] == true && result["content"].as_str().unwrap().contains(cause),
            "{result}"
        );
    }
}

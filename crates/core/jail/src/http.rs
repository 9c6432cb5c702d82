//! A request to the proxy is either well formed and names one host, or is refused. Reading its head has no side effects.

use std::net::Ipv6Addr;

/// The longest head that is accepted.
pub const MAX_HEAD: usize = 64 << 10;
const MAX_HEADERS: usize = 128;
const MAX_HOST: usize = 253;

/// Meant for the proxy, or replaced by it.
const DROPPED_HEADERS: [&str; 4] = [
    "host",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
];

/// A request to the proxy.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Request {
    /// A name or an address in lower case, without brackets.
    pub host: String,
    /// The port, never zero.
    pub port: u16,
    /// The method, and the URL or for `CONNECT` the host and port, as the client sent them.
    pub line: (String, String),
    /// The head to send to the server in place of the client's. `None` for `CONNECT`.
    pub forward: Option<Vec<u8>>,
    /// How many bytes the client's head took.
    pub length: usize,
}

/// Why a request is not served.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Malformed {
    /// It is not HTTP/1.
    #[error("this is not an HTTP/1 request")]
    Syntax,
    /// The head is longer than [`MAX_HEAD`].
    #[error("the request's head is too long")]
    TooLong,
    /// The target is not a plain host and port.
    #[error("the target must be `http://HOST[:PORT]/...`, or `HOST:PORT` for CONNECT")]
    Target,
}

/// Parses the start of a connection. `Ok(None)` if the head is not complete yet.
pub fn parse_request(bytes: &[u8]) -> Result<Option<Request>, Malformed> {
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut head = httparse::Request::new(&mut headers);
    let length = match head.parse(bytes.get(..MAX_HEAD).unwrap_or(bytes)) {
        Ok(httparse::Status::Complete(length)) => length,
        Ok(httparse::Status::Partial) if bytes.len() < MAX_HEAD => return Ok(None),
        Ok(_) | Err(httparse::Error::TooManyHeaders) => return Err(Malformed::TooLong),
        Err(_) => return Err(Malformed::Syntax),
    };
    let (Some(method), Some(target), Some(version)) = (head.method, head.path, head.version) else {
        return Err(Malformed::Syntax);
    };
    let (authority, default_port, forward) = if method == "CONNECT" {
        (target, None, None)
    } else {
        let (authority, path) = split_url(target).ok_or(Malformed::Target)?;
        let slash = if path.starts_with('/') { "" } else { "/" };
        // The server must see the host that was decided on, whatever the client's own header says.
        let start = format!("{method} {slash}{path} HTTP/1.{version}\r\nHost: {authority}\r\n");
        (authority, Some(80), Some(with_headers(start, head.headers)))
    };
    let (host, port) = split_authority(authority, default_port).ok_or(Malformed::Target)?;
    Ok(Some(Request {
        host,
        port,
        line: (method.to_owned(), target.to_owned()),
        forward,
        length,
    }))
}

fn split_url(url: &str) -> Option<(&str, &str)> {
    let (scheme, rest) = url.split_once("://")?;
    let parts = rest.split_at_checked(rest.find(['/', '?']).unwrap_or(rest.len()));
    parts.filter(|_| scheme.eq_ignore_ascii_case("http"))
}

fn split_authority(authority: &str, default_port: Option<u16>) -> Option<(String, u16)> {
    let (host, rest) = match authority.strip_prefix('[') {
        Some(bracketed) => {
            let (address, rest) = bracketed.split_once(']')?;
            (address.parse::<Ipv6Addr>().ok()?.to_string(), rest)
        }
        None => {
            let end = authority.find(':').unwrap_or(authority.len());
            let (name, rest) = authority.split_at_checked(end)?;
            let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
            if !(1..=MAX_HOST).contains(&name.len()) || !name.bytes().all(is_plain) {
                return None;
            }
            (name.to_ascii_lowercase(), rest)
        }
    };
    let port = match rest.strip_prefix(':') {
        Some(digits) if digits.bytes().all(|byte| byte.is_ascii_digit()) => digits.parse().ok()?,
        None if rest.is_empty() => default_port?,
        _ => return None,
    };
    (port != 0).then_some((host, port))
}

fn with_headers(start: String, headers: &[httparse::Header<'_>]) -> Vec<u8> {
    let mut head = start.into_bytes();
    // The connection leads to one server, so the client must not use it for another.
    let mut connection = "close";
    for header in headers {
        let is = |name: &str| header.name.eq_ignore_ascii_case(name);
        if is("upgrade") {
            connection = "upgrade";
        }
        if !is("connection") && !DROPPED_HEADERS.into_iter().any(is) {
            head.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
        }
    }
    head.extend(format!("Connection: {connection}\r\n\r\n").into_bytes());
    head
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(line: &str) -> Result<(String, u16), Malformed> {
        let request = parse_request(format!("{line} HTTP/1.1\r\n\r\n").as_bytes())?.unwrap();
        Ok((request.host, request.port))
    }

    #[test]
    fn finds_the_host_and_port() {
        for (line, host, port) in [
            ("CONNECT Docs.Example.test:443", "docs.example.test", 443),
            ("CONNECT [0:0::1]:8", "::1", 8),
            ("GET http://a.test", "a.test", 80),
            ("GET HTTP://a.test:81?q=b.test:9", "a.test", 81),
            ("POST http://a.test/@b.test/", "a.test", 80),
        ] {
            assert_eq!(target(line), Ok((host.to_owned(), port)), "{line}");
        }
    }

    #[test]
    fn refuses_a_target_that_could_be_read_two_ways() {
        for line in [
            "GET /page",
            "GET https://a.test/",
            "GET http://a.test@b.test/",
            "GET http://a.test:80@b.test/",
            "GET http://a.test#b.test/",
            "GET http://a.test\\b.test/",
            "GET http://a%2etest/",
            "GET http:///",
            "CONNECT a.test",
            "CONNECT a.test:0",
            "CONNECT a.test:+1",
            "CONNECT a.test:65536",
            "CONNECT [a.test]:1",
            "CONNECT [::1]1",
        ] {
            assert_eq!(target(line), Err(Malformed::Target), "{line}");
        }
    }

    #[test]
    fn the_server_sees_the_host_that_was_decided_on() {
        let sent = "PUT http://a.test?x HTTP/1.1\r\nhOst: b.test\r\nProxy-Authorization: p\r\n\
                    Connection: keep-alive\r\nContent-Length: 4\r\n\r\nbody";
        let request = parse_request(sent.as_bytes()).unwrap().unwrap();
        let head =
            "PUT /?x HTTP/1.1\r\nHost: a.test\r\nContent-Length: 4\r\nConnection: close\r\n\r\n";
        assert_eq!(request.forward.unwrap(), head.as_bytes());
        assert_eq!(&sent[request.length..], "body");
    }

    #[test]
    fn waits_for_the_whole_head_but_not_for_ever() {
        let head = b"CONNECT a.test:443 HTTP/1.1\r\nA: b\r\n\r\n";
        for end in 0..head.len() {
            assert_eq!(parse_request(&head[..end]), Ok(None));
        }
        let endless = [&head[..32], &[b'x'; MAX_HEAD]].concat();
        assert_eq!(parse_request(&endless), Err(Malformed::TooLong));
        assert_eq!(parse_request(b"\x16\x03\x01"), Err(Malformed::Syntax));
    }
}

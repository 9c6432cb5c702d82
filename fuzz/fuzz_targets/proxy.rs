//! The proxy sends on one request, to the one host that was decided on.
#![cfg_attr(fuzzing, no_main)]

use pinfold_jail::http::parse_request;

pinfold_fuzz::target!(check);

fn check(bytes: &[u8]) {
    let Ok(Some(request)) = parse_request(bytes) else {
        return;
    };
    let is_plain = |it| matches!(it, 'a'..='z' | '0'..='9' | '-' | '.' | '_' | ':');
    assert!(!request.host.is_empty() && request.host.chars().all(is_plain));
    assert_ne!(request.port, 0);
    let head = &bytes[..request.length];
    assert_eq!(parse_request(head), Ok(Some(request.clone())));
    assert_eq!(parse_request(&head[..head.len() - 1]), Ok(None));

    let Some(forward) = &request.forward else {
        return;
    };
    let forward = String::from_utf8_lossy(forward).to_ascii_lowercase();
    let lines: Vec<_> = forward
        .strip_suffix("\r\n\r\n")
        .unwrap()
        .split("\r\n")
        .collect();
    for line in &lines {
        assert!(
            !line.is_empty() && !line.contains(['\r', '\n', '\0']),
            "{forward:?}"
        );
        assert!(!line.starts_with([' ', '\t']), "{forward:?}");
    }
    let headers = &lines[1..];
    assert!(
        !headers
            .iter()
            .any(|it| it.starts_with("proxy-authorization:"))
    );
    let hosts: Vec<_> = headers
        .iter()
        .filter_map(|it| it.strip_prefix("host:"))
        .collect();
    assert_eq!(hosts.len(), 1, "{forward:?}");
    let again = format!("GET http://{}/ HTTP/1.1\r\n\r\n", hosts[0].trim());
    let again = parse_request(again.as_bytes()).unwrap().unwrap();
    assert_eq!((again.host, again.port), (request.host, request.port));
}

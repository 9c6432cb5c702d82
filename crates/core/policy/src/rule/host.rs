//! Network rules. A host is compared in its normal form, and by whole labels.

use std::net::{IpAddr, Ipv6Addr};

use serde::{Deserialize, Serialize};

use crate::text::lookalike;

/// A host in its one spelling: `EXAMPLE.com.` is `example.com`, and `0x7f.1` is `127.0.0.1`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Host {
    /// In lower case.
    Name(String),
    /// In its canonical form.
    Address(IpAddr),
}

impl Host {
    /// `None` if it is no name or address.
    pub fn parse(text: &str) -> Option<Host> {
        if let Ok(address) = text.parse::<Ipv6Addr>() {
            return Some(Host::Address(address.to_canonical()));
        }
        match url::Host::parse(text).ok()? {
            url::Host::Ipv4(address) => Some(Host::Address(address.into())),
            url::Host::Ipv6(address) => Some(Host::Address(address.to_canonical())),
            url::Host::Domain(name) => {
                let name = name.strip_suffix('.').unwrap_or(&name);
                let is_label = |label: &str| {
                    !label.is_empty()
                        && label
                            .bytes()
                            .all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it))
                };
                name.split('.')
                    .all(is_label)
                    .then(|| Host::Name(name.to_owned()))
            }
        }
    }
}

/// What a `WebFetch` rule matches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HostPattern {
    /// Its hosts.
    pub hosts: Hosts,
    /// `None` is any port.
    pub port: Option<u16>,
}

/// A set of hosts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Hosts {
    /// `*`.
    All,
    /// `*.name`: at any depth, but not the name itself.
    Below(String),
    /// This one alone.
    One(Host),
}

impl HostPattern {
    pub(crate) fn parse(scope: &str) -> Result<HostPattern, String> {
        if let Some(problem) = scope.chars().find_map(lookalike) {
            return Err(problem);
        }
        let named = scope
            .split_once(':')
            .filter(|(key, _)| key.trim().eq_ignore_ascii_case("domain"));
        let text = named.map_or(scope, |(_, text)| text.trim());
        if named.is_none() || text.contains('/') {
            let host = text
                .rsplit("://")
                .next()
                .and_then(|rest| rest.split('/').next());
            let host = host.unwrap_or_default();
            let has_path = text
                .rsplit("://")
                .next()
                .is_some_and(|it| it.trim_end_matches('/').contains('/'));
            return Err(match has_path {
                true => format!(
                    "a rule cannot name a path, and one for `{host}` would cover all else on that host too"
                ),
                false => format!("a rule names a host; did you mean `WebFetch(domain:{host})`?"),
            });
        }
        let (host, port) = split_port(text)?;
        let hosts = match (host, host.strip_prefix("*.").map(Host::parse)) {
            ("*", _) => Hosts::All,
            (_, Some(Some(Host::Name(name)))) => Hosts::Below(name),
            _ if host.contains('*') => {
                return Err("`*` stands alone or before a name, as in `*.example.com`".to_owned());
            }
            _ => Hosts::One(
                Host::parse(host)
                    .ok_or_else(|| format!("`{host}` is not a host name or address"))?,
            ),
        };
        Ok(HostPattern { hosts, port })
    }

    /// Whether it matches this host and port.
    pub fn matches(&self, host: &Host, port: u16) -> bool {
        self.port.is_none_or(|own| own == port)
            && match (&self.hosts, host) {
                (Hosts::All, _) => true,
                (Hosts::Below(parent), Host::Name(name)) => name
                    .strip_suffix(parent)
                    .is_some_and(|rest| rest.ends_with('.')),
                (Hosts::Below(_), Host::Address(_)) => false,
                (Hosts::One(Host::Name(own)), Host::Address(address)) => {
                    own == "localhost" && address.is_loopback()
                }
                (Hosts::One(own), _) => own == host,
            }
    }

    /// Whether it matches by naming this very address, not by a wildcard.
    pub(crate) fn names(&self, address: IpAddr, port: u16) -> bool {
        self.hosts != Hosts::All && self.matches(&Host::Address(address.to_canonical()), port)
    }
}

/// Splits `host:port`. An IPv6 address needs brackets to have a port.
pub(crate) fn split_port(text: &str) -> Result<(&str, Option<u16>), String> {
    match text.rsplit_once(':') {
        Some((host, port)) if host.ends_with(']') || !host.contains(':') => match port.trim() {
            "*" => Ok((host.trim(), None)),
            port => match port.parse() {
                Ok(port) => Ok((host.trim(), Some(port))),
                Err(_) => Err(format!("`{port}` is not a port number")),
            },
        },
        _ => Ok((text, None)),
    }
}

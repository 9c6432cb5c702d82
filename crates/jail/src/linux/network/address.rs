//! Socket addresses, as programs write them and as rules name them.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use pinfold_policy::{Policy, Verdict};
use rustix::io::Errno;

use crate::linux::supervisor::Caller;

/// Copies a `sockaddr_in` or `sockaddr_in6` out of the caller.
pub(super) fn read(caller: &Caller, place: u64, length: u64) -> Result<SocketAddr, Errno> {
    let mut buffer = [0; 24];
    let length = (length as u32 as usize).min(buffer.len());
    let bytes = buffer.get_mut(..length).unwrap_or_default();
    caller.read_exact(place, bytes)?;
    caller.confirm()?;
    let ([f0, f1, p0, p1], rest) = bytes.split_first_chunk().ok_or(Errno::INVAL)?;
    let ip = match u16::from_ne_bytes([*f0, *f1]).into() {
        libc::AF_INET => rest.first_chunk::<4>().map(|it| IpAddr::from(*it)),
        libc::AF_INET6 => rest
            .get(4..)
            .and_then(<[u8]>::first_chunk::<16>)
            .map(|it| IpAddr::from(*it)),
        _ => return Err(Errno::AFNOSUPPORT),
    };
    Ok(SocketAddr::new(
        ip.ok_or(Errno::INVAL)?,
        u16::from_be_bytes([*p0, *p1]),
    ))
}

/// Where a connection to this address goes.
pub(super) fn meant(address: SocketAddr) -> SocketAddr {
    let ip = match address.ip().to_canonical() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        other => other,
    };
    SocketAddr::new(ip, address.port())
}

pub(super) fn is_local(address: SocketAddr) -> bool {
    meant(address).ip().is_loopback()
}

/// As a URL has it.
pub(super) fn host(address: SocketAddr) -> String {
    match address.ip() {
        IpAddr::V4(ip) => ip.to_string(),
        IpAddr::V6(ip) => format!("[{ip}]"),
    }
}

/// The program has resolved the name itself, so a rule for `localhost` counts where none names the address.
pub(super) fn name_for<'a>(policy: &Policy, address: SocketAddr, literal: &'a str) -> &'a str {
    let by = |name| policy.decide_host(name, address.port());
    let is_unspoken = by(literal).verdict != Verdict::Allow && by(literal).rule().is_none();
    match is_unspoken && by("localhost").rule().is_some() {
        true => "localhost",
        false => literal,
    }
}

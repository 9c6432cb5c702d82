//! The door to addresses: a name is decided on, resolved once, and each of its addresses checked.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, ToSocketAddrs};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use pinfold_policy::{Call, Decision, Reason, Verdict};
use rustix::io::Errno;

use crate::Context;
use crate::context::PATIENCE;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

impl Context {
    /// The addresses at which an allowed host may be reached. Connect to these, and never resolve the name again.
    #[expect(clippy::disallowed_methods, reason = "this is the gate")]
    pub fn addresses(&self, host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
        self.addresses_by(host, port, |name| {
            let name = name.to_owned();
            let found = self.patiently(move || (name, 0).to_socket_addrs())?;
            Ok(found.map(|address| address.ip()).collect())
        })
    }

    /// The same, with another resolver. A refused name never reaches it, since a query can carry a secret out.
    pub fn addresses_by(
        &self,
        host: &str,
        port: u16,
        resolve: impl FnOnce(&str) -> io::Result<Vec<IpAddr>>,
    ) -> io::Result<Vec<SocketAddr>> {
        self.check()?;
        let call = || Call::Fetch {
            host: host.to_owned(),
            port,
        };
        let by_name = self.policy().decide_host(host, port);
        if !self.settle(call(), by_name.clone()) {
            return Err(Errno::ACCESS.into());
        }
        let found = match host.trim_matches(['[', ']']).parse() {
            Ok(address) => vec![address],
            Err(_) => resolve(host)?,
        };
        let (usable, refused): (Vec<_>, Vec<_>) = (found.into_iter())
            .map(|address| SocketAddr::new(address.to_canonical(), port))
            .map(|address| (address, self.objection(address)))
            .partition(|(_, objection)| objection.is_none());
        match refused.into_iter().find_map(|(_, objection)| objection) {
            _ if !usable.is_empty() => self.with_consent(
                by_name,
                usable.into_iter().map(|(address, _)| address).collect(),
            ),
            Some(objection) => {
                let _ = self.settle(call(), objection);
                Err(Errno::ACCESS.into())
            }
            None => Err(io::Error::other(format!("{host} has no address"))),
        }
    }

    /// Connects to an allowed host, at an address that was checked.
    #[expect(clippy::disallowed_methods, reason = "this is the gate")]
    pub fn connect(&self, host: &str, port: u16) -> io::Result<TcpStream> {
        let mut outcome = Err(Errno::HOSTUNREACH.into());
        for address in self.addresses(host, port)? {
            outcome = self.patiently(move || TcpStream::connect_timeout(&address, CONNECT_TIMEOUT));
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    /// An ask rule for an address holds under every name that leads there.
    fn with_consent(
        &self,
        by_name: Decision,
        addresses: Vec<SocketAddr>,
    ) -> io::Result<Vec<SocketAddr>> {
        let mut settled = vec![by_name];
        for address in &addresses {
            let (host, port) = match address.ip() {
                IpAddr::V4(ip) => (ip.to_string(), address.port()),
                IpAddr::V6(ip) => (format!("[{ip}]"), address.port()),
            };
            let decision = self.policy().decide_host(&host, port);
            if decision.verdict == Verdict::Ask
                && decision.rule().is_some()
                && !settled.contains(&decision)
            {
                settled.push(decision.clone());
                if !self.settle(Call::Fetch { host, port }, decision) {
                    return Err(Errno::ACCESS.into());
                }
            }
        }
        Ok(addresses)
    }

    fn objection(&self, address: SocketAddr) -> Option<Decision> {
        let (ip, port) = (address.ip(), address.port());
        if let Some(denial) = self.policy().denies_address(ip, port) {
            return Some(denial);
        }
        if is_public(ip) || self.policy().names_address(ip, port) {
            return None;
        }
        Some(Decision::refuse(Reason::Other(format!(
            "it leads to {ip}, which is not a public address; to allow it, add `WebFetch(domain:{address})`"
        ))))
    }

    /// Runs a call that cannot be interrupted on a thread of its own, and stops waiting at a halt.
    fn patiently<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        self.check()?;
        let (sender, receiver) = mpsc::channel();
        std::thread::Builder::new().spawn(move || sender.send(work()).is_ok())?;
        loop {
            match receiver.recv_timeout(PATIENCE) {
                Ok(result) => return result,
                Err(RecvTimeoutError::Timeout) => self.check()?,
                Err(RecvTimeoutError::Disconnected) => return Err(Errno::IO.into()),
            }
        }
    }
}

fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    !matches!(
        address.octets(),
        // This network, private, loopback, multicast and reserved.
        [0 | 10 | 127 | 224.., ..]
            | [172, 16..=31, ..]
            | [192, 168, ..]
            // Link-local and carrier-grade NAT, where clouds keep their metadata services.
            | [169, 254, ..]
            | [100, 64..=127, ..]
            // Protocol assignments and benchmarking.
            | [192, 0, 0, _]
            | [198, 18..=19, ..]
            // Azure's host endpoint, which only looks public.
            | [168, 63, 129, 16]
    )
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    let carried =
        |high: u16, low: u16| is_public_v4((u32::from(high) << 16 | u32::from(low)).into());
    match address.segments() {
        // NAT64 and 6to4 lead to the IPv4 address inside them.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => carried(high, low),
        // Teredo hides one.
        [0x2001, 0, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

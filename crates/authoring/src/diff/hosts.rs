//! Network rules. They cut all hosts and ports into a few classes that every rule treats alike,
//! so one member of each class settles the whole of it.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, Ipv6Addr};

use pinfold_policy::view::{Host, Hosts, Scope};
use pinfold_policy::{Call, Verdict};

use super::{Comparison, Route};

/// Hosts times ports times rules.
const MAX_TRIALS: usize = 50_000_000;

impl Comparison<'_> {
    pub(super) fn hosts(&mut self) {
        let patterns =
            self.old
                .rules()
                .chain(self.new.rules())
                .filter_map(|rule| match rule.scope() {
                    Scope::Host(pattern) => Some(pattern),
                    _ => None,
                });
        let patterns: Vec<_> = patterns.collect();
        let mut named = BTreeSet::new();
        let mut parents = BTreeSet::from(["example"]);
        for pattern in &patterns {
            match &pattern.hosts {
                Hosts::One(host) => named.insert(host.clone()),
                Hosts::Below(parent) => parents.insert(parent),
                Hosts::All => false,
            };
        }
        let mut hosts = named.clone();
        for parent in parents {
            let labels =
                std::iter::once("x".to_owned()).chain((0_u32..).map(|number| format!("x{number}")));
            hosts.extend(
                labels
                    .map(|label| Host::Name(format!("{label}.{parent}")))
                    .find(|it| !named.contains(it)),
            );
        }
        // A name under no rule's parent, even if there is a rule for `*.example`.
        let mut unrelated = (0..=patterns.len()).map(|number| Host::Name(format!("x{number}")));
        hosts.extend(unrelated.find(|it| !named.contains(it)));
        if named.contains(&Host::Name("localhost".to_owned())) {
            let mut loopback = (Ipv4Addr::LOCALHOST.to_bits()..)
                .map(|bits| Host::Address(Ipv4Addr::from_bits(bits).into()));
            hosts.extend(loopback.find(|it| !named.contains(it)));
            hosts.insert(Host::Address(Ipv6Addr::LOCALHOST.into()));
        }
        let mut ports: Vec<u16> = patterns
            .iter()
            .filter_map(|it| it.port)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect();
        let other = [443, 80]
            .into_iter()
            .chain(1..=u16::MAX)
            .find(|port| ports.binary_search(port).is_err());
        ports.splice(..0, other);
        if hosts
            .len()
            .saturating_mul(ports.len())
            .saturating_mul(patterns.len())
            > MAX_TRIALS
        {
            return self.give_up("hosts");
        }
        for &port in &ports {
            let mut reaches_a_name = false;
            // Names come before addresses.
            for host in &hosts {
                let text = match host {
                    Host::Name(name) => name.clone(),
                    Host::Address(address) => address.to_string(),
                };
                let is_open = self.new.decide_host(&text, port).verdict != Verdict::Deny;
                reaches_a_name |= is_open && matches!(host, Host::Name(_));
                let call = Call::Fetch { host: text, port };
                if !self.consider(call.clone(), Route::Direct)
                    && matches!(host, Host::Address(_))
                    && (is_open || reaches_a_name)
                {
                    self.consider(call, Route::Address);
                }
            }
        }
    }
}

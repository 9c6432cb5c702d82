//! A call that no table names fails with `ENOSYS`: the seccomp filter is an allow-list, kept as data.

mod allowed;
mod brokered;
mod compile;
mod guarded;

pub(super) use compile::compile;

use super::request::{Arguments, Request};

/// What becomes of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Outcome {
    Allow,
    /// Fails with this error, or with zero succeeds, and does nothing.
    Fail(i32),
    /// The supervisor is asked.
    Broker,
}

/// Holds if the masked argument has one of the values. Only the low 32 bits, which are all that the kernel reads.
#[derive(Clone, Copy, Debug)]
struct Test {
    argument: u32,
    mask: u32,
    values: &'static [u32],
}

const fn one_of(argument: u32, values: &'static [u32]) -> Test {
    masked(argument, u32::MAX, values)
}

const fn masked(argument: u32, mask: u32, values: &'static [u32]) -> Test {
    Test {
        argument,
        mask,
        values,
    }
}

type Decode = fn(Arguments) -> Request;

/// Calls that are treated alike, and why.
#[derive(Clone, Copy)]
struct Entry {
    calls: &'static [libc::c_long],
    /// Decides in place of `outcome` if all its tests hold.
    exception: Option<(&'static [Test], Outcome)>,
    outcome: Outcome,
    decode: Option<Decode>,
    /// From this version on, Landlock does the supervisor's check, and the calls are simply allowed.
    allowed_from_abi: Option<u8>,
    #[cfg_attr(
        not(test),
        expect(dead_code, reason = "it is for those who review the list")
    )]
    why: &'static str,
}

const fn allow(why: &'static str, calls: &'static [libc::c_long]) -> Entry {
    Entry {
        calls,
        exception: None,
        outcome: Outcome::Allow,
        decode: None,
        allowed_from_abi: None,
        why,
    }
}

const fn fail(error: i32, why: &'static str, calls: &'static [libc::c_long]) -> Entry {
    Entry {
        outcome: Outcome::Fail(error),
        ..allow(why, calls)
    }
}

const fn broker(why: &'static str, calls: &'static [libc::c_long], decode: Decode) -> Entry {
    Entry {
        outcome: Outcome::Broker,
        decode: Some(decode),
        ..allow(why, calls)
    }
}

impl Entry {
    const fn unless(self, tests: &'static [Test]) -> Entry {
        self.but(Outcome::Allow, tests)
    }

    #[cfg(target_arch = "x86_64")]
    const fn only_if(self, tests: &'static [Test]) -> Entry {
        Entry {
            outcome: Outcome::Allow,
            ..self.but(self.outcome, tests)
        }
    }

    const fn but(self, outcome: Outcome, tests: &'static [Test]) -> Entry {
        Entry {
            exception: Some((tests, outcome)),
            ..self
        }
    }

    const fn until_abi(self, abi: u8) -> Entry {
        Entry {
            allowed_from_abi: Some(abi),
            ..self
        }
    }
}

fn entries() -> impl Iterator<Item = &'static Entry> {
    let tables = [
        brokered::CALLS,
        brokered::OLD_CALLS,
        guarded::CALLS,
        allowed::CALLS,
        allowed::OLD_CALLS,
    ];
    tables.into_iter().flatten()
}

/// Whether a call with this number can wait for the supervisor.
pub(super) fn is_brokered(number: libc::c_long) -> bool {
    entries().any(|entry| entry.decode.is_some() && entry.calls.contains(&number))
}

/// What a call that reached the supervisor asks for.
pub(super) fn decode(call: &libc::seccomp_data) -> Option<Request> {
    let entry = entries().find(|entry| entry.calls.contains(&call.nr.into()))?;
    entry.decode.map(|decode| decode(call.args))
}

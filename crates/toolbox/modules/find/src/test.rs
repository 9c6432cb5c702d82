//! The questions that can be asked about a file.

use std::cmp::Ordering;

use pinfold_posix::glob::Wildcard;
use pinfold_posix::regex::Regex;
use toolbox_sys::{Access, Kind, Stat, Time};

use crate::clock::{DAY, Stamp, seconds_between};
use crate::visit::{self, Progress, Visit, type_letter};

pub enum Test {
    Always(bool),
    Name(Wildcard),
    Path(Wildcard),
    LinkTarget(Wildcard),
    Regex(Box<Regex>),
    Type(Vec<u8>),
    /// `-xtype`: the type if links were treated the other way.
    OtherType(Vec<u8>),
    Empty,
    Access(Access),
    Count(fn(&Stat) -> u64, Ordering, u64),
    Size {
        unit: u64,
        order: Ordering,
        count: u64,
    },
    /// `/` for any of the bits, `-` for all, or exactly those: for a file, and for a directory.
    Permissions(Option<u8>, [u32; 2]),
    /// The owner or group has this name, or none at all.
    Owner(fn(&Stat) -> Option<String>, Option<String>),
    SameFile(Box<Stat>),
    Newer(Stamp, Time),
    /// The age at `now`, in seconds, is at least `from` and under `to`.
    Age {
        stamp: Stamp,
        now: Time,
        from: f64,
        to: f64,
    },
    Used(Ordering, f64),
}

impl Test {
    /// Gives `None` if the file could not be examined.
    pub fn holds(&self, visit: &Visit, progress: &mut Progress) -> Option<bool> {
        Some(match self {
            Test::Always(value) => *value,
            Test::Name(wildcard) => wildcard.matches(visit.name()),
            Test::Path(wildcard) => wildcard.matches(visit.path),
            Test::LinkTarget(wildcard) => wildcard.matches(&visit.link_target()?),
            Test::Regex(regex) => regex.is_match(visit.path),
            Test::Type(letters) => letters.contains(&type_letter(visit.kind)),
            Test::OtherType(letters) => {
                let differs = visit.follows_links || visit.kind == Kind::Symlink;
                let other = differs.then(|| visit::stat(visit.path, !visit.follows_links));
                let other = other
                    .transpose()
                    .map_err(|error| progress.fail_on(visit, &error))
                    .ok()?;
                letters.contains(&type_letter(other.map_or(visit.kind, |stat| stat.kind())))
            }
            Test::Empty if visit.kind == Kind::Directory => {
                let entries = toolbox_walk::list(visit.path);
                entries
                    .map_err(|error| progress.fail_on(visit, &error))
                    .ok()?
                    .is_empty()
            }
            Test::Empty => visit.kind == Kind::File && visit.stat(progress)?.size == 0,
            Test::Access(access) => {
                toolbox_sys::access(toolbox_sys::path(visit.path), *access).is_ok()
            }
            Test::Count(field, order, count) => field(visit.stat(progress)?).cmp(count) == *order,
            Test::Size { unit, order, count } => {
                visit.stat(progress)?.size.div_ceil(*unit).cmp(count) == *order
            }
            Test::Permissions(sign, bits) => {
                let stat = visit.stat(progress)?;
                let (mode, bits) = (stat.permissions(), bits[usize::from(stat.is_dir())]);
                match sign {
                    Some(b'/') => bits == 0 || mode & bits != 0,
                    Some(_) => mode & bits == bits,
                    None => mode == bits,
                }
            }
            Test::Owner(name_of, name) => name_of(visit.stat(progress)?) == *name,
            Test::SameFile(other) => visit.stat(progress)?.is_same_file(other),
            Test::Newer(stamp, time) => stamp(visit.stat(progress)?) > *time,
            Test::Age {
                stamp,
                now,
                from,
                to,
            } => (*from..*to).contains(&seconds_between(stamp(visit.stat(progress)?), *now)),
            Test::Used(order, days) => {
                let stat = visit.stat(progress)?;
                let idle = seconds_between(stat.changed, stat.accessed) / DAY;
                let idle = if order.is_eq() { idle.ceil() } else { idle };
                stat.accessed >= stat.changed && idle.total_cmp(days) == *order
            }
        })
    }
}

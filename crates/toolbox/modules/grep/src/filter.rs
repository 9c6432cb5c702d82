//! `--include`, `--exclude` and `--exclude-dir`.

use pinfold_posix::glob::Wildcard;

/// The last pattern that matches decides. With none, a name is skipped if the first one includes.
#[derive(Default)]
pub struct Filter(Vec<(Wildcard, bool)>);

impl Filter {
    pub fn add(&mut self, pattern: &[u8], includes: bool) {
        let wildcard = Wildcard::new(pattern, false, toolbox_common::is_byte_locale());
        self.0.push((wildcard, includes));
    }

    /// A pattern may match all of `name`, or what follows any slash in it.
    pub fn skips(&self, name: &[u8]) -> bool {
        let matches = |wildcard: &Wildcard| {
            let mut tails = memchr::memchr_iter(b'/', name).filter_map(|at| name.get(at + 1..));
            wildcard.matches(name) || tails.any(|tail| wildcard.matches(tail))
        };
        match self.0.iter().rfind(|(wildcard, _)| matches(wildcard)) {
            Some((_, includes)) => !includes,
            None => self.0.first().is_some_and(|&(_, includes)| includes),
        }
    }
}

//! Matching on the host, where a search must end with its call and count the memory that it takes.

use super::backtrack::{Goal, Scratch};
use super::program::{Program, Rules};
use super::{Captures, Error, Options, Syntax, posix};
use crate::Budget;

/// Choices between two looks at the budget.
const CHECK_INTERVAL: usize = 64;
/// Steps between two looks at the budget, for choices that each scan much text.
const CHECK_STEPS: usize = 1 << 16;

/// A compiled POSIX expression that threads can share, and whose searches keep to a [`Budget`].
pub struct Bounded(Program);

impl Bounded {
    /// Compiles `pattern` to at most about `max_size` bytes, or fails with [`super::TOO_BIG`].
    pub fn new(
        pattern: &[u8],
        syntax: Syntax,
        options: Options,
        max_size: usize,
    ) -> Result<Bounded, Error> {
        let parsed = posix::parse(pattern, syntax, options)?;
        Program::compile(
            &parsed.tree,
            parsed.groups,
            !options.bytes,
            Rules {
                max_size,
                ..Rules::POSIX
            },
        )
        .map(Bounded)
    }

    /// About how many bytes it takes.
    pub fn size(&self) -> usize {
        self.0.size
    }

    /// The number of groups, not counting the whole match.
    pub fn groups(&self) -> usize {
        self.0.groups
    }

    /// The leftmost and longest match.
    pub fn captures<B: Budget>(
        &self,
        budget: &B,
        text: &[u8],
    ) -> Result<Option<Captures>, B::Stop> {
        let _visits = budget.reserve(text.len().saturating_mul(self.0.joins) / 8)?;
        let (mut stop, mut stack, mut counted, mut choices, mut checked) =
            (None, Vec::new(), 0, 0, 0);
        let mut watch = |steps: usize, bytes: usize| {
            choices += 1;
            if stop.is_none() && bytes > counted {
                stop = budget
                    .reserve(bytes - counted)
                    .map(|memory| stack.push(memory))
                    .err();
                counted = bytes;
            } else if stop.is_none()
                && (choices % CHECK_INTERVAL == 0 || steps - checked > CHECK_STEPS)
            {
                (stop, checked) = (budget.check().err(), steps);
            }
            stop.is_none()
        };
        let mut scratch = Scratch::default();
        let found = scratch.search(&self.0, text, 0, Goal::Best, &mut watch);
        let captures = found.map(|found| {
            let groups = scratch.best.into_iter().skip(2).take(2 * self.groups());
            Captures([found.start, found.end].into_iter().chain(groups).collect())
        });
        stop.map_or(Ok(captures), Err)
    }
}

//! Which lines a command applies to.

use std::cell::Cell;

use toolbox_common::Result;

use crate::input::Input;
use crate::script::{Pattern, Regexes};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Address {
    Line(u64),
    Last,
    Matching(Pattern),
    /// `FIRST~STEP`
    Every {
        first: u64,
        step: u64,
    },
    /// `+N`
    Following(u64),
    /// `~N`
    Multiple(u64),
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Range {
    #[default]
    Before,
    /// With the line at which it was entered.
    Inside(u64),
    After,
}

#[derive(Default)]
pub struct Selector {
    pub first: Option<Address>,
    pub last: Option<Address>,
    pub is_negated: bool,
    range: Cell<Range>,
}

impl Selector {
    /// Prepares for a new series of line numbers.
    pub fn reset(&self) {
        let starts_inside = self.first == Some(Address::Line(0));
        self.range.set(if starts_inside {
            Range::Inside(0)
        } else {
            Range::Before
        });
    }

    /// Whether a range has begun and goes on after this line.
    pub fn is_inside(&self) -> bool {
        matches!(self.range.get(), Range::Inside(_))
    }

    #[inline]
    pub fn selects(&self, text: &[u8], input: &mut Input, regexes: &Regexes) -> Result<bool> {
        let holds = match (self.first, self.last) {
            (None, _) => true,
            (Some(only), None) => only.holds(text, input, regexes)?,
            (Some(first), Some(last)) => self.in_range(first, last, text, input, regexes)?,
        };
        Ok(holds != self.is_negated)
    }

    fn in_range(
        &self,
        first: Address,
        last: Address,
        text: &[u8],
        input: &mut Input,
        regexes: &Regexes,
    ) -> Result<bool> {
        let line = input.line_number;
        let (start, is_new) = match (self.range.get(), first) {
            (Range::Inside(start), _) => (start, false),
            // A range also begins if `n` or a jump has passed over its first line.
            (Range::Before, Address::Line(first)) if line >= first => (line, true),
            (_, Address::Line(_)) => return Ok(false),
            _ if first.holds(text, input, regexes)? => (line, true),
            _ => return Ok(false),
        };
        let ends = match last {
            Address::Line(last) => line >= last,
            Address::Following(count) => line - start >= count,
            Address::Multiple(step) => line / step.max(1) > start / step.max(1) || step == 0,
            Address::Matching(_) if is_new => false,
            _ => last.holds(text, input, regexes)?,
        };
        self.range.set(if ends {
            Range::After
        } else {
            Range::Inside(start)
        });
        Ok(match (first, last) {
            (Address::Line(first), Address::Line(last)) => line <= last || line == first,
            (_, Address::Line(last)) => line <= last || is_new,
            _ => true,
        })
    }
}

impl Address {
    fn holds(self, text: &[u8], input: &mut Input, regexes: &Regexes) -> Result<bool> {
        let line = input.line_number;
        Ok(match self {
            Address::Line(number) => line == number,
            Address::Last => input.is_at_last_line()?,
            Address::Matching(pattern) => regexes.get(pattern)?.is_match(text),
            Address::Every { first, step } => line >= first && (line - first).is_multiple_of(step),
            Address::Following(_) | Address::Multiple(_) => true,
        })
    }
}

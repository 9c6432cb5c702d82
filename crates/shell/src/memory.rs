//! Counting the shell's memory against the policy's limit.
//!
//! What lasts (variables, functions, parameters) lives in a [`Shared`]. What one command needs while
//! it runs is added up in a [`Scratch`] and given back when the command ends.

use std::ops::Deref;
use std::sync::Arc;

use pinfold_gate::{Context, Halt, Memory};

/// About what a string costs besides its bytes.
pub(crate) const OVERHEAD: usize = 48;

/// Something that knows about how many bytes it holds.
pub(crate) trait Weigh {
    fn weight(&self) -> usize;
}

impl Weigh for Vec<u8> {
    fn weight(&self) -> usize {
        self.capacity() + OVERHEAD
    }
}

impl<T: Weigh> Weigh for Vec<T> {
    fn weight(&self) -> usize {
        self.iter().map(T::weight).sum()
    }
}

struct Counted<T> {
    value: T,
    weight: usize,
    memory: Memory,
}

/// A counted value that subshells share until one of them changes it.
pub(crate) struct Shared<T>(Arc<Counted<T>>);

impl<T: Weigh + Clone> Shared<T> {
    pub(crate) fn new(cx: &Context, value: T) -> Result<Shared<T>, Halt> {
        let weight = value.weight();
        let memory = cx.reserve_memory(weight as u64)?;
        Ok(Shared(Arc::new(Counted {
            value,
            weight,
            memory,
        })))
    }

    pub(crate) fn update<R>(
        &mut self,
        cx: &Context,
        change: impl FnOnce(&mut T) -> R,
    ) -> Result<R, Halt> {
        loop {
            if let Some(own) = Arc::get_mut(&mut self.0) {
                let result = change(&mut own.value);
                let weight = own.value.weight();
                if weight != own.weight {
                    own.memory.resize(weight as u64)?;
                    own.weight = weight;
                }
                return Ok(result);
            }
            let weight = self.0.weight;
            let memory = cx.reserve_memory(weight as u64)?;
            self.0 = Arc::new(Counted {
                value: self.0.value.clone(),
                weight,
                memory,
            });
        }
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Shared<T> {
        Shared(self.0.clone())
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0.value
    }
}

/// A running total that reserves in steps, so that small commands never touch the shared budget.
#[derive(Default)]
pub(crate) struct Scratch {
    used: usize,
    reserved: usize,
    memory: Option<Memory>,
}

impl Scratch {
    const STEP: usize = 16 << 10;

    /// Counts `bytes`, which the caller is about to allocate.
    pub(crate) fn add(&mut self, cx: &Context, bytes: usize) -> Result<(), Halt> {
        self.used = self.used.saturating_add(bytes);
        if self.used <= self.reserved.saturating_add(Scratch::STEP) {
            return Ok(());
        }
        // Whatever allocates for long passes here, so it notices a timeout too.
        cx.check()?;
        self.reserved = self.used;
        match &mut self.memory {
            Some(memory) => memory.resize(self.reserved as u64),
            None => cx
                .reserve_memory(self.reserved as u64)
                .map(|memory| self.memory = Some(memory)),
        }
    }

    pub(crate) fn mark(&self) -> usize {
        self.used
    }

    /// Gives back all that was added since `mark`.
    pub(crate) fn release(&mut self, mark: usize) {
        self.used = mark;
        if self.reserved > mark
            && let Some(memory) = &mut self.memory
            && memory.resize(mark as u64).is_ok()
        {
            self.reserved = mark;
        }
    }
}

/// A subshell starts its own total.
impl Clone for Scratch {
    fn clone(&self) -> Scratch {
        Scratch::default()
    }
}

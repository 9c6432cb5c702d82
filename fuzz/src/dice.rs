//! The fuzzer's bytes as a series of choices.

/// Gives zeros once the input is used up.
pub struct Dice<'a>(pub &'a [u8]);

impl Dice<'_> {
    pub fn is_spent(&self) -> bool {
        self.0.is_empty()
    }

    pub fn byte(&mut self) -> u8 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    pub fn flag(&mut self) -> bool {
        self.byte() & 1 == 1
    }

    pub fn word(&mut self) -> u32 {
        u32::from_le_bytes([(); 4].map(|()| self.byte()))
    }

    /// Mostly a small number or one at an edge, and sometimes any.
    pub fn long(&mut self) -> u64 {
        match self.byte() {
            small @ ..128 => small.into(),
            128..192 => self.pick(&[1 << 20, 1 << 32, i64::MAX as u64, 1 << 63, u64::MAX]),
            _ => u64::from(self.word()) << 32 | u64::from(self.word()),
        }
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[usize::from(self.byte()) % items.len()]
    }
}

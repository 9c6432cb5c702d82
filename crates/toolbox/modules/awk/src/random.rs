//! `rand()`, with gawk's numbers for each seed: BSD's additive generator behind a table that shuffles it.

const DEGREE: usize = 63;
const TABLE: usize = 512;

pub struct Random {
    pub seed: i64,
    state: [u32; DEGREE],
    at: usize,
    /// Filled at the first call.
    table: Vec<u32>,
    last: u32,
}

impl Random {
    pub fn new(seed: i64) -> Random {
        let mut word = seed as u32;
        let state = std::array::from_fn(|_| {
            // Park and Miller's generator, by Schrage's method.
            let from = if word == 0 { 123_459_876 } else { word as i32 };
            let next = 16_807 * (from % 127_773) - 2836 * (from / 127_773);
            std::mem::replace(
                &mut word,
                (if next < 0 { next + i32::MAX } else { next }) as u32,
            )
        });
        Random {
            seed,
            state,
            at: 0,
            table: Vec::new(),
            last: 0,
        }
    }

    /// A number from 0 up to 1.
    pub fn next(&mut self) -> f64 {
        const RANGE: f64 = (1u32 << 31) as f64;
        if self.table.is_empty() {
            self.fill();
            (0..10 * DEGREE).for_each(|_| _ = self.shuffled());
        }
        loop {
            let (low, high) = (f64::from(self.shuffled()), f64::from(self.shuffled()));
            let number = 0.5 + (low / RANGE + high) / RANGE - 0.5;
            if number < 1.0 {
                return number;
            }
        }
    }

    fn fill(&mut self) {
        self.table = (0..TABLE).map(|_| self.added()).collect();
        self.last = self.added();
    }

    fn added(&mut self) -> u32 {
        let rear = self.state[self.at];
        self.at = if self.at + 1 == DEGREE {
            0
        } else {
            self.at + 1
        };
        self.state[self.at] = self.state[self.at].wrapping_add(rear);
        self.state[self.at] >> 1
    }

    fn shuffled(&mut self) -> u32 {
        let new = self.added();
        self.last = std::mem::replace(&mut self.table[self.last as usize % TABLE], new);
        self.last
    }
}

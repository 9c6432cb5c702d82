//! The shortest edit between two sequences, in linear space.
//!
//! This is the divide-and-conquer search of E. Myers, "An O(ND) Difference Algorithm and Its
//! Variations" (1986). A point is `(x, y)`, and its diagonal is `x - y`.

/// The fewest edits after which a search may settle for a good split in place of the best.
const LEAST_PATIENCE: isize = 4096;

type Point = (isize, isize);

/// The furthest `x` reached on each diagonal from one corner.
struct Front {
    reach: Vec<isize>,
    origin: isize,
    low: isize,
    high: isize,
}

impl Front {
    fn at(&self, diagonal: isize) -> isize {
        self.reach[(diagonal + self.origin) as usize]
    }

    fn set(&mut self, diagonal: isize, x: isize) {
        self.reach[(diagonal + self.origin) as usize] = x;
    }

    fn start(&mut self, (x, y): Point) {
        (self.low, self.high) = (x - y, x - y);
        self.set(x - y, x);
    }

    /// Moves to the diagonals that one more edit reaches, and fences them with `unreached`.
    fn widen(&mut self, lowest: isize, highest: isize, unreached: isize) {
        if self.low > lowest {
            self.low -= 1;
            self.set(self.low - 1, unreached);
        } else {
            self.low += 1;
        }
        if self.high < highest {
            self.high += 1;
            self.set(self.high + 1, unreached);
        } else {
            self.high -= 1;
        }
    }

    fn diagonals(&self) -> impl DoubleEndedIterator<Item = isize> + use<> {
        let high = self.high;
        (0..(high - self.low) / 2 + 1).map(move |step| high - 2 * step)
    }

    fn covers(&self, diagonal: isize) -> bool {
        (self.low..=self.high).contains(&diagonal)
    }
}

struct Search<'a> {
    old: &'a [u32],
    new: &'a [u32],
    forward: Front,
    backward: Front,
    patience: isize,
}

/// Calls `mark(side, index)` for each item that is deleted from `old` (side 0) or added in `new`.
pub fn edit(old: &[u32], new: &[u32], is_minimal: bool, mut mark: impl FnMut(usize, usize)) {
    let diagonals = old.len() + new.len() + 3;
    let front = || Front {
        reach: vec![0; diagonals],
        origin: new.len() as isize + 1,
        low: 0,
        high: 0,
    };
    let patience = LEAST_PATIENCE.max(2 << (diagonals.ilog2() / 2));
    let mut search = Search {
        old,
        new,
        forward: front(),
        backward: front(),
        patience,
    };
    let mut pending = vec![((0, 0), (old.len() as isize, new.len() as isize), is_minimal)];
    while let Some((start, end, is_minimal)) = pending.pop() {
        let start = search.slide_forward(start, end);
        let end = search.slide_backward(end, start);
        if start.0 == end.0 || start.1 == end.1 {
            (start.0..end.0).for_each(|x| mark(0, x as usize));
            (start.1..end.1).for_each(|y| mark(1, y as usize));
        } else {
            let (middle, [before, after]) = search.split(start, end, is_minimal);
            pending.extend([(middle, end, after), (start, middle, before)]);
        }
    }
}

impl Search<'_> {
    #[inline]
    fn slide_forward(&self, (mut x, mut y): Point, end: Point) -> Point {
        while x < end.0 && y < end.1 && self.old[x as usize] == self.new[y as usize] {
            (x, y) = (x + 1, y + 1);
        }
        (x, y)
    }

    #[inline]
    fn slide_backward(&self, (mut x, mut y): Point, start: Point) -> Point {
        while x > start.0 && y > start.1 && self.old[x as usize - 1] == self.new[y as usize - 1] {
            (x, y) = (x - 1, y - 1);
        }
        (x, y)
    }

    /// A point on the way, and for each half whether its shortest edit is known to be affordable.
    fn split(&mut self, start: Point, end: Point, is_minimal: bool) -> (Point, [bool; 2]) {
        let (lowest, highest) = (start.0 - end.1, end.0 - start.1);
        let meets_going_forward = (start.0 - start.1 - end.0 + end.1) % 2 != 0;
        self.forward.start(start);
        self.backward.start(end);
        let mut edits = 0;
        while is_minimal || edits < self.patience {
            edits += 1;
            self.forward.widen(lowest, highest, -1);
            for diagonal in self.forward.diagonals() {
                let x = (self.forward.at(diagonal - 1) + 1).max(self.forward.at(diagonal + 1));
                let point = self.slide_forward((x, x - diagonal), end);
                self.forward.set(diagonal, point.0);
                if meets_going_forward
                    && self.backward.covers(diagonal)
                    && self.backward.at(diagonal) <= point.0
                {
                    return (point, [true; 2]);
                }
            }
            self.backward.widen(lowest, highest, isize::MAX);
            for diagonal in self.backward.diagonals() {
                let x = self
                    .backward
                    .at(diagonal - 1)
                    .min(self.backward.at(diagonal + 1) - 1);
                let point = self.slide_backward((x, x - diagonal), start);
                self.backward.set(diagonal, point.0);
                if !meets_going_forward
                    && self.forward.covers(diagonal)
                    && point.0 <= self.forward.at(diagonal)
                {
                    return (point, [true; 2]);
                }
            }
        }
        self.furthest(start, end)
    }

    /// The point that has come furthest from its corner.
    fn furthest(&self, start: Point, end: Point) -> (Point, [bool; 2]) {
        let inside = |front: &Front, diagonal: isize| {
            let x = front
                .at(diagonal)
                .min(end.0)
                .min(end.1 + diagonal)
                .max(start.0)
                .max(start.1 + diagonal);
            (x, x - diagonal)
        };
        let sum = |point: &Point| point.0 + point.1;
        let ahead = self
            .forward
            .diagonals()
            .rev()
            .map(|diagonal| inside(&self.forward, diagonal))
            .max_by_key(sum)
            .unwrap_or(start);
        let behind = self
            .backward
            .diagonals()
            .map(|diagonal| inside(&self.backward, diagonal))
            .min_by_key(sum)
            .unwrap_or(end);
        if sum(&end) - sum(&behind) < sum(&ahead) - sum(&start) {
            (ahead, [true, false])
        } else {
            (behind, [false, true])
        }
    }
}

//! Merging sorted inputs, and checking that one is sorted.

use std::cmp::Ordering;
use std::io;

use toolbox_common::{Reader, strip_end};

use super::{Output, Settings};

#[derive(Default)]
struct Line {
    text: Vec<u8>,
    keys: Vec<u8>,
}

impl Line {
    /// Becomes the next line of `reader`, if there is one.
    fn read(&mut self, reader: &mut Reader, settings: &Settings) -> io::Result<bool> {
        let Some(line) = reader.next_line(settings.end)? else {
            return Ok(false);
        };
        strip_end(line, settings.end).clone_into(&mut self.text);
        self.keys.clear();
        settings.keys.encode(&self.text, &mut self.keys);
        Ok(true)
    }

    fn compare(&self, other: &Line, settings: &Settings) -> Ordering {
        self.keys.cmp(&other.keys).then_with(|| {
            if !self.keys.is_empty() && (settings.is_unique || settings.is_stable) {
                Ordering::Equal
            } else if settings.is_reversed {
                other.text.cmp(&self.text)
            } else {
                self.text.cmp(&other.text)
            }
        })
    }
}

/// Of equal lines, that of the earlier reader comes first.
pub fn merge(mut readers: Vec<Reader>, settings: &Settings, output: &mut Output) -> io::Result<()> {
    // Each reader's next line, with the least one last.
    let mut queue: Vec<(Line, usize)> = Vec::new();
    let count = readers.len();
    let mut refill = |queue: &mut Vec<(Line, usize)>, mut line: Line, index: usize| {
        if line.read(&mut readers[index], settings)? {
            let place = queue.partition_point(|(other, at)| {
                other.compare(&line, settings).then(at.cmp(&index)).is_gt()
            });
            queue.insert(place, (line, index));
        }
        io::Result::Ok(())
    };
    for index in 0..count {
        refill(&mut queue, Line::default(), index)?;
    }
    let mut previous: Option<Line> = None;
    while let Some((mut line, index)) = queue.pop() {
        let is_repeat = |previous: &Line| previous.compare(&line, settings).is_eq();
        if !(settings.is_unique && previous.as_ref().is_some_and(is_repeat)) {
            output.line(&line.text, settings.end)?;
            line = previous.replace(line).unwrap_or_default();
        }
        refill(&mut queue, line, index)?;
    }
    Ok(())
}

/// The first line that is out of order, with its number.
pub fn find_disorder(
    reader: &mut Reader,
    settings: &Settings,
) -> io::Result<Option<(u64, Vec<u8>)>> {
    let (mut previous, mut line, mut number) = (Line::default(), Line::default(), 0);
    while line.read(reader, settings)? {
        number += 1;
        let order = previous.compare(&line, settings);
        if number > 1 && (order.is_gt() || order.is_eq() && settings.is_unique) {
            return Ok(Some((number, line.text)));
        }
        std::mem::swap(&mut previous, &mut line);
    }
    Ok(None)
}

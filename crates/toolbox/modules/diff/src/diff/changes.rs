//! Which lines changed. Of several edits that are equally short, this picks the one that GNU diff does.

use std::borrow::Cow;
use std::ops::Range;

use rustc_hash::FxHashMap;
use toolbox_common::strip_end;

use super::myers;
use super::options::{Options, Space};
use crate::is_space;

/// The lines of the old and of the new file.
pub type Lines<'a> = [Vec<&'a [u8]>; 2];

/// Old lines that are replaced by new ones. Either range may be empty.
pub struct Change {
    pub ranges: [Range<usize>; 2],
    pub is_ignored: bool,
}

/// What a line is worth to the search.
#[derive(Clone, Copy, PartialEq)]
enum Worth {
    Useful,
    /// The other file lacks it.
    Unmatched,
    /// The other file has it so often that, among unmatched lines, a match would be chance.
    Frequent,
}

pub fn find(lines: &Lines, options: &Options) -> Vec<Change> {
    let [old, new] = lines;
    let skipped = old
        .iter()
        .zip(new)
        .take_while(|(old, new)| old == new)
        .count()
        .saturating_sub(options.horizon);
    let common_end = old[skipped..]
        .iter()
        .rev()
        .zip(new[skipped..].iter().rev())
        .take_while(|(old, new)| old == new);
    let dropped = common_end.count().saturating_sub(options.horizon);
    let mut known: FxHashMap<Cow<[u8]>, u32> = FxHashMap::default();
    let classes: [Vec<u32>; 2] = lines.each_ref().map(|lines| {
        let class = |line| {
            let next = known.len() as u32;
            *known.entry(normal_form(line, options)).or_insert(next)
        };
        lines[skipped..lines.len() - dropped]
            .iter()
            .copied()
            .map(class)
            .collect()
    });
    let [mut deleted, mut added] = mark(&classes, known.len(), options.is_minimal);
    slide_runs(&classes[0], &mut deleted, &added);
    slide_runs(&classes[1], &mut added, &deleted);
    let (mut x, mut y, mut changes) = (0, 0, Vec::new());
    while x < deleted.len() || y < added.len() {
        let (x_end, y_end) = (run_end(&deleted, x), run_end(&added, y));
        if x < x_end || y < y_end {
            let ranges = [skipped + x..skipped + x_end, skipped + y..skipped + y_end];
            let is_ignored = old[ranges[0].clone()]
                .iter()
                .chain(&new[ranges[1].clone()])
                .all(|line| is_ignored(line, options));
            changes.push(Change { ranges, is_ignored });
        }
        (x, y) = (x_end + 1, y_end + 1);
    }
    changes
}

fn trim_end(line: &[u8]) -> &[u8] {
    &line[..line
        .iter()
        .rposition(|byte| !is_space(byte))
        .map_or(0, |last| last + 1)]
}

fn is_ignored(line: &[u8], options: &Options) -> bool {
    let line = strip_end(line, b'\n');
    let visible = if options.ignored_space == Space::Counts {
        line
    } else {
        trim_end(line)
    };
    options.ignores_blank_lines && visible.is_empty()
        || options
            .ignored_lines
            .as_ref()
            .is_some_and(|regex| regex.is_match(line))
}

fn normal_form<'a>(line: &'a [u8], options: &Options) -> Cow<'a, [u8]> {
    if !options.changes_lines() {
        return line.into();
    }
    let mut form = Vec::with_capacity(line.len());
    for &byte in if options.ignored_space == Space::Counts {
        line
    } else {
        trim_end(line)
    } {
        match options.ignored_space {
            Space::All if is_space(&byte) => {}
            Space::Amount if is_space(&byte) => {
                form.extend((form.last() != Some(&b' ')).then_some(b' '))
            }
            _ if byte == b'\t' && options.ignores_tab_expansion => {
                form.resize((form.len() + 1).next_multiple_of(options.tab_size), b' ')
            }
            _ if options.ignores_case => form.push(byte.to_ascii_lowercase()),
            _ => form.push(byte),
        }
    }
    form.into()
}

/// For each line of each side, whether it changed. Lines that cannot help are kept from the search.
fn mark(classes: &[Vec<u32>; 2], class_count: usize, is_minimal: bool) -> [Vec<bool>; 2] {
    let mut is_changed = [0, 1].map(|side| match is_minimal {
        true => vec![false; classes[side].len()],
        false => hopeless(&classes[side], &classes[1 - side], class_count),
    });
    let kept: [Vec<usize>; 2] = is_changed
        .each_ref()
        .map(|marks| (0..marks.len()).filter(|&index| !marks[index]).collect());
    let [old, new]: [Vec<u32>; 2] = [0, 1].map(|side| {
        kept[side]
            .iter()
            .map(|&index| classes[side][index])
            .collect()
    });
    myers::edit(&old, &new, is_minimal, |side, index| {
        is_changed[side][kept[side][index]] = true
    });
    is_changed
}

/// A power of two near the square root of `number`.
fn rough_root(number: usize) -> usize {
    1 << (number.max(1).ilog2() / 2)
}

fn hopeless(classes: &[u32], others: &[u32], class_count: usize) -> Vec<bool> {
    let mut counts = vec![0; class_count];
    for &class in others {
        counts[class as usize] += 1;
    }
    let often = 5 * rough_root(classes.len() / 64);
    let worth = |&class: &u32| match counts[class as usize] {
        0 => Worth::Unmatched,
        count if count > often => Worth::Frequent,
        _ => Worth::Useful,
    };
    let mut worths: Vec<Worth> = classes.iter().map(worth).collect();
    worths
        .split_mut(|worth| *worth == Worth::Useful)
        .for_each(rescue_frequent_lines);
    worths
        .into_iter()
        .map(|worth| worth != Worth::Useful)
        .collect()
}

/// Makes useful the frequent lines of a run, but for those that are thinly spread deep inside it.
fn rescue_frequent_lines(run: &mut [Worth]) {
    let is_unmatched = |worth: &Worth| *worth == Worth::Unmatched;
    let start = run.iter().position(is_unmatched).unwrap_or(0);
    let end = run
        .iter()
        .rposition(is_unmatched)
        .map_or(0, |last| last + 1);
    run[..start].fill(Worth::Useful);
    run[end..].fill(Worth::Useful);
    let run = &mut run[start..end];
    let is_dense = run.iter().filter(|worth| !is_unmatched(worth)).count() * 4 > run.len();
    let longest = if is_dense {
        0
    } else {
        rough_root(run.len() / 4)
    };
    run.split_mut(is_unmatched)
        .filter(|streak| streak.len() > longest)
        .for_each(|streak| streak.fill(Worth::Useful));
    rescue_edge(run.iter_mut());
    rescue_edge(run.iter_mut().rev());
}

fn rescue_edge<'a>(run: impl Iterator<Item = &'a mut Worth>) {
    let mut streak = 0;
    for (depth, worth) in run.enumerate() {
        if *worth != Worth::Unmatched {
            (*worth, streak) = (Worth::Useful, 0);
        } else if depth >= 8 || streak == 2 {
            return;
        } else {
            streak += 1;
        }
    }
}

fn run_end(is_changed: &[bool], start: usize) -> usize {
    start
        + is_changed
            .iter()
            .skip(start)
            .take_while(|&&is_changed| is_changed)
            .count()
}

/// Slides each run of changed lines so that it joins its neighbours where it can, and comes to
/// rest beside a change in the other file, or else as far down as it goes.
fn slide_runs(classes: &[u32], is_changed: &mut [bool], others: &[bool]) {
    // Whether the other file has a change after its first N unchanged lines.
    let has_partner: Vec<bool> = others
        .split(|&is_changed| !is_changed)
        .map(|run| !run.is_empty())
        .collect();
    let mut run = ChangedLines {
        is_changed,
        start: 0,
        end: 0,
        unchanged_before: 0,
    };
    while run.advance() {
        let mut rest = None;
        let mut length = 0;
        while length != run.end - run.start {
            length = run.end - run.start;
            while run.start > 0 && classes[run.start - 1] == classes[run.end - 1] {
                run.move_up();
            }
            rest = has_partner[run.unchanged_before].then_some(run.end);
            while classes.get(run.end) == Some(&classes[run.start]) {
                run.move_down();
                rest = has_partner[run.unchanged_before]
                    .then_some(run.end)
                    .or(rest);
            }
        }
        while rest.is_some_and(|end| end < run.end) {
            run.move_up();
        }
    }
}

/// A run of changed lines, which swallows any other that it touches.
struct ChangedLines<'a> {
    is_changed: &'a mut [bool],
    start: usize,
    end: usize,
    unchanged_before: usize,
}

impl ChangedLines<'_> {
    /// Becomes the next run, if there is one.
    fn advance(&mut self) -> bool {
        let Some(gap) = self.is_changed[self.end..]
            .iter()
            .position(|&is_changed| is_changed)
        else {
            return false;
        };
        self.unchanged_before += gap;
        self.start = self.end + gap;
        self.end = run_end(self.is_changed, self.start);
        true
    }

    fn move_up(&mut self) {
        self.is_changed.swap(self.start - 1, self.end - 1);
        self.end -= 1;
        self.unchanged_before -= 1;
        while self.start > 0 && self.is_changed[self.start - 1] {
            self.start -= 1;
        }
    }

    fn move_down(&mut self) {
        self.is_changed.swap(self.start, self.end);
        self.start += 1;
        self.unchanged_before += 1;
        self.end = run_end(self.is_changed, self.end);
    }
}

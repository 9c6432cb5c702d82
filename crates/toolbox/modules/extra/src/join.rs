//! `join`.

use std::cmp::Ordering;

use toolbox_common::{Args, Failure, Parsed, Result, Stdout, Tool, curly, lossy, parse_count};

use crate::comm::Side;

pub const TOOL: Tool = Tool::new(
    "join",
    run,
    "[-iz] [-1|-2|-j FIELD] [-a|-v 1|2] [-e TEXT] [-o FORMAT] [-t CHAR] [--header] FILE1 FILE2",
);

#[derive(Default)]
struct Joiner<'a> {
    keys: [usize; 2],
    tab: Option<u8>,
    ignores_case: bool,
    shows_unpaired: [bool; 2],
    filler: &'a [u8],
    /// Each column's file and field, or `None` for the key.
    columns: Vec<Option<(usize, usize)>>,
    /// The number of fields of each file, under `-o auto`.
    counts: Option<[usize; 2]>,
    end: u8,
}

fn run(args: Args) -> Result<u8> {
    let parsed = args.parse(
        "1= 2= a= e= i|ignore-case j= o= t= v= check-order nocheck-order header z|zero-terminated",
    )?;
    let mut joiner = Joiner::of(&parsed)?;
    if parsed.operands == [b"-", b"-"] {
        return Err(Failure::new("both files cannot be standard input"));
    }
    let mut sides = Side::both(&parsed)?;
    if parsed.value("o") == Some(b"auto") {
        joiner.counts = Some(
            sides
                .each_ref()
                .map(|side| joiner.fields(side.line.as_deref()).len()),
        );
    }
    if parsed.has("header") && sides.iter().any(|side| side.line.is_some()) {
        joiner.print(sides.each_ref().map(|side| side.line.as_deref()));
        sides
            .iter_mut()
            .try_for_each(|side| side.advance().map(drop))?;
    }
    let mut has_unpaired = false;
    loop {
        let alone = match (&sides[0].line, &sides[1].line) {
            (None, None) => return Side::status(&sides),
            (Some(left), Some(right)) => match joiner.compare((0, left), (1, right)) {
                Ordering::Less => Some(0),
                Ordering::Equal => None,
                Ordering::Greater => Some(1),
            },
            (left, _) => Some(usize::from(left.is_none())),
        };
        if let Some(index) = alone {
            if joiner.shows_unpaired[index] {
                joiner.print([0, 1].map(|at| sides[at].line.as_deref().filter(|_| at == index)));
            }
            let has_partner = sides[1 - index].line.is_some();
            joiner.advance(&mut sides[index], index, has_unpaired)?;
            has_unpaired |= has_partner;
            continue;
        }
        let mut groups = [Vec::new(), Vec::new()];
        for (index, (side, group)) in sides.iter_mut().zip(&mut groups).enumerate() {
            while let Some(line) = &side.line
                && group.first().is_none_or(|first: &Vec<u8>| {
                    joiner.compare((index, first), (index, line)).is_eq()
                })
            {
                group.push(joiner.advance(side, index, has_unpaired)?);
            }
        }
        for left in groups[0].iter().filter(|_| !parsed.has("v")) {
            groups[1]
                .iter()
                .for_each(|right| joiner.print([Some(left), Some(right)]));
        }
    }
}

impl<'a> Joiner<'a> {
    fn of(parsed: &'a Parsed) -> Result<Joiner<'a>> {
        let mut joiner = Joiner {
            ignores_case: parsed.has("i"),
            end: parsed.line_end(),
            ..Joiner::default()
        };
        let field = |text: &[u8]| {
            let index = parse_count(text).and_then(|number| number.checked_sub(1));
            index
                .map(|index| index.min(1 << 30) as usize)
                .ok_or_else(|| Failure::new(format!("invalid field number: {}", curly(text))))
        };
        for (key, value) in &parsed.options {
            match (*key, value.as_slice()) {
                ("1", _) => joiner.keys[0] = field(value)?,
                ("2", _) => joiner.keys[1] = field(value)?,
                ("j", _) => joiner.keys = [field(value)?; 2],
                ("a" | "v", [file @ (b'1' | b'2')]) => {
                    joiner.shows_unpaired[usize::from(file - b'1')] = true
                }
                ("a" | "v", _) => {
                    return Err(Failure::new(format!(
                        "invalid field number: {}",
                        curly(value)
                    )));
                }
                ("e", _) => joiner.filler = value,
                ("t", b"") => joiner.tab = Some(b'\n'),
                ("t", b"\\0") => joiner.tab = Some(0),
                ("t", [tab]) => joiner.tab = Some(*tab),
                ("t", _) => {
                    return Err(Failure::new(format!(
                        "multi-character tab {}",
                        curly(value)
                    )));
                }
                ("o", list) if list != b"auto" => {
                    for spec in list.split(|byte| b", \t".contains(byte)) {
                        joiner.columns.push(match spec {
                            b"0" => None,
                            [file @ (b'1' | b'2'), b'.', number @ ..] => {
                                Some((usize::from(file - b'1'), field(number)?))
                            }
                            _ => {
                                return Err(Failure::new(format!(
                                    "invalid field specifier: {}",
                                    curly(spec)
                                )));
                            }
                        });
                    }
                }
                _ => {}
            }
        }
        Ok(joiner)
    }

    fn fields<'l>(&self, line: Option<&'l [u8]>) -> Vec<&'l [u8]> {
        let Some(line @ [_, ..]) = line else {
            return Vec::new();
        };
        if let Some(tab) = self.tab {
            return line.split(|&byte| byte == tab).collect();
        }
        let is_blank = |byte: &u8| b" \t\n".contains(byte);
        let mut fields: Vec<_> = line
            .split(is_blank)
            .filter(|field| !field.is_empty())
            .collect();
        if !fields.is_empty() && line.last().is_some_and(is_blank) {
            fields.push(b"");
        }
        fields
    }

    fn compare(&self, one: (usize, &[u8]), other: (usize, &[u8])) -> Ordering {
        let [one, other] = [one, other].map(|(file, line)| {
            self.fields(Some(line))
                .get(self.keys[file])
                .copied()
                .unwrap_or_default()
        });
        match self.ignores_case {
            true => one.to_ascii_uppercase().cmp(&other.to_ascii_uppercase()),
            false => one.cmp(other),
        }
    }

    fn advance(&self, side: &mut Side, file: usize, has_unpaired: bool) -> Result<Vec<u8>> {
        let previous = side.advance()?;
        if let Some(line) = side
            .line
            .as_ref()
            .filter(|line| self.compare((file, &previous), (file, line)).is_gt())
        {
            let message = format!(
                "{}:{}: is not sorted: {}",
                lossy(side.name),
                side.number,
                lossy(line)
            );
            side.note_disorder(has_unpaired, message)?;
        }
        Ok(previous)
    }

    fn print(&self, lines: [Option<&[u8]>; 2]) {
        let fields = lines.map(|line| self.fields(line));
        let mut usual = vec![None];
        for file in [0, 1].into_iter().filter(|_| self.columns.is_empty()) {
            let count = self
                .counts
                .map_or(fields[file].len(), |counts| counts[file]);
            usual.extend(
                (0..count)
                    .filter(|&field| field != self.keys[file])
                    .map(|field| Some((file, field))),
            );
        }
        let keyed = usize::from(lines[0].is_none());
        for (index, column) in if self.columns.is_empty() {
            &usual
        } else {
            &self.columns
        }
        .iter()
        .enumerate()
        {
            let (file, field) = column.unwrap_or((keyed, self.keys[keyed]));
            Stdout.repeat(self.tab.unwrap_or(b' '), index.min(1));
            Stdout.put(
                fields[file]
                    .get(field)
                    .filter(|text| !text.is_empty())
                    .unwrap_or(&self.filler),
            );
        }
        Stdout.byte(self.end);
    }
}

//! `comm`, and the sorted input that it shares with `join`.

use toolbox_common::{
    Args, Context, Failure, Parsed, Reader, Result, Stdout, Tool, quote_if_needed, strip_end, warn,
};

pub const TOOL: Tool = Tool::new(
    "comm",
    run,
    "[-123z] [--[no]check-order] [--output-delimiter=TEXT] [--total] FILE1 FILE2",
);

/// One of two inputs that should be sorted.
pub struct Side<'a> {
    pub name: &'a [u8],
    reader: Reader,
    parsed: &'a Parsed,
    /// `None` at the end.
    pub line: Option<Vec<u8>>,
    pub number: u64,
    pub is_disordered: bool,
}

impl<'a> Side<'a> {
    /// The two operands, each at its first line.
    pub fn both(parsed: &'a Parsed) -> Result<[Side<'a>; 2]> {
        parsed.expect_operands(2, 2)?;
        let open = |name: &'a [u8]| {
            let mut side = Side {
                name,
                reader: crate::open(name)?,
                parsed,
                line: None,
                number: 0,
                is_disordered: false,
            };
            side.advance().map(|_| side)
        };
        Ok([open(&parsed.operands[0])?, open(&parsed.operands[1])?])
    }

    /// Moves on, and returns the line that it leaves.
    pub fn advance(&mut self) -> Result<Vec<u8>> {
        let end = self.parsed.line_end();
        let next = self
            .reader
            .next_line(end)
            .context(|| quote_if_needed(self.name))?;
        self.number += 1;
        Ok(std::mem::replace(
            &mut self.line,
            next.map(|line| strip_end(line, end).to_vec()),
        )
        .unwrap_or_default())
    }

    /// Unasked, disorder matters only once a line has found no partner.
    pub fn note_disorder(&mut self, has_unpaired: bool, message: String) -> Result<()> {
        match self.parsed.last_of(&["check-order", "nocheck-order"]) {
            Some("check-order") => return Err(Failure::new(message)),
            None if has_unpaired && !std::mem::replace(&mut self.is_disordered, true) => {
                warn(message)
            }
            _ => {}
        }
        Ok(())
    }

    pub fn status(sides: &[Side]) -> Result<u8> {
        match sides.iter().any(|side| side.is_disordered) {
            true => Err(Failure::new("input is not in sorted order")),
            false => Ok(0),
        }
    }
}

fn run(args: Args) -> Result<u8> {
    let parsed =
        args.parse("1 2 3 check-order nocheck-order output-delimiter= total z|zero-terminated")?;
    let mut sides = Side::both(&parsed)?;
    let delimiter = parsed
        .value("output-delimiter")
        .map_or(
            b"\t".as_slice(),
            |text| if text.is_empty() { b"\0" } else { text },
        );
    let (shown, mut totals) = (["1", "2", "3"].map(|key| !parsed.has(key)), [0; 3]);
    // Each side's last step, if it went backwards before that was known to matter.
    let mut fell = [false; 2];
    loop {
        let (column, line) = match (&sides[0].line, &sides[1].line) {
            (None, None) => break,
            (Some(left), Some(right)) if left == right => (2, left),
            (Some(left), Some(right)) if left < right => (0, left),
            (Some(left), None) => (0, left),
            (_, Some(right)) => (1, right),
        };
        totals[column] += 1;
        if shown[column] {
            shown[..column]
                .iter()
                .filter(|is_shown| **is_shown)
                .for_each(|_| Stdout.put(delimiter));
            Stdout.line(line, parsed.line_end());
        }
        for (index, side) in sides
            .iter_mut()
            .enumerate()
            .filter(|(index, _)| column != 1 - index)
        {
            let previous = side.advance()?;
            fell[index] = side
                .line
                .as_ref()
                .map_or(fell[index], |line| *line < previous);
            if fell[index] {
                side.note_disorder(
                    totals[0] + totals[1] > 0,
                    format!("file {} is not in sorted order", index + 1),
                )?;
            }
        }
    }
    if parsed.has("total") {
        for total in totals {
            Stdout.number(total, 0);
            Stdout.put(delimiter);
        }
        Stdout.line(b"total", parsed.line_end());
    }
    Side::status(&sides)
}

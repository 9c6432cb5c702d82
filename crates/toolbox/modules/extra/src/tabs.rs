//! `expand` and `unexpand`.

use toolbox_common::{Args, Failure, Parsed, Result, Stdout, Tool, curly, each_input, parse_count};

pub const EXPAND: Tool = Tool::new("expand", expand, "[-i] [-t STOPS] [FILE]...");
pub const UNEXPAND: Tool = Tool::new(
    "unexpand",
    unexpand,
    "[-a] [--first-only] [-t STOPS] [FILE]...",
);

struct Stops {
    listed: Vec<usize>,
    /// After the list: every so many columns, counted from this one.
    repeated: Option<(usize, usize)>,
}

impl Stops {
    fn of(parsed: &Parsed) -> Result<Stops> {
        let mut stops = Stops {
            listed: Vec::new(),
            repeated: None,
        };
        let lists = parsed
            .options
            .iter()
            .filter(|(key, _)| matches!(*key, "t" | "#"));
        for item in lists
            .flat_map(|(_, list)| list.split(|byte| b", \t".contains(byte)))
            .filter(|item| !item.is_empty())
        {
            let size = parse_count(item.strip_prefix(b"/").unwrap_or(item)).ok_or_else(|| {
                Failure::new(format!(
                    "tab size contains invalid character(s): {}",
                    curly(item)
                ))
            })?;
            let (size, last) = (
                size.min(1 << 30) as usize,
                stops.listed.last().copied().unwrap_or(0),
            );
            match item[0] {
                _ if size == 0 => return Err(Failure::new("tab size cannot be 0")),
                b'/' => stops.repeated = Some((size, 0)),
                b'+' => stops.repeated = Some((size, last)),
                _ if size <= last => return Err(Failure::new("tab sizes must be ascending")),
                _ => stops.listed.push(size),
            }
        }
        if stops.listed.len() <= 1 && stops.repeated.is_none() {
            stops.repeated = Some((stops.listed.pop().unwrap_or(8), 0));
        }
        Ok(stops)
    }

    fn after(&self, column: usize) -> Option<usize> {
        let listed = self.listed.iter().copied().find(|stop| *stop > column);
        listed.or_else(|| {
            self.repeated
                .map(|(size, from)| column.saturating_add(size - (column - from) % size))
        })
    }
}

fn step(column: usize, byte: u8) -> usize {
    match byte {
        b'\n' => 0,
        b'\x08' => column.saturating_sub(1),
        _ => column.saturating_add(1),
    }
}

fn expand(args: Args) -> Result<u8> {
    let parsed = args.parse("i|initial t|tabs= #")?;
    let (stops, converts_all) = (Stops::of(&parsed)?, !parsed.has("i"));
    let (mut column, mut is_leading) = (0, true);
    Ok(each_input(&parsed.inputs(), &mut |_, reader| {
        while let Some(block) = reader.next_block()? {
            for &byte in block {
                if byte == b'\t' && (converts_all || is_leading) {
                    let stop = stops.after(column).unwrap_or(step(column, byte));
                    Stdout.repeat(b' ', stop - std::mem::replace(&mut column, stop));
                } else {
                    Stdout.byte(byte);
                    (column, is_leading) = (
                        step(column, byte),
                        byte == b'\n' || is_leading && byte == b' ',
                    );
                }
            }
        }
        Ok(())
    }))
}

fn unexpand(args: Args) -> Result<u8> {
    let parsed = args.parse("a|all first-only t|tabs= #")?;
    let stops = Stops::of(&parsed)?;
    let converts_all = parsed.last_of(&["a", "t"]).is_some() && !parsed.has("first-only");
    Ok(each_input(&parsed.inputs(), &mut |_, reader| {
        while let Some(mut rest) = reader.next_line(b'\n')? {
            let mut column = 0;
            loop {
                let (start, mut tabs, mut spaces, mut taken) = (column, 0, 0, 0);
                while let (Some(blank @ (b' ' | b'\t')), Some(stop)) =
                    (rest.get(taken), stops.after(column))
                {
                    column = if *blank == b'\t' { stop } else { column + 1 };
                    (tabs, spaces) = if column == stop {
                        (tabs + 1, 0)
                    } else {
                        (tabs, spaces + 1)
                    };
                    taken += 1;
                }
                // A lone space between words stays one.
                if taken == 1 && start > 0 {
                    Stdout.put(&rest[..1]);
                } else {
                    Stdout.repeat(b'\t', tabs);
                    Stdout.repeat(b' ', spaces);
                }
                rest = &rest[taken..];
                let word =
                    memchr::memchr2(b' ', b'\t', rest).filter(|length| converts_all && *length > 0);
                let word = rest
                    .split_off(..word.unwrap_or(rest.len()))
                    .unwrap_or_default();
                Stdout.put(word);
                column = word.iter().copied().fold(column, step);
                if rest.is_empty() {
                    break;
                }
            }
        }
        Ok(())
    }))
}

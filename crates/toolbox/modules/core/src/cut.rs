//! `cut`. As in GNU's, a character is a byte.

use std::ops::Range;

use toolbox_common::{Args, Failure, Result, Stdout, Tool, curly, each_input, lines, parse_count};

pub const TOOL: Tool = Tool::new(
    "cut",
    run,
    "-b LIST | -c LIST | -f LIST [-d CHAR] [-s] [-z] [--complement] [--output-delimiter=TEXT] [FILE]...",
);

fn run(args: Args) -> Result<u8> {
    let parsed = args.parse(
        "b|bytes= c|characters= d|delimiter= f|fields= n complement s|only-delimited \
         output-delimiter= z|zero-terminated",
    )?;
    let mut lists = parsed
        .options
        .iter()
        .filter(|(key, _)| matches!(*key, "b" | "c" | "f"));
    let (by_fields, list) = match (lists.next(), lists.next()) {
        (Some((key, list)), None) => (*key == "f", list),
        (None, _) => {
            return Err(Failure::usage(
                "you must specify a list of bytes, characters, or fields",
            ));
        }
        _ => return Err(Failure::usage("only one list may be specified")),
    };
    let delimiter = match parsed.value("d") {
        None => b'\t',
        Some([_, _, ..]) => return Err(Failure::usage("the delimiter must be a single character")),
        Some(_) if !by_fields => {
            return Err(Failure::usage(
                "an input delimiter may be specified only when operating on fields",
            ));
        }
        Some(text) => text.first().copied().unwrap_or(0),
    };
    let needs_delimiter = parsed.has("s");
    if needs_delimiter && !by_fields {
        return Err(Failure::usage(
            "suppressing non-delimited lines makes sense\n\tonly when operating on fields",
        ));
    }
    let mut ranges = parse_list(list, by_fields).map_err(Failure::usage)?;
    if parsed.has("complement") {
        ranges = complement(&ranges);
    }
    let joiner: &[u8] = match parsed.value("output-delimiter") {
        Some(b"") => b"\0",
        Some(text) => text,
        None if by_fields => &[delimiter],
        None => b"",
    };
    let end = parsed.line_end();
    let cut = |line: &[u8], out: &mut Vec<u8>| {
        if !by_fields {
            put_bytes(line, &ranges, joiner, out);
        } else if memchr::memchr(delimiter, line).is_some() {
            put_fields(line, &ranges, delimiter, joiner, out);
        } else if needs_delimiter {
            return;
        } else {
            out.extend_from_slice(line);
        }
        out.push(end);
    };
    Ok(each_input(&parsed.inputs(), &mut |_, reader| {
        // Where newlines part the fields, the whole input is one line.
        let is_one_line = by_fields && delimiter == end;
        let mut whole = Vec::new();
        while let Some(block) = reader.next_lines(end)? {
            if is_one_line {
                whole.extend_from_slice(block);
            } else {
                lines(block, end).for_each(|line| Stdout.append(|out| cut(line, out)));
            }
        }
        if !whole.is_empty() {
            Stdout.append(|out| cut(toolbox_common::strip_end(&whole, end), out));
        }
        Ok(())
    }))
}

fn put_bytes(line: &[u8], ranges: &[Range<usize>], joiner: &[u8], out: &mut Vec<u8>) {
    for (index, range) in ranges
        .iter()
        .take_while(|range| range.start < line.len())
        .enumerate()
    {
        if index > 0 {
            out.extend_from_slice(joiner);
        }
        out.extend_from_slice(&line[range.start..range.end.min(line.len())]);
    }
}

fn put_fields(
    line: &[u8],
    ranges: &[Range<usize>],
    delimiter: u8,
    joiner: &[u8],
    out: &mut Vec<u8>,
) {
    let (mut fields, mut passed, mut is_first) = (line.split(|&byte| byte == delimiter), 0, true);
    for range in ranges {
        for field in fields.by_ref().skip(range.start - passed).take(range.len()) {
            if !std::mem::take(&mut is_first) {
                out.extend_from_slice(joiner);
            }
            out.extend_from_slice(field);
        }
        passed = range.end;
    }
}

/// Ranges counted from 0, in order and with no overlap.
fn parse_list(list: &[u8], by_fields: bool) -> Result<Vec<Range<usize>>, String> {
    let (items, value, range) = match by_fields {
        true => ("fields", "field value", "field range"),
        false => (
            "byte/character positions",
            "byte/character position",
            "byte or character range",
        ),
    };
    let number = |text: &[u8], default| match text.iter().position(|byte| !byte.is_ascii_digit()) {
        Some(at) if text[at] == b'-' => Err(format!("invalid {range}")),
        Some(at) => Err(format!("invalid {value} {}", curly(&text[at..]))),
        None => {
            Ok(parse_count(text).map_or(default, |count| count.try_into().unwrap_or(usize::MAX)))
        }
    };
    let mut ranges: Vec<Range<usize>> = Vec::new();
    for item in list.split(|byte| b", \t".contains(byte)) {
        let (first, last) = match memchr::memchr(b'-', item) {
            _ if item == b"-" => return Err("invalid range with no endpoint: -".into()),
            Some(at) => (
                number(&item[..at], 1)?,
                number(&item[at + 1..], usize::MAX)?,
            ),
            None => (number(item, 0)?, number(item, 0)?),
        };
        if first == 0 {
            return Err(format!("{items} are numbered from 1"));
        } else if last < first {
            return Err("invalid decreasing range".into());
        }
        ranges.insert(
            ranges.partition_point(|range| range.start < first),
            first - 1..last,
        );
    }
    ranges.dedup_by(|later, earlier| {
        let overlaps = later.start < earlier.end;
        if overlaps {
            earlier.end = earlier.end.max(later.end);
        }
        overlaps
    });
    Ok(ranges)
}

fn complement(ranges: &[Range<usize>]) -> Vec<Range<usize>> {
    let starts = [0].into_iter().chain(ranges.iter().map(|range| range.end));
    let ends = ranges.iter().map(|range| range.start).chain([usize::MAX]);
    starts
        .zip(ends)
        .map(|(start, end)| start..end)
        .filter(|gap| !gap.is_empty())
        .collect()
}

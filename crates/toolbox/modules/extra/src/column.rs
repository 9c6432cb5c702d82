//! `column`.

use toolbox_common::{
    Args, Context, Failure, Result, Stdout, Tool, lines, parse_count, quote_if_needed, read_all,
    text_width,
};

pub const TOOL: Tool = Tool::new(
    "column",
    run,
    "[-Lx] [-c WIDTH] [FILE]... | -t [-s SEPARATORS] [-o TEXT] [-N NAMES] [-R COLUMNS] [FILE]...",
);

fn run(args: Args) -> Result<u8> {
    let parsed = args.parse(
        "c|output-width= L|keep-empty-lines N|table-columns= o|output-separator= R|table-right= \
         s|separator= t|table x|fillrows",
    )?;
    if parsed.has("t") && parsed.has("x") {
        return Err(Failure::new(
            "mutually exclusive arguments: --table --fillrows",
        ));
    }
    let texts = parsed
        .inputs()
        .into_iter()
        .map(|name| read_all(name).context(|| quote_if_needed(name)));
    let texts = texts.collect::<Result<Vec<_>>>()?;
    let all = texts.iter().flat_map(|text| lines(text, b'\n'));
    let items: Vec<&[u8]> = all
        .filter(|line| parsed.has("L") || !line.trim_ascii().is_empty())
        .collect();
    if !parsed.has("t") {
        let usual = toolbox_sys::env_var("COLUMNS")
            .and_then(|text| parse_count(&text))
            .unwrap_or(80);
        let width = crate::count(&parsed, "c", "columns argument", 0)?.unwrap_or(usual);
        print_list(&items, width.min(1 << 30) as usize, parsed.has("x"));
        return Ok(0);
    }
    let list = |key| {
        parsed
            .value(key)
            .map(|text| text.split(|&byte| byte == b',').collect::<Vec<_>>())
    };
    let rows = items.iter().map(|line| split(line, parsed.value("s")));
    let rows: Vec<Vec<&[u8]>> = list("N")
        .filter(|_| !items.is_empty())
        .into_iter()
        .chain(rows)
        .collect();
    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for row in &rows {
        widths
            .iter_mut()
            .zip(row)
            .for_each(|(width, cell)| *width = text_width(cell).max(*width));
    }
    let (names, right) = (list("N").unwrap_or_default(), list("R").unwrap_or_default());
    let is_right = |index: usize| {
        right.iter().any(|given| {
            *given == b"0"
                || parse_count(given) == Some(index as u64 + 1)
                || names.get(index) == Some(given)
        })
    };
    for row in &rows {
        for (index, width) in widths.iter().enumerate() {
            let cell = row.get(index).copied().unwrap_or_default();
            let (missing, is_right) = (width - text_width(cell), is_right(index));
            Stdout.repeat(b' ', if is_right { missing } else { 0 });
            Stdout.put(cell);
            if index + 1 < widths.len() {
                Stdout.repeat(b' ', if is_right { 0 } else { missing });
                Stdout.put(parsed.value("o").unwrap_or(b"  "));
            }
        }
        Stdout.byte(b'\n');
    }
    Ok(0)
}

fn split<'a>(line: &'a [u8], separators: Option<&[u8]>) -> Vec<&'a [u8]> {
    match separators.map(|set| (set, str::from_utf8(set), str::from_utf8(line))) {
        None => line
            .split(|byte| b" \t".contains(byte))
            .filter(|cell| !cell.is_empty())
            .collect(),
        Some((_, Ok(set), Ok(line))) => line
            .split(|character| set.contains(character))
            .map(str::as_bytes)
            .collect(),
        Some((set, ..)) => line.split(|byte| set.contains(byte)).collect(),
    }
}

fn print_list(items: &[&[u8]], line_width: usize, fills_rows: bool) {
    let room = (items.iter().map(|item| text_width(item)).max().unwrap_or(0) + 8) & !7;
    let columns = (line_width / room).max(1);
    let rows = items.len().div_ceil(columns);
    for row in 0..rows {
        let places = (0..columns).map(|column| {
            if fills_rows {
                row * columns + column
            } else {
                column * rows + row
            }
        });
        let mut tabs = 0;
        for item in places.map_while(|index| items.get(index)) {
            Stdout.repeat(b'\t', tabs);
            Stdout.put(item);
            tabs = room / 8 - text_width(item) / 8;
        }
        Stdout.byte(b'\n');
    }
}

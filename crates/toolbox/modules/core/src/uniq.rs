//! `uniq`.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use toolbox_common::{
    Args, Context, Failure, Reader, Result, Stdout, Tool, choose, lines, lossy, parse_count, quote,
    quote_if_needed,
};

pub const TOOL: Tool = Tool::new(
    "uniq",
    run,
    "[-cdDiuz] [-f FIELDS] [-s CHARS] [-w CHARS] [--group[=HOW]] [INPUT [OUTPUT]]",
);

fn run(args: Args) -> Result<u8> {
    let mut parsed = args.parse(
        "c|count d|repeated D all-repeated? f|skip-fields= group? i|ignore-case s|skip-chars= \
         u|unique z|zero-terminated w|check-chars= #",
    )?;
    let is_old_skip = |word: &mut Vec<u8>| word.starts_with(b"+") && parse_count(word).is_some();
    let old_skips = parsed.operands.extract_if(.., is_old_skip);
    parsed.options.extend(old_skips.map(|word| ("s", word)));
    parsed.expect_operands(0, 2)?;
    let number = |key, what, default| {
        let Some(text) = parsed.value(key) else {
            return Ok(default);
        };
        parse_count(text)
            .map(|count| count.try_into().unwrap_or(usize::MAX))
            .ok_or_else(|| Failure::new(format!("{}: invalid number of {what}", lossy(text))))
    };
    let method = |key, choices: &[&'static str]| match parsed.value(key) {
        None => Ok(None),
        Some(b"") => Ok(Some(choices[0])),
        Some(text) => choose(&format!("--{key}"), text, choices).map(Some),
    };
    let group = method("group", &["separate", "prepend", "append", "both"])?;
    let repeated = method("all-repeated", &["none", "prepend", "separate"])?;
    let prints_all = repeated.is_some() || parsed.has("D");
    if group.is_some() && (prints_all || parsed.last_of(&["c", "d", "u"]).is_some()) {
        return Err(Failure::usage(
            "--group is mutually exclusive with -c/-d/-D/-u",
        ));
    }
    if prints_all && parsed.has("c") {
        return Err(Failure::usage(
            "printing all duplicated lines and repeat counts is meaningless",
        ));
    }
    let input = parsed.inputs()[0];
    let mut reader = Reader::open(input).context(|| quote_if_needed(input))?;
    let file = match parsed.operands.get(1) {
        Some(name) if name != b"-" => {
            Some(File::create(toolbox_sys::path(name)).context(|| quote_if_needed(name))?)
        }
        _ => None,
    };
    let mut filter = Filter {
        fields: number(
            parsed.last_of(&["f", "#"]).unwrap_or("f"),
            "fields to skip",
            0,
        )?,
        skipped: number("s", "bytes to skip", 0)?,
        compared: number("w", "bytes to compare", usize::MAX)?,
        ignores_case: parsed.has("i"),
        counts: parsed.has("c"),
        prints_single: !prints_all && !parsed.has("d"),
        prints_repeated: !parsed.has("u"),
        prints_all: prints_all || group.is_some(),
        spacing: group.or(repeated).unwrap_or("none"),
        end: parsed.line_end(),
        file: file.map(BufWriter::new),
        ..Filter::default()
    };
    while let Some(block) = reader
        .next_lines(filter.end)
        .context(|| format!("error reading {}", quote(input)))?
    {
        for line in lines(block, filter.end) {
            filter.take(line).context(|| "write error".into())?;
        }
    }
    filter.finish().context(|| "write error".into())?;
    Ok(0)
}

#[derive(Default)]
struct Filter {
    fields: usize,
    skipped: usize,
    compared: usize,
    ignores_case: bool,
    counts: bool,
    prints_single: bool,
    prints_repeated: bool,
    prints_all: bool,
    /// Where empty lines go around the groups.
    spacing: &'static str,
    end: u8,
    file: Option<BufWriter<File>>,
    held: Vec<u8>,
    copies: u64,
    has_printed: bool,
    is_group_open: bool,
}

impl Filter {
    fn key<'a>(&self, mut line: &'a [u8]) -> &'a [u8] {
        let is_blank = |byte: &&u8| matches!(byte, b' ' | b'\t' | b'\n');
        for _ in 0..self.fields.min(line.len()) {
            line = &line[line.iter().take_while(is_blank).count()..];
            line = &line[line.iter().take_while(|byte| !is_blank(byte)).count()..];
        }
        let line = line.get(self.skipped..).unwrap_or_default();
        line.get(..self.compared).unwrap_or(line)
    }

    fn take(&mut self, line: &[u8]) -> io::Result<()> {
        let (old, new) = (self.key(&self.held), self.key(line));
        if self.copies > 0 && (old == new || self.ignores_case && old.eq_ignore_ascii_case(new)) {
            self.copies += 1;
            if !self.prints_all {
                return Ok(());
            }
            self.print_held()?;
        } else {
            self.end_group()?;
            self.copies = 1;
        }
        line.clone_into(&mut self.held);
        Ok(())
    }

    fn end_group(&mut self) -> io::Result<()> {
        if self.copies == 1 && self.prints_single || self.copies > 1 && self.prints_repeated {
            self.print_held()?;
        }
        self.is_group_open = false;
        Ok(())
    }

    fn print_held(&mut self) -> io::Result<()> {
        let is_spaced = !self.is_group_open
            && self.spacing != "none"
            && (self.has_printed || matches!(self.spacing, "prepend" | "both"));
        (self.has_printed, self.is_group_open) = (true, true);
        let Some(file) = &mut self.file else {
            Stdout.repeat(self.end, is_spaced.into());
            if self.counts {
                Stdout.number(self.copies, 7);
                Stdout.byte(b' ');
            }
            Stdout.line(&self.held, self.end);
            return Ok(());
        };
        file.write_all(&[self.end][..is_spaced.into()])?;
        if self.counts {
            write!(file, "{:7} ", self.copies)?;
        }
        file.write_all(&self.held)?;
        file.write_all(&[self.end])
    }

    fn finish(&mut self) -> io::Result<()> {
        self.end_group()?;
        let out: &mut dyn Write = match &mut self.file {
            Some(file) => file,
            None => &mut Stdout,
        };
        if self.has_printed && matches!(self.spacing, "append" | "both") {
            out.write_all(&[self.end])?;
        }
        out.flush()
    }
}

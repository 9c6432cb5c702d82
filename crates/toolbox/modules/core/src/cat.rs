//! `cat`.

use std::io::{self, Seek};

use toolbox_common::{Args, Reader, Result, Stdout, Tool, each_input};
use toolbox_sys::{Stat, fstat};

pub const TOOL: Tool = Tool::new("cat", run, "[-AbeEnstTuv] [FILE]...");

fn run(args: Args) -> Result<u8> {
    let parsed = args.parse(
        "A|show-all b|number-nonblank e E|show-ends n|number s|squeeze-blank t T|show-tabs u \
         v|show-nonprinting",
    )?;
    let any = |keys: &[&str]| parsed.last_of(keys).is_some();
    let mut view = View {
        numbers: any(&["n", "b"]),
        numbers_blanks: !any(&["b"]),
        squeezes: any(&["s"]),
        shows_ends: any(&["A", "e", "E"]),
        shows_tabs: any(&["A", "t", "T"]),
        shows_controls: any(&["A", "e", "t", "v"]),
        ..View::default()
    };
    let is_plain = parsed.options.iter().all(|(key, _)| *key == "u");
    let output = fstat(toolbox_sys::stdout()).ok().filter(Stat::is_file);
    let status = each_input(&parsed.inputs(), &mut |_, reader| {
        if let Some(output) = &output {
            refuse_own_output(reader, output)?;
        }
        while let Some(block) = reader.next_block()? {
            if is_plain {
                Stdout.put_now(block);
            } else {
                view.show(block);
            }
        }
        Ok(())
    });
    if view.holds_return {
        Stdout.byte(b'\r');
    }
    Ok(status)
}

/// `cat a >> a` would never end.
fn refuse_own_output(reader: &Reader, output: &Stat) -> io::Result<()> {
    let input = fstat(reader.file())?;
    if input.is_same_file(output) && reader.file().stream_position()? < input.size {
        return Err(io::Error::other("input file is output file"));
    }
    Ok(())
}

#[derive(Default)]
struct View {
    numbers: bool,
    numbers_blanks: bool,
    squeezes: bool,
    shows_ends: bool,
    shows_tabs: bool,
    shows_controls: bool,
    line: u64,
    is_in_line: bool,
    follows_blank: bool,
    /// `-E` shows a carriage return only before a newline, which may be in the next block.
    holds_return: bool,
}

impl View {
    fn show(&mut self, mut block: &[u8]) {
        while !block.is_empty() {
            let end = memchr::memchr(b'\n', block);
            let text = &block[..end.unwrap_or(block.len())];
            block = block.get(text.len() + 1..).unwrap_or_default();
            if !self.is_in_line {
                let followed_blank = std::mem::replace(&mut self.follows_blank, text.is_empty());
                if self.squeezes && followed_blank && text.is_empty() {
                    continue;
                }
                if self.numbers && (self.numbers_blanks || !text.is_empty()) {
                    self.line += 1;
                    Stdout.number(self.line, 6);
                    Stdout.byte(b'\t');
                }
            }
            self.show_text(text);
            self.is_in_line = end.is_none();
            if end.is_some() {
                if std::mem::take(&mut self.holds_return) {
                    Stdout.put(b"^M");
                }
                Stdout.put(if self.shows_ends { b"$\n" } else { b"\n" });
            }
        }
    }

    fn show_text(&mut self, mut text: &[u8]) {
        if !text.is_empty() && std::mem::take(&mut self.holds_return) {
            Stdout.byte(b'\r');
        }
        if let [rest @ .., b'\r'] = text
            && self.shows_ends
            && !self.shows_controls
        {
            (text, self.holds_return) = (rest, true);
        }
        if !self.shows_controls && !self.shows_tabs {
            return Stdout.put(text);
        }
        Stdout.append(|out| {
            for &byte in text {
                match byte {
                    b'\t' if self.shows_tabs => out.extend(b"^I"),
                    _ if byte == b'\t' || !self.shows_controls => out.push(byte),
                    _ => {
                        if byte >= 0x80 {
                            out.extend(b"M-");
                        }
                        match byte & 0x7f {
                            low @ (0..0x20 | 0x7f) => out.extend([b'^', low ^ 0x40]),
                            low => out.push(low),
                        }
                    }
                }
            }
        });
    }
}

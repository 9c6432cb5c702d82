//! Searching one file after another.

use std::io;
use std::time::{Duration, Instant};

use grep_matcher::LineTerminator;
use grep_printer::Stats;
use grep_searcher::{BinaryDetection, Encoding, Searcher, SearcherBuilder, Sink};
use toolbox_common::{Reader, Result, Stdout, lossy};

use crate::flags::{Flags, bad_value};
use crate::matcher::Engine;
use crate::printer::{self, Printer};
use crate::walk::Found;

pub struct Search {
    engine: Engine,
    searcher: Searcher,
    printer: Printer,
    /// What a NUL means in a file that the command line names, and in one that was found.
    binary: [BinaryDetection; 2],
    shows_stats: bool,
    stats: Stats,
    started: Instant,
}

impl Search {
    pub fn new(flags: &Flags, patterns: &[String]) -> Result<Search> {
        let binary = match flags.last_of(&["a", "no-text", "binary", "no-binary"]) {
            mode if mode == Some("a") || flags.has("null-data") => {
                [BinaryDetection::none(), BinaryDetection::none()]
            }
            mode if mode == Some("binary") || flags.unrestricted() > 2 => {
                [BinaryDetection::convert(0), BinaryDetection::convert(0)]
            }
            _ => [BinaryDetection::convert(0), BinaryDetection::quit(0)],
        };
        let searcher = searcher(flags)?;
        Ok(Search {
            engine: Engine::new(flags, patterns, binary[0].convert_byte().is_some())?,
            printer: Printer::new(
                flags,
                searcher.before_context() > 0 || searcher.after_context() > 0,
            )?,
            searcher,
            binary,
            shows_stats: flags.is_on("stats", "no-stats"),
            stats: Stats::new(),
            started: Instant::now(),
        })
    }

    /// Searches a file, and says whether it counts as a match.
    pub fn file(&mut self, found: &Found) -> io::Result<bool> {
        let is_stdin = found.is_named && found.path == b"-";
        let mut reader = match is_stdin {
            true => Reader::stdin(),
            false => Reader::from_file(std::fs::File::open(toolbox_sys::path(&found.path))?),
        };
        let path = toolbox_sys::path(if is_stdin { b"<stdin>" } else { &found.path });
        let [named, other] = &self.binary;
        self.searcher
            .set_binary_detection(if found.is_named { named } else { other }.clone());
        // One type for every sink, so that the searcher is compiled once.
        let mut search = |sink: Box<dyn Sink<Error = io::Error> + '_>| {
            self.searcher.search_reader(&self.engine, &mut reader, sink)
        };
        let (has_match, stats) = match &mut self.printer {
            Printer::Lines(printer) => {
                let mut sink = printer.sink_with_path(&self.engine, path);
                search(Box::new(&mut sink))?;
                (sink.has_match(), sink.stats().cloned())
            }
            Printer::Summary(printer) => {
                let mut sink = printer.sink_with_path(&self.engine, path);
                search(Box::new(&mut sink))?;
                (sink.has_match(), sink.stats().cloned())
            }
            Printer::Json(printer) => {
                let mut sink = printer.sink_with_path(&self.engine, path);
                search(Box::new(&mut sink))?;
                (sink.has_match(), Some(sink.stats().clone()))
            }
        };
        self.stats += stats.unwrap_or_default();
        Ok(has_match)
    }

    /// Prints the totals, if they are wanted.
    pub fn finish(self) {
        let (stats, total) = (&self.stats, self.started.elapsed());
        let (matches, lines, printed) = (
            stats.matches(),
            stats.matched_lines(),
            stats.bytes_printed(),
        );
        let (matching, files, searched) = (
            stats.searches_with_match(),
            stats.searches(),
            stats.bytes_searched(),
        );
        if matches!(self.printer, Printer::Json(_)) {
            let [total, elapsed] = [total, stats.elapsed()].map(duration_as_json);
            Stdout.print(format_args!(
                "{{\"data\":{{\"elapsed_total\":{total},\"stats\":{{\"bytes_printed\":{printed},\
                 \"bytes_searched\":{searched},\"elapsed\":{elapsed},\"matched_lines\":{lines},\
                 \"matches\":{matches},\"searches\":{files},\"searches_with_match\":{matching}}}}},\
                 \"type\":\"summary\"}}\n"
            ));
        } else if self.shows_stats {
            let [total, elapsed] = [total, stats.elapsed()].map(|time| time.as_secs_f64());
            Stdout.print(format_args!(
                "\n{matches} matches\n{lines} matched lines\n{matching} files contained matches\n\
                 {files} files searched\n{printed} bytes printed\n{searched} bytes searched\n\
                 {elapsed:.6} seconds spent searching\n{total:.6} seconds total\n"
            ));
        }
    }
}

fn searcher(flags: &Flags) -> Result<Searcher> {
    let context = |key| {
        let lines = flags.number(key)?.or(flags.number("C")?).unwrap_or(0);
        Result::<usize>::Ok(lines.min(i32::MAX as u64) as usize)
    };
    let mut builder = SearcherBuilder::new();
    builder
        .invert_match(flags.is_on("v", "no-invert-match"))
        .line_number(printer::shows_line_numbers(flags))
        .multi_line(flags.is_on("U", "no-multiline"))
        .max_matches(flags.number("m")?)
        .stop_on_nonmatch(flags.has("stop-on-nonmatch"))
        .before_context(context("B")?)
        .after_context(context("A")?)
        .passthru(flags.last_of(&["passthru", "A", "B", "C"]) == Some("passthru"));
    if flags.has("null-data") {
        builder.line_terminator(LineTerminator::byte(0));
    } else if flags.is_on("crlf", "no-crlf") {
        builder.line_terminator(LineTerminator::crlf());
    }
    match flags.value("E").filter(|_| flags.is_on("E", "no-encoding")) {
        None | Some(b"auto") => &builder,
        Some(b"none") => builder.bom_sniffing(false),
        Some(label) => builder.encoding(Some(
            Encoding::new(&lossy(label)).map_err(|error| bad_value("E", error))?,
        )),
    };
    Ok(builder.build())
}

fn duration_as_json(time: Duration) -> String {
    format!(
        "{{\"human\":\"{:.6}s\",\"nanos\":{},\"secs\":{}}}",
        time.as_secs_f64(),
        time.subsec_nanos(),
        time.as_secs()
    )
}

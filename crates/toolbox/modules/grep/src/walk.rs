//! Going through the operands and the directories below them.

use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::ops::ControlFlow;

use pinfold_posix::regex::Regex;
use toolbox_common::{error_text, lossy, warn};
use toolbox_sys::{Kind, Stat};
use toolbox_walk::{Entry, Walk};

use crate::buffer::{Buffer, Source};
use crate::printer::Printer;
use crate::search::Search;
use crate::settings::{Binary, Directories, Report, Settings, trim_slashes};

/// Searches every operand, and gives the exit status.
pub fn search_all(settings: &Settings, regex: &Regex) -> u8 {
    if settings.max_count == 0 && settings.report != Report::NameUnlessSelected {
        return 1;
    }
    let could_loop = settings.report == Report::Lines && settings.max_count > 1;
    let output = could_loop.then(|| toolbox_sys::fstat(toolbox_sys::stdout()).ok());
    let mut grep = Grep {
        settings,
        regex,
        buffer: Buffer::default(),
        output: output.flatten().filter(Stat::is_file),
        has_selected: false,
        has_failed: false,
    };
    let flow = match settings.operands.as_slice() {
        [] if settings.directories == Directories::Recurse => grep.tree(b""),
        [] => grep.operand(b"-"),
        operands => operands.iter().try_for_each(|name| grep.operand(name)),
    };
    if grep.has_failed && flow.is_continue() {
        2
    } else {
        u8::from(!grep.has_selected)
    }
}

/// Each step breaks once `-q` has its answer.
struct Grep<'a> {
    settings: &'a Settings,
    regex: &'a Regex,
    buffer: Buffer,
    /// The file that standard output goes to. Searching that would never end.
    output: Option<Stat>,
    has_selected: bool,
    has_failed: bool,
}

const GO_ON: ControlFlow<()> = ControlFlow::Continue(());

impl Grep<'_> {
    fn operand(&mut self, path: &[u8]) -> ControlFlow<()> {
        let settings = self.settings;
        let shows_name = settings.shows_names.unwrap_or(settings.operands.len() > 1);
        if path == b"-" {
            let stat = toolbox_sys::fstat(toolbox_sys::stdin()).ok();
            let source = source_of(stat.as_ref());
            return self.input(None, &settings.stdin_label, shows_name, source, stat);
        }
        // What cannot be examined may still be opened, and if not, the attempt says why.
        let stat = toolbox_sys::stat(toolbox_sys::path(path), true).ok();
        match (stat.map(|stat| stat.kind()), settings.directories) {
            (Some(Kind::Directory), Directories::Skip) => return GO_ON,
            (Some(Kind::Directory), _) if settings.directory_filter.skips(path) => return GO_ON,
            (Some(Kind::Directory), Directories::Recurse) => return self.tree(path),
            (Some(Kind::Directory) | None, _) => {}
            _ if settings.file_filter.skips(path) => return GO_ON,
            (Some(Kind::File), _) => {}
            _ if settings.reads_devices == Some(false) => return GO_ON,
            _ => {}
        }
        self.file(path, shows_name, source_of(stat.as_ref()), stat)
    }

    /// Searches below `root`. An empty one is the current directory, left out of the names.
    fn tree(&mut self, root: &[u8]) -> ControlFlow<()> {
        let settings = self.settings;
        let shows_name = settings.shows_names.unwrap_or(true);
        let path = trim_slashes(root);
        let identity = toolbox_sys::stat(toolbox_sys::path(or_dot(path)), true).ok();
        // Directories in `/proc` and `/sys` have no size, and their files come in short pieces.
        let is_stored = identity.is_some_and(|stat| stat.size > 0) && path != b"/";
        let mut walk = Walk::new(path);
        self.enter(&mut walk, identity);
        while let Some(Entry { name, mut kind }) = walk.next_entry() {
            let path = walk.path();
            let mut stat = None;
            if kind == Kind::Unknown || settings.follows_links && kind != Kind::File {
                match toolbox_sys::stat(toolbox_sys::path(path), settings.follows_links) {
                    Ok(found) => (kind, stat) = (found.kind(), Some(found)),
                    Err(_) if settings.file_filter.skips(&name) => continue,
                    Err(error) => {
                        self.fail(path, &error_text(&error));
                        continue;
                    }
                }
            }
            let is_same = |(_, known): (_, &Option<Stat>)| {
                known.zip(stat).is_some_and(|(a, b)| a.is_same_file(&b))
            };
            match kind {
                Kind::Directory if settings.directory_filter.skips(&name) => {}
                Kind::Directory if stat.is_some() && walk.ancestors().any(is_same) => {
                    self.mention(path, "warning: recursive directory loop")
                }
                Kind::Directory => self.enter(&mut walk, stat),
                Kind::Symlink => {}
                _ if settings.file_filter.skips(&name) => {}
                Kind::File if is_stored && stat.is_none() => {
                    self.file(path, shows_name, Source::Stored, None)?;
                }
                _ if kind == Kind::File
                    || settings.reads_devices.unwrap_or(settings.follows_links) =>
                {
                    self.file(path, shows_name, source_of(stat.as_ref()), stat)?;
                }
                _ => {}
            }
        }
        GO_ON
    }

    /// `identity` is known where links are followed, to notice a loop.
    fn enter(&mut self, walk: &mut Walk<Option<Stat>>, identity: Option<Stat>) {
        match toolbox_walk::list(or_dot(walk.path())) {
            Ok(entries) => walk.enter(entries, identity),
            Err(error) => self.fail(or_dot(walk.path()), &error_text(&error)),
        }
    }

    fn file(
        &mut self,
        path: &[u8],
        shows_name: bool,
        source: Source,
        stat: Option<Stat>,
    ) -> ControlFlow<()> {
        match toolbox_sys::open(path) {
            Ok(file) => self.input(Some(&file), path, shows_name, source, stat),
            Err(error) => {
                self.fail(path, &error_text(&error));
                GO_ON
            }
        }
    }

    /// Searches `opened`, or else standard input.
    fn input(
        &mut self,
        opened: Option<&File>,
        name: &[u8],
        shows_name: bool,
        source: Source,
        mut stat: Option<Stat>,
    ) -> ControlFlow<()> {
        let settings = self.settings;
        let file = opened.unwrap_or_else(|| toolbox_sys::stdin());
        if stat.is_none() && (self.output.is_some() || settings.aligns) {
            stat = toolbox_sys::fstat(file).ok();
        }
        if self
            .output
            .zip(stat)
            .is_some_and(|(output, input)| output.is_same_file(&input))
        {
            self.fail(name, "input file is also the output");
            return GO_ON;
        }
        let printer = Printer {
            settings,
            regex: self.regex,
            name,
            shows_name,
            width: if settings.aligns {
                number_width(stat, settings)
            } else {
                0
            },
            withheld: false,
        };
        let mut search = Search::new(printer, self.has_selected);
        if let Err(error) = search.run(file, source, &mut self.buffer) {
            self.fail(name, &error_text(&error));
        }
        self.has_selected |= search.count > 0;
        match (settings.report, search.count) {
            (Report::Nothing, 1..) => return ControlFlow::Break(()),
            (Report::Count, count) => search.printer.count(count),
            (Report::NameIfSelected, 1..) | (Report::NameUnlessSelected, 0) => {
                search.printer.name_alone()
            }
            _ if search.printer.withheld && settings.binary == Binary::Mention => {
                warn(format_args!("{}: binary file matches", lossy(name)));
            }
            _ => {}
        }
        if opened.is_none() && search.count == settings.max_count {
            // A pipe cannot take anything back, and POSIX does not ask it to.
            let _ = self.give_back_after(search.selected_to);
        }
        GO_ON
    }

    /// Leaves standard input at `offset`, for the next command that shares it.
    fn give_back_after(&self, offset: u64) -> io::Result<u64> {
        let read = self.buffer.offset + self.buffer.text().len() as u64;
        toolbox_sys::stdin().seek(SeekFrom::Current(
            0i64.saturating_sub_unsigned(read - offset),
        ))
    }

    fn fail(&mut self, name: &[u8], why: &str) {
        self.has_failed = true;
        self.mention(name, why);
    }

    fn mention(&self, name: &[u8], why: &str) {
        if !self.settings.hides_errors {
            warn(format_args!("{}: {why}", lossy(name)));
        }
    }
}

fn or_dot(path: &[u8]) -> &[u8] {
    if path.is_empty() { b"." } else { path }
}

fn source_of(stat: Option<&Stat>) -> Source {
    match stat {
        Some(stat) if stat.is_file() && stat.blocks > 0 => Source::Stored,
        _ => Source::Stream,
    }
}

/// The digits of the greatest line number or offset that the input could have.
fn number_width(stat: Option<Stat>, settings: &Settings) -> usize {
    let size = stat
        .filter(Stat::is_file)
        .map_or(i64::MAX as u64, |stat| stat.size);
    (size + u64::from(settings.shows_line_numbers))
        .max(1)
        .ilog10() as usize
        + 1
}

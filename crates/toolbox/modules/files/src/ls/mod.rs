//! `ls`: which files are listed, and in what order.

mod layout;
mod name;
mod settings;

use toolbox_common::{
    Args, Context, Result, Stdout, Tool, push_version_key, quote, quote_if_needed, text_width, warn,
};
use toolbox_sys::{Kind, Stat, Time};
use toolbox_walk::Walk;

use crate::{Status, paths};
use layout::Printer;
use settings::{Layout, Settings};

pub const TOOL: Tool = Tool::new(
    "ls",
    run,
    "[-1aAbBcCdfFgGhHiklLmnNopqQrRsStuUvxX] [-I PATTERN] [-w WIDTH] [--color[=WHEN]] \
     [--group-directories-first] [--time-style=STYLE] [FILE]...",
)
.failing_with(2);

struct File {
    name: Vec<u8>,
    kind: Kind,
    stat: Option<Stat>,
    /// What a link says, for a long listing.
    link: Option<Vec<u8>>,
    /// What a link leads to, where that matters.
    end: Option<Stat>,
}

impl File {
    fn time(&self, settings: &Settings) -> Time {
        let stat = self.stat.unwrap_or_default();
        match settings.time {
            "atime" => stat.accessed,
            "ctime" => stat.changed,
            _ => stat.modified,
        }
    }

    /// Bytes that compare in the listing's order.
    fn sort_key(&self, settings: &Settings) -> Vec<u8> {
        let mut key = Vec::new();
        let falling = |number: i64| (!(number as u64) ^ 1 << 63).to_be_bytes();
        match settings.sort {
            "size" => key.extend(falling(self.stat.map_or(0, |stat| stat.size as i64))),
            "time" => {
                let time = self.time(settings);
                key.extend([falling(time.seconds), falling(time.nanos)].as_flattened());
            }
            "extension" => {
                let dot = self.name.iter().rposition(|&byte| byte == b'.');
                key.extend(&self.name[dot.unwrap_or(self.name.len())..]);
                key.push(0);
            }
            "version" => push_version_key(&self.name, &mut key),
            "width" => key.extend(text_width(&self.name).to_be_bytes()),
            _ => {}
        }
        key.extend(&self.name);
        key
    }
}

fn run(args: Args) -> Result<u8> {
    let settings = &Settings::of(args)?;
    let mut lister = Lister {
        settings,
        printer: Printer::new(settings),
        shows_headers: settings.has("R") || settings.parsed.operands.len() > 1,
        has_printed: false,
        status: Status::default(),
    };
    let here = [vec![b'.']];
    let operands = if settings.parsed.operands.is_empty() {
        &here
    } else {
        settings.parsed.operands.as_slice()
    };
    let mut files: Vec<File> = operands
        .iter()
        .filter_map(|name| lister.operand(name))
        .collect();
    sort(&mut files, settings);
    let is_plain = |file: &&File| file.kind != Kind::Directory || settings.has("d");
    if files.iter().any(|file| is_plain(&file)) {
        lister.printer.print(&files, &|file| is_plain(&file));
        lister.has_printed = true;
    }
    for directory in files.iter().filter(|file| !is_plain(file)) {
        let mut walk = paths::walk(&directory.name);
        lister.list(&directory.name, &mut walk);
        while walk.next_entry().is_some() {
            let directory = walk.path().to_vec();
            lister.list(&directory, &mut walk);
        }
    }
    Ok(lister.status.0)
}

fn sort(files: &mut [File], settings: &Settings) {
    if settings.sort == "none" {
        return;
    }
    let (is_reversed, groups) = (settings.has("r"), settings.has("group-directories-first"));
    files.sort_by_cached_key(|file| {
        let is_directory = file.kind == Kind::Directory || file.end.is_some_and(|end| end.is_dir());
        (
            groups && is_directory == is_reversed,
            file.sort_key(settings),
        )
    });
    if is_reversed {
        files.reverse();
    }
}

struct Lister<'a> {
    settings: &'a Settings,
    printer: Printer<'a>,
    shows_headers: bool,
    has_printed: bool,
    status: Status,
}

impl Lister<'_> {
    fn operand(&mut self, name: &[u8]) -> Option<File> {
        let settings = self.settings;
        let enters_links = settings.has("dereference-command-line-symlink-to-dir")
            || !(settings.has("d")
                || settings.layout == Layout::Long
                || settings.indicator == "classify");
        let found = paths::stat(name, settings.has("L") || settings.has("H")).and_then(|own| {
            if !own.is_symlink() || !enters_links {
                return Ok(own);
            }
            match paths::stat(name, true) {
                Ok(end) if end.is_dir() => Ok(end),
                Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => Err(error),
                _ => Ok(own),
            }
        });
        let Some(stat) = self
            .status
            .check(found.context(|| format!("cannot access {}", quote(name))))
        else {
            self.status.0 = 2;
            return None;
        };
        Some(self.file(name.to_vec(), name, stat.kind(), Some(stat)))
    }

    fn file(&self, name: Vec<u8>, path: &[u8], kind: Kind, stat: Option<Stat>) -> File {
        let settings = self.settings;
        let (is_link, is_long) = (kind == Kind::Symlink, settings.layout == Layout::Long);
        let needs_end =
            settings.has("group-directories-first") || is_long && settings.indicator != "none";
        File {
            name,
            kind,
            stat,
            link: (is_link && is_long)
                .then(|| paths::read_link(path).ok())
                .flatten(),
            end: (is_link && needs_end).then(|| paths::peek(path)).flatten(),
        }
    }

    /// Lists one directory, and under `-R` leaves its subdirectories to `walk`.
    fn list(&mut self, directory: &[u8], walk: &mut Walk<Stat, (Vec<u8>, ())>) {
        let settings = self.settings;
        let own = (settings.has("R") && settings.has("L"))
            .then(|| paths::peek(directory))
            .flatten();
        if own.is_some_and(|own| walk.ancestors().any(|(_, above)| above.is_same_file(&own))) {
            warn(format_args!(
                "{}: not listing already-listed directory",
                quote_if_needed(directory)
            ));
            self.status.0 = 2;
            return;
        }
        let listed = toolbox_walk::list(directory)
            .context(|| format!("cannot open directory {}", quote(directory)));
        let Some(entries) = self.status.check(listed) else {
            self.status.0 = self.status.0.max(1 + u8::from(walk.depth() == 0));
            return;
        };
        if self.shows_headers {
            Stdout.repeat(b'\n', std::mem::replace(&mut self.has_printed, true).into());
            Stdout.put(&name::quoted(directory, settings));
            Stdout.put(b":\n");
        }
        let dots = [".", ".."]
            .into_iter()
            .filter(|_| matches!(settings.hidden, Some("a" | "f")));
        let named = dots.map(|name| (Vec::from(name), Kind::Directory));
        let (mut files, needs_stat) = (Vec::new(), settings.needs_stat());
        for (name, kind) in named.chain(entries.into_iter().map(|entry| (entry.name, entry.kind))) {
            if settings.hidden.is_none() && name.starts_with(b".")
                || settings
                    .ignored
                    .iter()
                    .any(|pattern| pattern.matches(&name))
            {
                continue;
            }
            let path = if directory == b"." {
                name.clone()
            } else {
                paths::join(directory, &name)
            };
            let found = needs_stat.then(|| paths::stat(&path, settings.has("L")));
            let stat = found.and_then(|found| {
                self.status
                    .check(found.context(|| format!("cannot access {}", quote(&path))))
            });
            files.push(self.file(name, &path, stat.map_or(kind, |stat| stat.kind()), stat));
        }
        sort(&mut files, settings);
        if settings.layout == Layout::Long || settings.has("s") {
            let blocks: u64 = files
                .iter()
                .filter_map(|file| file.stat)
                .map(|stat| stat.blocks)
                .sum();
            Stdout.line(
                format!("total {}", settings.block_scale.show(blocks * 512)).as_bytes(),
                settings.end,
            );
        }
        self.printer.print(&files, &|_| true);
        if settings.has("R") {
            files.retain(|file| file.kind == Kind::Directory && !paths::is_dot(&file.name));
            let below = files.into_iter().map(|file| (file.name, ())).collect();
            walk.enter(below, own.unwrap_or_default());
        }
    }
}

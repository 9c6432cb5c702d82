//! `tree`.

use pinfold_posix::glob::Wildcard;
use toolbox_common::{
    Args, Failure, Parsed, Result, Stdout, Tool, characters, is_byte_locale, parse_count,
};
use toolbox_sys::Kind;
use toolbox_walk::{Entry, Named, Walk};

use crate::paths;

pub const TOOL: Tool = Tool::new(
    "tree",
    run,
    "[-adfFinr] [-L DEPTH] [-I PATTERN] [-P PATTERN] [--charset=ascii] [--dirsfirst] [--noreport] [DIRECTORY]...",
);

fn run(args: Args) -> Result<u8> {
    let mut parsed = args.parse("a d f F i n r L= I= P= charset= dirsfirst noreport")?;
    if parsed.operands.is_empty() {
        parsed.operands.push(vec![b'.']);
    }
    let deepest = parsed
        .value("L")
        .map_or(Some(u64::MAX), parse_count)
        .filter(|depth| *depth > 0);
    let deepest = deepest.ok_or_else(|| Failure::new("Invalid level, must be greater than 0."))?;
    let patterns = |wanted| {
        let lists = parsed.options.iter().filter(move |(key, _)| *key == wanted);
        let all = lists.flat_map(|(_, list)| list.split(|&byte| byte == b'|'));
        all.map(|pattern| Wildcard::new(paths::trim_slashes(pattern), false, is_byte_locale()))
            .collect()
    };
    let is_ascii = parsed.value("charset").map_or(is_byte_locale(), |name| {
        !name.to_ascii_lowercase().starts_with(b"utf")
    });
    let mut tree = Tree {
        parsed: &parsed,
        excluded: patterns("I"),
        wanted: patterns("P"),
        lines: match is_ascii {
            _ if parsed.has("i") => [""; 4],
            true => ["|-- ", "`-- ", "|   ", "    "],
            false => ["├── ", "└── ", "│\u{a0}\u{a0} ", "    "],
        },
        directories: 0,
        files: 0,
        status: 0,
    };
    for root in &parsed.operands {
        tree.print(root, deepest);
    }
    if !parsed.has("noreport") {
        let count = |count, one, many| format!("{count} {}", if count == 1 { one } else { many });
        let files = if parsed.has("d") {
            String::new()
        } else {
            format!(", {}", count(tree.files, "file", "files"))
        };
        Stdout.print(format_args!(
            "\n{}{files}\n",
            count(tree.directories, "directory", "directories")
        ));
    }
    Ok(tree.status)
}

struct Tree<'a> {
    parsed: &'a Parsed,
    excluded: Vec<Wildcard>,
    wanted: Vec<Wildcard>,
    /// Before an entry, before the last entry, and below each of those.
    lines: [&'static str; 4],
    directories: u64,
    files: u64,
    status: u8,
}

/// An entry that is to be shown.
struct Shown {
    entry: Entry,
    /// It is one, or leads to one.
    is_directory: bool,
}

impl Named for Shown {
    fn name(&self) -> &[u8] {
        &self.entry.name
    }
}

impl Tree<'_> {
    fn print(&mut self, root: &[u8], deepest: u64) {
        let (parsed, mut walk) = (self.parsed, paths::walk(root));
        Stdout.put(root);
        self.directories += u64::from(self.enter(&mut walk, ""));
        while let Some(Shown {
            entry,
            is_directory,
        }) = walk.next_entry()
        {
            let (path, last) = (walk.path(), usize::from(walk.is_last()));
            self.directories += u64::from(is_directory);
            self.files += u64::from(!is_directory);
            walk.ancestors()
                .for_each(|(_, indent)| Stdout.put(indent.as_bytes()));
            Stdout.put(self.lines[last].as_bytes());
            print_name(if parsed.has("f") { path } else { &entry.name });
            if entry.kind == Kind::Symlink {
                Stdout.put(b" -> ");
                print_name(&paths::read_link(path).unwrap_or_default());
            }
            if parsed.has("F")
                && (is_directory || paths::peek(path).is_some_and(|stat| stat.mode & 0o111 != 0))
            {
                Stdout.byte(if is_directory { b'/' } else { b'*' });
            }
            if entry.kind == Kind::Directory && (walk.depth() as u64) < deepest {
                self.enter(&mut walk, self.lines[2 + last]);
            } else {
                Stdout.byte(b'\n');
            }
        }
    }

    /// Ends the directory's own line, and goes into it. True if it has anything to show.
    fn enter(&mut self, walk: &mut Walk<&str, Shown>, indent: &'static str) -> bool {
        let (parsed, directory) = (self.parsed, walk.path());
        let Ok(entries) = toolbox_walk::list(directory) else {
            Stdout.put(b"  [error opening dir]\n");
            self.status = 2;
            return false;
        };
        Stdout.byte(b'\n');
        let mut entries: Vec<Shown> = entries
            .into_iter()
            .filter_map(|entry| self.admit(directory, entry))
            .collect();
        entries.sort_by(|one, other| one.name().cmp(other.name()));
        if parsed.has("r") {
            entries.reverse();
        }
        if parsed.has("dirsfirst") {
            let files: Vec<_> = entries
                .extract_if(.., |shown| !shown.is_directory)
                .collect();
            entries.extend(files);
        }
        let has_entries = !entries.is_empty();
        walk.enter(entries, indent);
        has_entries
    }

    fn admit(&self, directory: &[u8], entry: Entry) -> Option<Shown> {
        let is_directory = entry.kind == Kind::Directory
            || entry.kind == Kind::Symlink
                && paths::is_directory(&paths::join(directory, &entry.name));
        let is_in =
            |patterns: &[Wildcard]| patterns.iter().any(|pattern| pattern.matches(&entry.name));
        let is_hidden =
            entry.name.starts_with(b".") && !self.parsed.has("a") || is_in(&self.excluded);
        let is_wanted = is_directory
            || !self.parsed.has("d") && (self.wanted.is_empty() || is_in(&self.wanted));
        (is_wanted && !is_hidden).then_some(Shown {
            entry,
            is_directory,
        })
    }
}

fn print_name(name: &[u8]) {
    for piece in characters(name) {
        match piece {
            Ok(character) if character.is_control() => {
                Stdout.print(format_args!("\\{:03o}", u32::from(character)))
            }
            Ok(character) => Stdout.put(character.encode_utf8(&mut [0; 4]).as_bytes()),
            Err(byte) => Stdout.print(format_args!("\\{byte:03o}")),
        }
    }
}

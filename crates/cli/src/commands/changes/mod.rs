//! `pinfold changes`.

mod listing;
mod patch;

use std::io::{self, IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use clap::Args;
use pinfold_records::journal::{Journal, Shape};

pub use listing::Listing;
use listing::MAX_COMPARED_MIB;
use patch::FilePatch;

use crate::failure::Failure;
use crate::flags::RunChoice;
use crate::output::{self, counted, inert, paint};

const EXAMPLES: &str = "\
Examples:
  pinfold changes --stat
  pinfold changes > agent.patch && pinfold undo && git apply agent.patch";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Changes {
    #[command(flatten)]
    choice: RunChoice,
    /// List the paths with their added and removed lines, in place of a patch
    #[arg(long)]
    stat: bool,
}

impl Changes {
    pub fn run(self) -> Result<u8, Failure> {
        let Some(journal) = self.choice.journal()? else {
            return Ok(0);
        };
        let listing = Listing::of(&journal)?;
        match if self.stat {
            stat(&journal, &listing)
        } else {
            patch(&journal, &listing)
        } {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => return Err(error.into()),
            _ => {}
        }
        for file in listing.files.iter().filter(|it| it.has_changed_since) {
            output::notice(&format!(
                "{} has changed since the run, and is shown as it is now",
                output::path(&file.path)
            ));
        }
        for folder in &listing.git_folders {
            output::notice(&format!(
                "git's own data in {} changed too, and is not shown",
                output::path(folder)
            ));
        }
        for (path, why) in &listing.unkept {
            output::notice(&format!(
                "{} changed too, and was not kept: {why}",
                output::path(path)
            ));
        }
        let mut status = 0;
        for file in (listing.files.iter()).filter(|it| it.is_too_large() && !self.stat) {
            output::notice(&format!(
                "{} is over {MAX_COMPARED_MIB} MiB, so the patch lacks it",
                output::path(&file.path)
            ));
            status = 1;
        }
        Ok(status)
    }
}

fn patch(journal: &Journal, listing: &Listing) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    let is_terminal = stdout.is_terminal();
    for file in &listing.files {
        let text = FilePatch::of(journal, file, !is_terminal)?.text;
        match is_terminal {
            true => stdout.write_all(coloured(&text).as_bytes())?,
            false => stdout.write_all(&text)?,
        }
    }
    stdout.flush()
}

fn coloured(patch: &[u8]) -> String {
    let mut is_header = true;
    let mut line = |line: &str| {
        is_header = line.starts_with("diff ") || (is_header && !line.starts_with("@@"));
        let style = match line.as_bytes() {
            _ if is_header => Style::new().bold(),
            [b'@', ..] => AnsiColor::Cyan.on_default(),
            [b'+', ..] => AnsiColor::Green.on_default(),
            [b'-', ..] => AnsiColor::Red.on_default(),
            _ => Style::new(),
        };
        paint(style, &inert(line)) + "\n"
    };
    String::from_utf8_lossy(patch)
        .split_terminator('\n')
        .map(&mut line)
        .collect()
}

fn stat(journal: &Journal, listing: &Listing) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    let (mut added, mut removed) = (0, 0);
    for file in &listing.files {
        let patch = FilePatch::of(journal, file, false)?;
        (added, removed) = (added + patch.added, removed + patch.removed);
        let detail = match (&file.before, &file.now) {
            _ if file.is_too_large() => "too large to compare".to_owned(),
            _ if patch.is_binary => "binary".to_owned(),
            (Shape::Directory { .. } | Shape::Absent, Shape::Directory { .. } | Shape::Absent) => {
                "folder".to_owned()
            }
            (Shape::File { mode: old, .. }, Shape::File { mode: new, .. }) if old != new => {
                format!(
                    "{}, mode {old:o} to {new:o}",
                    counts(patch.added, patch.removed)
                )
            }
            _ => counts(patch.added, patch.removed),
        };
        writeln!(
            stdout,
            "{:8} {} | {detail}",
            file.verb(),
            output::path(&file.path)
        )?;
    }
    writeln!(
        stdout,
        "{} changed by run {}, {}",
        counted(listing.files.len(), "path"),
        journal.run,
        counts(added, removed)
    )
}

fn counts(added: usize, removed: usize) -> String {
    let (green, red) = (AnsiColor::Green.on_default(), AnsiColor::Red.on_default());
    format!(
        "{} {}",
        paint(green, &format!("+{added}")),
        paint(red, &format!("-{removed}"))
    )
}

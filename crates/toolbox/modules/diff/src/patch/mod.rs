//! `patch`. It never asks: each of GNU's questions is shown with its default answer, which is taken.

mod apply;
mod body;
mod files;
mod hunk;
mod parse;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::Write;

use toolbox_common::{
    Args, Context, Failure, Parsed, Result, Stdout, lossy, parse_count, quote_if_needed,
};

use apply::Outcome;
use parse::{FilePatch, Move};

pub const USAGE: &str = "[OPTION]... [FILE [PATCH]]
  -p N, -d DIR      strip N directories from names; work in DIR
  -i PATCH, -o OUT  read the patch from PATCH; write the result to OUT
  -R, -N            apply in reverse; skip what is applied already
  -f, -t            never reverse; reverse what looks reversed
  -F N, -l          allow N lines of fuzz; match white space loosely
  -b, -z SUFFIX     keep each original; --no-backup-if-mismatch keeps none
  -r FILE           put rejects in FILE, or nowhere for -
  -E, -s            remove files left empty; report only errors
  --dry-run         change nothing";

const SPEC: &str = "p|strip= d|directory= i|input= o|output= R|reverse N|forward f|force t|batch F|fuzz= \
    l|ignore-whitespace b|backup z|suffix= B|prefix= backup-if-mismatch no-backup-if-mismatch r|reject-file= \
    E|remove-empty-files s|silent|quiet dry-run binary u|unified c|context n|normal verbose V|version-control= g|get= v \
    e|ed D|ifdef= merge? posix T|set-time Z|set-utc";

struct Options {
    strip: Option<usize>,
    fuzz: usize,
    is_reversed: bool,
    is_forward_only: bool,
    is_forced: bool,
    is_batch: bool,
    is_silent: bool,
    ignores_space: bool,
    /// The result goes to standard output, so messages cannot.
    is_piped: bool,
}

impl Options {
    fn say(&self, message: impl Display) {
        if self.is_piped {
            // There is nowhere left to report a failure of standard error.
            let _ = writeln!(toolbox_sys::stderr(), "{message}");
        } else {
            Stdout.print(format_args!("{message}\n"));
        }
    }

    fn note(&self, message: impl Display) {
        if !self.is_silent {
            self.say(message);
        }
    }

    /// Deals with a patch that seems to run backwards. False if it is to be skipped.
    fn settle(&self, doubt: &str, patch: &mut FilePatch) -> bool {
        let (verb, gerund) = if self.is_reversed {
            ("Ignore", "Ignoring")
        } else {
            ("Assume", "Assuming")
        };
        if self.is_forward_only {
            self.say(format_args!("{doubt}  Skipping patch."));
        } else if self.is_forced {
            self.note(format_args!("{doubt}  Applying it anyway."));
        } else if self.is_batch {
            self.say(format_args!("{doubt}  {gerund} -R."));
            patch.reverse();
        } else {
            self.say(format_args!("{doubt}  {verb} -R? [n] \nApply anyway? [n] "));
            self.note("Skipping patch.");
        }
        !self.is_forward_only && (self.is_forced || self.is_batch)
    }
}

struct Session {
    options: Options,
    parsed: Parsed,
    /// What this run has put in each backup, reject and output file.
    written: BTreeMap<Vec<u8>, Vec<u8>>,
    /// What each patched file held at first, which is what git's copies and renames start from.
    originals: BTreeMap<Vec<u8>, Vec<u8>>,
}

pub fn run(args: Args) -> Result<u8> {
    let parsed = args.parse(SPEC)?;
    let options = options(&parsed)?;
    if let Some(directory) = parsed.value("d") {
        std::env::set_current_dir(toolbox_sys::path(directory)).context(|| {
            format!(
                "**** Can't change to directory {} ",
                quote_if_needed(directory)
            )
        })?;
    }
    let name = parsed
        .operands
        .get(1)
        .map(Vec::as_slice)
        .or(parsed.value("i"))
        .unwrap_or(b"-");
    let text = toolbox_common::read_all(name)
        .context(|| format!("**** Can't open patch file {} ", quote_if_needed(name)))?;
    let lines = crate::lines(&text);
    // Reading it all first means that a malformed patch changes nothing.
    let (mut at, mut patches) = (0, Vec::new());
    while let Some(patch) = parse::next(&lines, &mut at, parsed.has("binary"))? {
        patches.push(patch);
    }
    if patches.is_empty() && !text.is_empty() {
        return Err(Failure::new(
            "**** Only garbage was found in the patch input.",
        ));
    }
    let mut session = Session {
        options,
        parsed,
        written: BTreeMap::new(),
        originals: BTreeMap::new(),
    };
    patches.into_iter().try_fold(0, |status, patch| {
        Ok(status | u8::from(!session.patch(patch)?))
    })
}

fn options(parsed: &Parsed) -> Result<Options> {
    if parsed.has("v") {
        return Err(Failure::version());
    }
    parsed.expect_operands(0, 2)?;
    if let Some(name) = parsed.last_of(&["e", "D", "merge", "posix", "T", "Z"]) {
        return Err(Failure::unsupported(format_args!(
            "the option {}{name}",
            if name.len() > 1 { "--" } else { "-" }
        )));
    }
    if !matches!(
        parsed.value("V"),
        None | Some(b"simple" | b"never" | b"none")
    ) {
        return Err(Failure::unsupported("a numbered backup"));
    }
    let number = |key, what| {
        let count = |text| {
            parse_count(text)
                .ok_or_else(|| Failure::new(format!("**** {what} {} is not a number", lossy(text))))
        };
        parsed
            .value(key)
            .map(|text| count(text).map(|count| count.min(1 << 20) as usize))
            .transpose()
    };
    Ok(Options {
        strip: number("p", "strip count")?,
        fuzz: number("F", "fuzz factor")?.unwrap_or(2),
        is_reversed: parsed.has("R"),
        is_forward_only: parsed.has("N"),
        is_forced: parsed.has("f"),
        is_batch: parsed.has("t"),
        is_silent: parsed.has("s"),
        ignores_space: parsed.has("l"),
        is_piped: parsed.value("o") == Some(b"-"),
    })
}

impl Session {
    /// Applies one file's patch. False if any of it failed.
    fn patch(&mut self, mut patch: FilePatch) -> Result<bool> {
        if self.options.is_reversed {
            patch.reverse();
        }
        if patch.indent > 0 {
            self.options.note(format_args!(
                "(Patch is indented {} space{}.)",
                patch.indent,
                plural(patch.indent)
            ));
        }
        if patch.has_carriage_returns {
            self.options
                .note("(Stripping trailing CRs from patch; use --binary to disable.)");
        }
        let Some((source, target)) = self.choose(&patch) else {
            self.report_missing(&patch);
            return self.reject(&patch, &Outcome::skipped(&patch.hunks), None);
        };
        let (shown, stat) = (quote_if_needed(&target), files::stat(&source));
        let is_link = patch.versions.iter().any(|version| {
            version
                .mode
                .is_some_and(|mode| mode & 0o170_000 != 0o100_000)
        });
        if patch.is_binary {
            self.options.say(format_args!(
                "File {shown}: git binary diffs are not supported."
            ));
            return Ok(false);
        } else if is_link || stat.is_some_and(|stat| !stat.is_file()) {
            self.options.say(format_args!(
                "File {shown} is not a regular file -- refusing to patch"
            ));
            return self.reject(&patch, &Outcome::skipped(&patch.hunks), Some(&target));
        }
        let doubt = self.doubt(&patch, &shown, stat.map(|stat| stat.size));
        if doubt
            .as_ref()
            .is_some_and(|doubt| !self.options.settle(doubt, &mut patch))
        {
            return self.reject(&patch, &Outcome::skipped(&patch.hunks), None);
        }
        let text = match self.originals.get(&source) {
            Some(original) if source != target => original.clone(),
            _ if stat.is_none() => Vec::new(),
            _ => std::fs::read(toolbox_sys::path(&source))
                .context(|| format!("**** Can't open file {} ", quote_if_needed(&source)))?,
        };
        self.announce(&patch, &source, &target);
        let outcome = apply::apply(&mut patch, &text, doubt.is_some(), &self.options);
        let is_left_over =
            patch.versions[1].is_absent && !outcome.is_skipped && !outcome.text.is_empty();
        if is_left_over {
            self.options.note(format_args!(
                "Not deleting file {shown} as content differs from patch"
            ));
        }
        if !outcome.is_skipped && !self.parsed.has("dry-run") {
            self.save(&patch, (&source, &target), text, &outcome)?;
        }
        Ok(self.reject(&patch, &outcome, Some(&target))? && !is_left_over)
    }

    /// The file to read and the file to write.
    fn choose(&self, patch: &FilePatch) -> Option<(Vec<u8>, Vec<u8>)> {
        let name = match self.parsed.operands.first() {
            Some(name) => name.clone(),
            None => match files::names(patch, &self.options) {
                [Some(old), Some(new), _] if patch.moves.is_some() => {
                    let exists = files::stat(&old).is_some() || self.originals.contains_key(&old);
                    return exists.then_some((old, new));
                }
                names => {
                    let starts_empty = matches!(&patch.hunks[..], [hunk] if hunk.starts[0] == 0 && hunk.side(0).is_empty());
                    files::choose(
                        &names,
                        starts_empty || patch.versions.iter().any(|version| version.is_absent),
                    )?
                }
            },
        };
        Some((name.clone(), name))
    }

    /// Why the patch cannot be meant for a file of this size, if it cannot.
    fn doubt(&self, patch: &FilePatch, name: &str, size: Option<u64>) -> Option<String> {
        let (action, state) = match size {
            Some(1..) if patch.versions[0].is_absent => ("create", "already exists"),
            None if patch.versions[1].is_absent => ("delete", "does not exist"),
            _ => return None,
        };
        let reversed = if self.options.is_reversed {
            ", when reversed,"
        } else {
            ""
        };
        Some(format!(
            "The next patch{reversed} would {action} the file {name},\nwhich {state}!"
        ))
    }

    fn report_missing(&self, patch: &FilePatch) {
        let (options, (leading, line)) = (&self.options, patch.leading);
        options.note(format_args!(
            "can't find file to patch at input line {line}"
        ));
        options.note(match options.strip {
            Some(_) => "Perhaps you used the wrong -p or --strip option?",
            None => "Perhaps you should have used the -p or --strip option?",
        });
        if !leading.is_empty() {
            let (rule, quoted) = (
                "-".repeat(26),
                leading.iter().map(|line| format!("|{}", lossy(line))),
            );
            options.say(format_args!(
                "The text leading up to this was:\n{rule}\n{}{rule}",
                quoted.collect::<String>()
            ));
        }
        if options.is_forced || options.is_batch {
            options.say("No file to patch.  Skipping patch.");
        } else {
            options.say("File to patch: \nSkip this patch? [y] ");
            options.note("Skipping patch.");
        }
    }

    fn announce(&self, patch: &FilePatch, source: &[u8], target: &[u8]) {
        let verb = if self.parsed.has("dry-run") {
            "checking"
        } else {
            "patching"
        };
        let output = self.parsed.value("o").unwrap_or(target);
        let origin = match patch.moves {
            _ if output == source => String::new(),
            Some(Move::Rename) => format!(" (renamed from {})", quote_if_needed(source)),
            Some(Move::Copy) => format!(" (copied from {})", quote_if_needed(source)),
            None => format!(" (read from {})", quote_if_needed(source)),
        };
        self.options.note(format_args!(
            "{verb} file {}{origin}",
            quote_if_needed(output)
        ));
    }

    fn save(
        &mut self,
        patch: &FilePatch,
        (source, target): (&[u8], &[u8]),
        before: Vec<u8>,
        outcome: &Outcome,
    ) -> Result<()> {
        if let Some(output) = self.parsed.value("o").map(<[u8]>::to_vec) {
            return self.add_to(output, &outcome.text);
        }
        let mode = files::stat(source).map(|stat| stat.permissions());
        let keeps_inexact = self
            .parsed
            .last_of(&["backup-if-mismatch", "no-backup-if-mismatch"])
            != Some("no-backup-if-mismatch");
        if (self.parsed.has("b") || outcome.is_inexact && keeps_inexact)
            && !self.originals.contains_key(target)
        {
            let prefix = self.parsed.value("B");
            let suffix =
                self.parsed
                    .value("z")
                    .unwrap_or(if prefix.is_some() { b"" } else { b".orig" });
            files::write(
                &[prefix.unwrap_or_default(), target, suffix].concat(),
                &before,
                mode,
            )?;
        }
        let is_rewritten = self.originals.contains_key(source);
        let new_mode = patch.versions[1].mode.or(mode);
        if outcome.text.is_empty() && (patch.versions[1].is_absent || self.parsed.has("E")) {
            files::stat(target).map_or(Ok(()), |_| files::remove(target))?;
        } else if outcome.text != before || new_mode != mode || source != target || mode.is_none() {
            if let Some(replaced) = (source != target)
                .then(|| std::fs::read(toolbox_sys::path(target)).ok())
                .flatten()
            {
                self.originals.entry(target.to_vec()).or_insert(replaced);
            }
            files::write(target, &outcome.text, new_mode)?;
        }
        if patch.moves == Some(Move::Rename) && source != target && !is_rewritten {
            files::remove(source)?;
        }
        if patch.moves != Some(Move::Copy) {
            self.originals.entry(source.to_vec()).or_insert(before);
        }
        Ok(())
    }

    /// Writes to a file that gathers the output of the whole run.
    fn add_to(&mut self, name: Vec<u8>, text: &[u8]) -> Result<()> {
        if name == b"-" {
            Stdout.put(text);
            return Ok(());
        }
        let whole = self.written.entry(name.clone()).or_default();
        whole.extend_from_slice(text);
        files::write(&name, whole, None)
    }

    /// Reports the hunks that failed, and saves them beside `target`. True if all went well.
    fn reject(
        &mut self,
        patch: &FilePatch,
        outcome: &Outcome,
        target: Option<&[u8]>,
    ) -> Result<bool> {
        if outcome.failed == 0 {
            return Ok(!outcome.is_skipped);
        }
        let (total, fate) = (
            patch.hunks.len(),
            if outcome.is_skipped {
                "ignored"
            } else {
                "FAILED"
            },
        );
        let summary = format!(
            "{} out of {total} hunk{} {fate}",
            outcome.failed,
            plural(total)
        );
        let name = target.map(|target| match self.parsed.value("r") {
            Some(name) => name.to_vec(),
            None => [self.parsed.value("o").unwrap_or(target), b".rej"].concat(),
        });
        let Some(name) = name.filter(|name| name != b"-" && !self.parsed.has("dry-run")) else {
            self.options.say(summary);
            return Ok(false);
        };
        self.options.say(format_args!(
            "{summary} -- saving rejects to file {}",
            quote_if_needed(&name)
        ));
        let mut text = Vec::new();
        for (mark, version) in [b"--- ", b"+++ "].into_iter().zip(&patch.versions) {
            let name = version
                .name
                .as_ref()
                .and_then(|name| files::strip(name, self.options.strip));
            text.extend([mark, name.unwrap_or(b"/dev/null"), &version.time, b"\n"].concat());
        }
        text.extend_from_slice(&outcome.rejects);
        self.add_to(name, &text).map(|()| false)
    }
}

fn plural(count: usize) -> &'static str {
    if count == 1 { "" } else { "s" }
}

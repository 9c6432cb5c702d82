//! `chmod`.

use toolbox_common::{
    Args, Context, Failure, Result, Stdout, Tool, curly, mode, quote, quote_if_needed,
};
use toolbox_walk::Walk;

use crate::{Status, paths};

pub const TOOL: Tool = Tool::new("chmod", run, "[-cfRv] MODE|--reference=FILE FILE...");

fn run(mut args: Args) -> Result<u8> {
    // `-w` is a mode, though it looks like an option.
    let options_end = args
        .words
        .iter()
        .position(|word| word == b"--")
        .unwrap_or(args.words.len());
    let is_mode = |word: &mut Vec<u8>| matches!(word[..], [b'-', letter, ..] if b"rwxXstugoa,+=01234567".contains(&letter));
    let dashed: Vec<_> = args.words.extract_if(..options_end, is_mode).collect();
    let mut parsed = args.parse(
        "c|changes f|silent|quiet v|verbose R|recursive reference= preserve-root no-preserve-root",
    )?;
    if let Some(name) = parsed.value("reference") {
        let stat = paths::stat(name, true)
            .context(|| format!("failed to get attributes of {}", quote(name)))?;
        parsed.expect_operands(1, usize::MAX)?;
        parsed
            .operands
            .insert(0, format!("{:05o}", stat.permissions()).into());
    } else if !dashed.is_empty() {
        parsed.expect_operands(1, usize::MAX)?;
        parsed.operands.insert(0, dashed.join(&b','));
    }
    parsed.expect_operands(2, usize::MAX)?;
    let text = parsed.operands[0].as_slice();
    if mode::change(text, 0, false, 0).is_none() {
        return Err(Failure::usage(format!("invalid mode: {}", curly(text))));
    }
    let mut changer = Changer {
        text,
        umask: toolbox_sys::umask(),
        is_recursive: parsed.has("R"),
        is_silent: parsed.has("f"),
        warns_of_umask: !dashed.is_empty(),
        tells: parsed.last_of(&["c", "v"]),
        status: Status::default(),
    };
    for name in &parsed.operands[1..] {
        changer.tree(name);
    }
    Ok(changer.status.0)
}

struct Changer<'a> {
    text: &'a [u8],
    umask: u32,
    is_recursive: bool,
    is_silent: bool,
    warns_of_umask: bool,
    tells: Option<&'a str>,
    status: Status,
}

impl Changer<'_> {
    fn tree(&mut self, root: &[u8]) {
        let mut walk = paths::walk(root);
        loop {
            let result = self.change(&mut walk);
            self.check(result);
            if walk.next_entry().is_none() {
                return;
            }
        }
    }

    fn check(&mut self, result: Result<()>) {
        if self.is_silent {
            self.status.0 |= u8::from(result.is_err());
        } else {
            self.status.check(result);
        }
    }

    fn change(&mut self, walk: &mut Walk<()>) -> Result<()> {
        let name = walk.path();
        let found = paths::stat(name, walk.depth() == 0);
        if found.as_ref().is_err_and(paths::is_missing) && paths::read_link(name).is_ok() {
            return Err(Failure::new(format!(
                "cannot operate on dangling symlink {}",
                quote(name)
            )));
        }
        let stat = found.context(|| format!("cannot access {}", quote(name)))?;
        if stat.is_symlink() {
            if self.tells == Some("v") {
                Stdout.print(format_args!(
                    "neither symbolic link {} nor referent has been changed\n",
                    quote(name)
                ));
            }
            return Ok(());
        }
        let result = self.set(name, stat.permissions(), stat.is_dir());
        self.check(result);
        if self.is_recursive && stat.is_dir() {
            let entries = toolbox_walk::list(name)
                .context(|| format!("cannot read directory {}", quote(name)))?;
            walk.enter(entries, ());
        }
        Ok(())
    }

    fn set(&self, name: &[u8], old: u32, is_directory: bool) -> Result<()> {
        let under = |umask| mode::change(self.text, old, is_directory, umask).unwrap_or(old);
        let new = under(self.umask);
        mode::set(name, new)?;
        let show = |bits| format!("{bits:04o} ({})", mode::letters(bits));
        if new != old && self.tells.is_some() {
            Stdout.print(format_args!(
                "mode of {} changed from {} to {}\n",
                quote(name),
                show(old),
                show(new)
            ));
        } else if self.tells == Some("v") {
            Stdout.print(format_args!(
                "mode of {} retained as {}\n",
                quote(name),
                show(old)
            ));
        }
        if self.warns_of_umask && new & !under(0) != 0 {
            let (name, got, wanted) = (
                quote_if_needed(name),
                mode::letters(new),
                mode::letters(under(0)),
            );
            return Err(Failure::new(format!(
                "{name}: new permissions are {got}, not {wanted}"
            )));
        }
        Ok(())
    }
}

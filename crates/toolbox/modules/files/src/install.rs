//! `install`.

use toolbox_common::{Args, Failure, Result, Stdout, Tool, curly, mode, quote, read_all};

use crate::copy::{Copier, Modes, Options};
use crate::destination::{self, Clobber};
use crate::{for_each, mkdir, paths};

pub const TOOL: Tool = Tool::new(
    "install",
    run,
    "[-bCDpTv] [-m MODE] [-t DIRECTORY] SOURCE... [DESTINATION] | -d DIRECTORY...",
);

fn run(args: Args) -> Result<u8> {
    let parsed = args.parse(
        "b backup? c C|compare d|directory D g|group= m|mode= o|owner= p|preserve-timestamps \
         s|strip S|suffix= t|target-directory= T|no-target-directory v|verbose",
    )?;
    if let Some(key) = parsed.last_of(&["g", "o", "s"]) {
        return Err(Failure::unsupported(format!("-{key}")));
    }
    let text = parsed.value("m").unwrap_or(b"755");
    let wanted = mode::change(text, 0, parsed.has("d"), 0)
        .ok_or_else(|| Failure::new(format!("invalid mode {}", curly(text))))?;
    let announce = |name: &[u8]| {
        if parsed.has("v") {
            Stdout.print(format_args!(
                "install: creating directory {}\n",
                quote(name)
            ));
        }
    };
    if parsed.has("d") {
        parsed.expect_operands(1, usize::MAX)?;
        return for_each(&parsed.operands, &mut |name| {
            mkdir::create_all(name, &announce)?;
            mode::set(name, wanted)
        });
    }
    if parsed.has("D")
        && let Some(directory) = parsed
            .value("t")
            .or_else(|| paths::parent(parsed.operands.get(1..)?.last()?))
    {
        mkdir::create_all(directory, &announce)?;
    }
    let options = Options {
        modes: Modes::Fixed(wanted),
        follows_all: true,
        keeps_times: parsed.has("p"),
        removes_first: true,
        ..Options::default()
    };
    let clobber = Clobber::of(&parsed, None)?;
    let mut copier = Copier::new(options, &clobber);
    for (source, target) in destination::pairs(&parsed, true)? {
        let is_current = parsed.has("C")
            && paths::peek(&target).is_some_and(|old| old.is_file() && old.permissions() == wanted)
            && read_all(source).is_ok_and(|new| read_all(&target).is_ok_and(|old| old == new));
        if !is_current {
            copier.copy(source, &target);
        }
    }
    Ok(copier.status.0)
}

//! `mktemp`.

use std::fs::{self, File};
use std::io::ErrorKind;

use toolbox_common::{Args, Context, Failure, Random, Result, Stdout, Tool, curly, mode};
use toolbox_sys::{env_var, path};

use crate::paths;

pub const TOOL: Tool = Tool::new(
    "mktemp",
    run,
    "[-dqtu] [-p DIRECTORY] [--suffix=TEXT] [TEMPLATE]",
);

const ATTEMPTS: usize = 1000;

fn run(args: Args) -> Result<u8> {
    let parsed = args.parse("d|directory p= tmpdir? q|quiet suffix= t u|dry-run")?;
    let given = match parsed.operands.as_slice() {
        [] => b"tmp.XXXXXXXXXX".as_slice(),
        [template] => template,
        _ => return Err(Failure::usage("too many templates")),
    };
    let fault = |before, after| Err(Failure::new(format!("{before} {}{after}", curly(given))));
    let (stem, suffix) = given.split_at(
        given
            .iter()
            .rposition(|&byte| byte == b'X')
            .map_or(given.len(), |at| at + 1),
    );
    if parsed.has("suffix") && !given.ends_with(b"X") {
        return fault("with --suffix, template", " must end in X");
    }
    let suffix = parsed.value("suffix").unwrap_or(suffix);
    let count = stem.iter().rev().take_while(|&&byte| byte == b'X').count();
    if suffix.contains(&b'/') {
        return Err(Failure::new(format!(
            "invalid suffix {}, contains directory separator",
            curly(suffix)
        )));
    } else if count < 3 {
        return fault("too few X's in template", "");
    }
    let mut prefix = stem[..stem.len() - count].to_vec();
    if parsed.operands.is_empty() || parsed.last_of(&["p", "tmpdir", "t"]).is_some() {
        if parsed.has("t") && given.contains(&b'/') {
            return fault("invalid template,", ", contains directory separator");
        } else if given.starts_with(b"/") {
            return fault(
                "invalid template,",
                "; with --tmpdir, it may not be absolute",
            );
        }
        let mut choices = [
            parsed.value("p").or(parsed.value("tmpdir")).map(Vec::from),
            env_var("TMPDIR"),
        ];
        if parsed.has("t") {
            choices.reverse();
        }
        let directory = choices
            .into_iter()
            .flatten()
            .find(|directory| !directory.is_empty());
        prefix = paths::join(directory.as_deref().unwrap_or(b"/tmp"), &prefix);
    }
    let (is_directory, is_dry) = (parsed.has("d"), parsed.has("u"));
    let (mut random, mut attempts) = (Random::default(), 0);
    let made = loop {
        let name = [&prefix, &random.name(count), suffix].concat();
        let result = match (is_dry, is_directory) {
            (true, _) => {
                paths::peek(&name).map_or(Ok(()), |_| Err(ErrorKind::AlreadyExists.into()))
            }
            (false, true) => fs::create_dir(path(&name)),
            (false, false) => File::options()
                .write(true)
                .create_new(true)
                .open(path(&name))
                .map(drop),
        };
        attempts += 1;
        match result {
            Err(error) if error.kind() == ErrorKind::AlreadyExists && attempts < ATTEMPTS => {}
            Err(_) if parsed.has("q") => return Ok(1),
            result => break result.map(|()| name),
        }
    };
    let name = made.context(|| {
        let noun = if is_directory { "directory" } else { "file" };
        format!(
            "failed to create {noun} via template {}",
            curly(&[&prefix, &stem[stem.len() - count..], suffix].concat())
        )
    })?;
    if !is_dry {
        mode::set(
            &name,
            if is_directory { 0o700 } else { 0o600 } & !toolbox_sys::umask(),
        )?;
    }
    Stdout.line(&name, b'\n');
    Ok(0)
}

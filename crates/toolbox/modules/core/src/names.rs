//! `basename` and `dirname`.

use toolbox_common::{Args, Result, Stdout, Tool};

pub const BASENAME: Tool = Tool::new(
    "basename",
    basename,
    "NAME [SUFFIX] | [-az] [-s SUFFIX] NAME...",
);
pub const DIRNAME: Tool = Tool::new("dirname", dirname, "[-z] NAME...");

fn basename(args: Args) -> Result<u8> {
    let parsed = args.parse("+ a|multiple s|suffix= z|zero")?;
    let takes_many = parsed.has("a") || parsed.has("s");
    parsed.expect_operands(1, if takes_many { usize::MAX } else { 2 })?;
    let (names, suffix) = match parsed.operands.as_slice() {
        [_, suffix] if !takes_many => (&parsed.operands[..1], suffix.as_slice()),
        all => (all, parsed.value("s").unwrap_or_default()),
    };
    for name in names {
        let base = match split(name) {
            (_, b"") => trim_slashes(name),
            (_, base) => base
                .strip_suffix(suffix)
                .filter(|stem| !stem.is_empty())
                .unwrap_or(base),
        };
        Stdout.line(base, parsed.line_end());
    }
    Ok(0)
}

fn dirname(args: Args) -> Result<u8> {
    let parsed = args.parse("z|zero")?;
    parsed.expect_operands(1, usize::MAX)?;
    for name in &parsed.operands {
        let folder = trim_slashes(split(name).0);
        Stdout.line(
            if folder.is_empty() { b"." } else { folder },
            parsed.line_end(),
        );
    }
    Ok(0)
}

/// What comes before the last name, and that name.
fn split(path: &[u8]) -> (&[u8], &[u8]) {
    let path = trim_slashes(path);
    path.split_at(memchr::memrchr(b'/', path).map_or(0, |at| at + 1))
}

fn trim_slashes(mut path: &[u8]) -> &[u8] {
    while let [_, .., b'/'] = path {
        path = &path[..path.len() - 1];
    }
    path
}

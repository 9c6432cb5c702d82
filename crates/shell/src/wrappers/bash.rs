//! `bash` and `sh`, which are both this shell.

use crate::flow::{Flow, ShellResult, recover};
use crate::limits::SCRIPT_SIZE;
use crate::options::{Family, name_of_letter};
use crate::state::Shell;
use crate::text::{Cut, base_name, show};

/// A command line of `bash`.
#[derive(Default)]
struct CommandLine<'a> {
    options: Vec<(Family, &'a [u8], bool)>,
    /// `-c`
    string: bool,
    /// `-s`
    input: bool,
    version: bool,
    /// The first option that this shell lacks.
    unsupported: Option<&'a [u8]>,
    /// The index of the first operand.
    operands: usize,
}

impl CommandLine<'_> {
    fn parse(argv: &[Vec<u8>]) -> CommandLine<'_> {
        let mut parsed = CommandLine {
            operands: 1,
            ..CommandLine::default()
        };
        while let Some(word) = argv.get(parsed.operands)
            && let [sign @ (b'-' | b'+'), letters @ ..] = word.as_slice()
        {
            parsed.operands += 1;
            match word.as_slice() {
                b"-" | b"--" => break,
                // There are no start-up files to read or to skip.
                b"--login" | b"--noprofile" | b"--norc" | b"--noediting" => {}
                b"--posix" | b"--verbose" => {
                    parsed.options.push((Family::Set, word.after(2), true))
                }
                b"--version" => parsed.version = true,
                [b'-', b'-', ..] => parsed.unsupported = parsed.unsupported.or(Some(word)),
                _ => {
                    for &letter in letters {
                        let name = argv.get(parsed.operands).map(Vec::as_slice);
                        match (letter, name_of_letter(letter).map(str::as_bytes), name) {
                            (b'c', ..) => parsed.string = true,
                            (b's', ..) => parsed.input = true,
                            (b'l', ..) => {}
                            (b'o' | b'O', _, Some(name)) => {
                                parsed.options.push((
                                    if letter == b'o' {
                                        Family::Set
                                    } else {
                                        Family::Shopt
                                    },
                                    name,
                                    *sign == b'-',
                                ));
                                parsed.operands += 1;
                            }
                            (_, Some(name), _) => {
                                parsed.options.push((Family::Set, name, *sign == b'-'))
                            }
                            _ => parsed.unsupported = parsed.unsupported.or(Some(word)),
                        }
                    }
                }
            }
        }
        parsed
    }
}

pub(crate) fn script_operand(argv: &[Vec<u8>]) -> Option<usize> {
    if !matches!(base_name(argv.first()?), b"bash" | b"sh") {
        return None;
    }
    let CommandLine {
        string,
        input,
        version,
        operands,
        ..
    } = CommandLine::parse(argv);
    (!string && !input && !version && operands < argv.len()).then_some(operands)
}

/// The script of `bash -c`, or `Some(None)` for one on the input. `None` if it runs none.
pub(super) fn script_source(argv: &[Vec<u8>]) -> Option<Option<&[u8]>> {
    let invocation = CommandLine::parse(argv);
    match invocation.string {
        _ if invocation.version || invocation.unsupported.is_some() => None,
        true => Some(Some(argv.get(invocation.operands)?)),
        false => Some(None),
    }
}

pub(crate) fn bash(shell: &mut Shell, argv: &[Vec<u8>]) -> ShellResult {
    let invocation = CommandLine::parse(argv);
    if let Some(word) = invocation.unsupported {
        return Err(shell.program_error(
            argv,
            2,
            format_args!("{}: invalid or unsupported option", show(word)),
        ));
    }
    if invocation.version {
        return shell
            .print_line(b"Pinfold's shell, which follows GNU bash, version 5.2")
            .map(|()| 0);
    }
    let (program, operands) = (argv.before(1), argv.after(invocation.operands));
    let file = script_operand(argv).and(operands.first());
    let arguments = match operands {
        [] if invocation.string => {
            return Err(shell.program_error(argv, 2, "-c: option requires an argument"));
        }
        [_] if invocation.string => program.to_vec(),
        [_, rest @ ..] if invocation.string => rest.to_vec(),
        _ if file.is_some() => operands.to_vec(),
        _ => [program, operands].concat(),
    };
    let command = shell.command(arguments)?;
    let mut child = Shell::start(&shell.cx, &shell.session, shell.child_depth()?, command)?;
    child.process = shell.process.child(&shell.cx, &shell.session);
    (child.cx, child.dynamic.pid) = (child.process.cx.clone(), child.process.pid);
    for &(family, name, on) in &invocation.options {
        child
            .options
            .switch(family, name, on)
            .map_err(|why| shell.program_error(argv, 2, format_args!("{}: {why}", show(name))))?;
    }
    Ok(child.conclude(|child| match (operands.first(), file) {
        (Some(script), _) if invocation.string => child.run_argument(script),
        (_, Some(path)) => {
            let missing = child.metadata(path, true)?.is_none();
            let text = recover(child.read_file(path, SCRIPT_SIZE))?
                .ok_or(Flow::Exit(if missing { 127 } else { 126 }))?;
            child.run_file(path, &text)
        }
        _ => {
            child.dynamic.invocation = Some(b's');
            let input = child.descriptors.get(0).cloned().ok_or(Flow::Exit(0))?;
            let text = child.read_all(&input, b"standard input", SCRIPT_SIZE)?;
            child.run_text(&text, None, 1)
        }
    })?)
}

//! What a builtin or wrapper would start, told from its words without running it.

use super::{bash, env, xargs};
use crate::builtins::{self, flags::Flags};
use crate::text::{Cut, integer};

/// What a builtin or wrapper goes on to do.
#[derive(Debug)]
pub enum Sequel {
    /// It starts nothing.
    Nothing,
    /// It starts a command.
    Command(Wrapped),
    /// It runs this text as a script, in a shell of its own if `is_child`.
    Script {
        /// The script.
        text: Vec<u8>,
        /// Whether its `cd` and its variables end with it.
        is_child: bool,
    },
    /// It runs the commands in the file that the word at this index names.
    File(usize),
    /// It runs the commands on its standard input.
    Input,
    /// It moves to the folder that the word at this index names, or without one, elsewhere.
    Directory(Option<usize>),
}

/// A command that a wrapper starts.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Wrapped {
    /// Its words, which end as the wrapper's do.
    pub argv: Vec<Vec<u8>>,
    /// `NAME=value` for each variable that it gets.
    pub variables: Vec<Vec<u8>>,
    /// The folder that it starts in, if that is another.
    pub directory: Option<Vec<u8>>,
    /// Whether more words come from the input.
    pub takes_input: bool,
    /// Whether it may be a mere builtin such as `cd`.
    pub is_in_shell: bool,
}

/// What comes of this command, if the shell serves it itself. Otherwise it goes to the launcher.
pub fn foresee(argv: &[Vec<u8>]) -> Option<Sequel> {
    builtins::serving(argv)?;
    Some(sequel(argv).unwrap_or(Sequel::Nothing))
}

fn sequel(argv: &[Vec<u8>]) -> Option<Sequel> {
    let flags = |spec, long| Flags::parse(argv, spec, long).ok();
    let first_operand =
        |flags: Flags| (!flags.operands.is_empty()).then(|| argv.len() - flags.operands.len());
    let script = |text, is_child| Some(Sequel::Script { text, is_child });
    let mut wrapped = Wrapped::default();
    wrapped.argv = match argv.first()?.as_slice() {
        b"bash" | b"sh" => {
            return match bash::script_source(argv)? {
                Some(text) => script(text.to_vec(), true),
                None => Some(Sequel::Input),
            };
        }
        b"eval" => return script(flags("", &[])?.operands.join(&b' '), false),
        b"trap" => {
            return match flags("", &[])?.operands {
                [action, _, ..] if action != b"-" && integer(action).is_none() => {
                    script(action.clone(), true)
                }
                _ => None,
            };
        }
        b"source" | b"." => return first_operand(flags("", &[])?).map(Sequel::File),
        b"cd" | b"pushd" | b"popd" => {
            let folder =
                flags("LPe", &[]).filter(|it| it.operands.first().is_some_and(|it| it != b"-"));
            return Some(Sequel::Directory(folder.and_then(first_operand)));
        }
        b"command" | b"builtin" => {
            wrapped.is_in_shell = true;
            flags("p", &[])?.operands.to_vec()
        }
        b"exec" => flags("c", &[])?.operands.to_vec(),
        b"nohup" => flags("", &[])?.operands.to_vec(),
        b"time" => flags("p", &[("portability", b'p')])?.operands.to_vec(),
        b"timeout" => flags(super::TIMEOUT_SHORT, &super::TIMEOUT_LONG)?
            .operands
            .after(1)
            .to_vec(),
        b"nice" => {
            let old_style = argv
                .get(1)
                .is_some_and(|word| word.starts_with(b"-") && integer(word.after(1)).is_some());
            Flags::parse(argv.after(old_style.into()), "n:", &[("adjustment", b'n')])
                .ok()?
                .operands
                .to_vec()
        }
        b"xargs" => {
            wrapped.takes_input = true;
            match flags(xargs::SHORT, &xargs::LONG)?.operands {
                [] => vec![b"echo".to_vec()],
                words => words.to_vec(),
            }
        }
        b"env" => {
            let flags = flags(env::SHORT, &env::LONG)?;
            let mut words = flags.value(b'S').map_or(Some(Vec::new()), split_string)?;
            words.extend_from_slice(flags.operands);
            let mut words = words.into_iter().peekable();
            words.next_if(|word| word == b"-");
            wrapped.variables =
                std::iter::from_fn(|| words.next_if(|word| word.contains(&b'='))).collect();
            wrapped.directory = flags.value(b'C').map(<[u8]>::to_vec);
            words.collect()
        }
        _ => return None,
    };
    (!wrapped.argv.is_empty()).then_some(Sequel::Command(wrapped))
}

fn split_string(text: &[u8]) -> Option<Vec<Vec<u8>>> {
    let mut words = Vec::new();
    pinfold_syntax::parse(&[b": ", text].concat())
        .ok()?
        .visit(&mut |command| {
            if let pinfold_syntax::CommandKind::Simple(simple) = &command.kind {
                words.extend(
                    simple
                        .arguments
                        .iter()
                        .skip(1)
                        .map(|argument| match argument {
                            pinfold_syntax::Argument::Word(word) => word.constant(),
                            pinfold_syntax::Argument::Assignment(_) => None,
                        }),
                );
            }
        });
    words.into_iter().collect()
}

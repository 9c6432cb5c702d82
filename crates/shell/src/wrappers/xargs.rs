//! `xargs`, with GNU's options.

use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, Scope};

use bstr::ByteSlice;
use pinfold_gate::{Command, Halt, OpenOptions, Stream};
use pinfold_posix::escape::{Escapes, unescape};

use super::start;
use super::xargs_input::{Items, Separator};
use crate::builtins::flags::Flags;
use crate::builtins::name_of;
use crate::flow::{Flow, ShellResult};
use crate::limits::StackBase;
use crate::process::SIGPIPE;
use crate::quote;
use crate::state::Shell;
use crate::text::{digits, show};

pub(super) const SHORT: &str = "0a:d:E:e;I:i;L:l;n:P:rs:tx";
pub(super) const LONG: [(&str, u8); 12] = [
    ("arg-file", b'a'),
    ("delimiter", b'd'),
    ("eof", b'e'),
    ("exit", b'x'),
    ("max-args", b'n'),
    ("max-chars", b's'),
    ("max-lines", b'l'),
    ("max-procs", b'P'),
    ("no-run-if-empty", b'r'),
    ("null", b'0'),
    ("replace", b'i'),
    ("verbose", b't'),
];
/// GNU's default and greatest length of a command line.
const DEFAULT_LENGTH: usize = 128 << 10;
const GREATEST_LENGTH: usize = 2 << 20;
/// What `-P 0` means.
const MOST_PARALLEL: usize = 64;

/// How items become commands.
enum Grouping<'a> {
    Items(usize),
    Lines(usize),
    /// One command for each item, put in place of this text.
    Replace(&'a [u8]),
}

struct Plan<'a> {
    words: Vec<Vec<u8>>,
    grouping: Grouping<'a>,
    separator: Separator,
    /// The item that ends the input.
    end: Option<&'a [u8]>,
    longest: usize,
    parallel: usize,
    run_if_empty: bool,
    exit_if_long: bool,
    verbose: bool,
}

impl<'a> Plan<'a> {
    fn new(flags: &Flags<'a>, words: Vec<Vec<u8>>) -> Result<Plan<'a>, String> {
        let number = |letter: u8, least: usize, default: usize| match flags.value(letter) {
            Some(text) => digits(text)
                .filter(|number| *number >= least)
                .ok_or_else(|| {
                    format!(
                        "invalid number \"{}\" for -{} option",
                        show(text),
                        char::from(letter)
                    )
                }),
            None => Ok(default),
        };
        let replace = flags
            .last_of(b"Ii")
            .map(|letter| flags.value(letter).unwrap_or(b"{}"));
        let grouping = match (flags.last_of(b"IiLln"), replace) {
            (_, Some([])) => return Err("the text to replace is empty".into()),
            (Some(b'I' | b'i'), Some(text)) => Grouping::Replace(text),
            (Some(b'n'), Some(text)) if number(b'n', 1, 1)? == 1 => Grouping::Replace(text),
            (Some(letter @ (b'L' | b'l')), _) => Grouping::Lines(number(letter, 1, 1)?),
            _ => Grouping::Items(number(b'n', 1, usize::MAX)?),
        };
        let separator = match (flags.last_of(b"0d"), &grouping) {
            (Some(b'0'), _) => Separator::Byte(0),
            (Some(_), _) => Separator::Byte(delimiter(flags.value(b'd').unwrap_or_default())?),
            (None, Grouping::Replace(_)) => Separator::Lines,
            (None, _) => Separator::Blanks,
        };
        let end = flags.last_of(b"Ee").and_then(|letter| flags.value(letter));
        Ok(Plan {
            words,
            end: end.filter(|end| !end.is_empty() && !matches!(separator, Separator::Byte(_))),
            longest: number(b's', 1, DEFAULT_LENGTH)?.min(GREATEST_LENGTH),
            parallel: Some(number(b'P', 0, 1)?)
                .filter(|&count| count > 0)
                .unwrap_or(MOST_PARALLEL),
            run_if_empty: !flags.has(b'r') && !matches!(grouping, Grouping::Replace(_)),
            exit_if_long: matches!(grouping, Grouping::Lines(_))
                || (flags.has(b'x') && flags.has(b'n')),
            verbose: flags.has(b't'),
            grouping,
            separator,
        })
    }
}

fn delimiter(text: &[u8]) -> Result<u8, String> {
    let mut decoded = Vec::new();
    unescape(text, Escapes::Format, &mut decoded);
    match *decoded {
        [byte] => Ok(byte),
        _ => Err(format!(
            "invalid input delimiter specification {}: it must be one character or an escape",
            show(text)
        )),
    }
}

fn length(words: &[Vec<u8>]) -> usize {
    words.iter().map(|word| word.len() + 1).sum()
}

pub(crate) fn xargs(shell: &mut Shell, argv: &[Vec<u8>]) -> ShellResult {
    let parsed = super::words::wrapped(argv)
        .and_then(|(flags, wrapped)| Ok((Plan::new(&flags, wrapped.argv)?, flags.value(b'a'))));
    let (plan, file) = parsed.map_err(|message| shell.program_error(argv, 1, message))?;
    let mut template = shell.command(Vec::new())?;
    let stream = match file.filter(|file| file != b"-") {
        Some(path) => shell.open(path, OpenOptions::READ)?,
        None => {
            template.descriptors.set(0, Stream::null());
            shell
                .descriptors
                .get(0)
                .cloned()
                .unwrap_or_else(Stream::null)
        }
    };
    let items = Items::new(stream, plan.separator, plan.longest);
    let (sender, results) = mpsc::channel();
    let shell = &*shell;
    thread::scope(|scope| {
        let mut runner = Runner {
            shell,
            argv,
            plan: &plan,
            template,
            scope,
            sender,
            results,
            running: 0,
            status: 0,
        };
        let mut result = runner.feed(items);
        while runner.running > 0 {
            result = result.and(runner.collect());
        }
        result.map(|()| runner.status)
    })
}

struct Runner<'scope, 'env> {
    shell: &'env Shell,
    argv: &'env [Vec<u8>],
    plan: &'env Plan<'env>,
    template: Command,
    scope: &'scope Scope<'scope, 'env>,
    sender: Sender<Result<u8, Halt>>,
    results: Receiver<Result<u8, Halt>>,
    running: usize,
    status: u8,
}

impl Runner<'_, '_> {
    fn error(&self, status: u8, message: impl std::fmt::Display) -> Flow {
        match self.shell.cx.check() {
            Ok(()) => self.shell.program_error(self.argv, status, message),
            Err(halt) => halt.into(),
        }
    }

    fn feed(&mut self, mut items: Items) -> ShellResult<()> {
        let plan = self.plan;
        let (mut batch, mut count, mut used, mut seen) =
            (Vec::new(), 0, length(&plan.words), false);
        let outcome = loop {
            let item = match items.next(&self.shell.cx) {
                Ok(Some(item)) if Some(item.text.as_slice()) != plan.end => item,
                other => break other.map(drop),
            };
            seen = true;
            let (most, step) = match plan.grouping {
                Grouping::Items(most) => (most, 1),
                Grouping::Lines(most) => (most, usize::from(item.ends_line)),
                Grouping::Replace(text) => {
                    self.run_replaced(text, &item.text)?;
                    continue;
                }
            };
            if used + item.text.len() >= plan.longest && !batch.is_empty() && !plan.exit_if_long {
                self.run_batch(&mut batch)?;
                (count, used) = (0, length(&plan.words));
            }
            (count, used) = (count + step, used + item.text.len() + 1);
            if used > plan.longest {
                return Err(self.error(1, "argument line too long"));
            }
            batch.push(item.text);
            if count >= most {
                self.run_batch(&mut batch)?;
                (count, used) = (0, length(&plan.words));
            }
        };
        if !batch.is_empty() || (!seen && plan.run_if_empty && outcome.is_ok()) {
            self.run_batch(&mut batch)?;
        }
        outcome.map_err(|message| self.error(1, message))
    }

    fn run_batch(&mut self, batch: &mut Vec<Vec<u8>>) -> ShellResult<()> {
        self.run(
            self.plan
                .words
                .iter()
                .cloned()
                .chain(batch.drain(..))
                .collect(),
        )
    }

    fn run_replaced(&mut self, text: &[u8], item: &[u8]) -> ShellResult<()> {
        let words = &self.plan.words;
        let places: usize = words.iter().map(|word| word.find_iter(text).count()).sum();
        if places.saturating_mul(item.len()) > GREATEST_LENGTH {
            return Err(self.error(1, "argument line too long"));
        }
        // As in GNU's, the program's own name is left alone.
        self.run(
            words
                .iter()
                .enumerate()
                .map(|(index, word)| {
                    if index == 0 {
                        word.clone()
                    } else {
                        word.replace(text, item)
                    }
                })
                .collect(),
        )
    }

    fn run(&mut self, argv: Vec<Vec<u8>>) -> ShellResult<()> {
        let (shell, depth) = (self.shell, self.shell.child_depth()?);
        if self.plan.verbose {
            let words: Vec<_> = argv.iter().map(|word| quote::traced(word)).collect();
            shell.print_error(&[&*words.join(&b' '), b"\n"].concat());
        }
        let command = Command {
            argv,
            ..self.template.clone()
        };
        if self.plan.parallel == 1 {
            return self.judge(start(&shell.cx, &shell.session, depth, command));
        }
        if self.running == self.plan.parallel {
            self.collect()?;
        }
        let size = length(&command.argv)
            + command
                .env
                .iter()
                .map(|(name, value)| name.len() + value.len())
                .sum::<usize>();
        let held = (
            shell.cx.reserve_process()?,
            shell.cx.reserve_memory(size as u64)?,
        );
        let (cx, session, sender) = (&shell.cx, &shell.session, self.sender.clone());
        let spawned = thread::Builder::new()
            .stack_size(crate::STACK_SIZE)
            .spawn_scoped(self.scope, move || {
                let _stack = StackBase::mark();
                let result = start(cx, session, depth, command);
                drop(held);
                sender.send(result).ok();
            });
        spawned.map_err(|error| self.error(1, format_args!("cannot start a command: {error}")))?;
        self.running += 1;
        Ok(())
    }

    /// Waits for one command; each ends soon after a halt.
    fn collect(&mut self) -> ShellResult<()> {
        self.running -= 1;
        self.judge(self.results.recv().unwrap_or(Err(Halt::Cancelled)))
    }

    fn judge(&mut self, result: Result<u8, Halt>) -> ShellResult<()> {
        let name = name_of(&self.plan.words);
        match result? {
            0 => {}
            255 => {
                return Err(self.error(
                    124,
                    format_args!("{name}: exited with status 255; aborting"),
                ));
            }
            status @ (126 | 127) if self.shell.is_missing_program(&self.plan.words) => {
                return Err(Flow::Fail(status));
            }
            status if status == 128 + SIGPIPE => {
                return Err(self.error(125, format_args!("{name}: terminated by signal {SIGPIPE}")));
            }
            _ => self.status = 123,
        }
        Ok(())
    }
}

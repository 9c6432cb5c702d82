//! From the text of a script to its commands.

use pinfold_posix::regex::{Options, Regex, Syntax};
use toolbox_common::{Failure, Result, lossy};

use crate::address::{Address, Selector};
use crate::cursor::{Cursor, Origin, Part};
use crate::script::{Action, Command, Condition, Pattern, Script};
use crate::substitute::Substitution;
use crate::{Settings, escape};

/// The newest GNU sed whose scripts this one runs, for the `v` command.
const COMPATIBLE_VERSION: [u64; 3] = [4, 9, 0];

pub struct Parser<'a> {
    settings: &'a Settings,
    script: Script,
    is_first_part: bool,
    /// Each open `{`, and what to say if it stays open.
    blocks: Vec<(usize, Failure)>,
    labels: Vec<(Vec<u8>, usize)>,
    jumps: Vec<(usize, Vec<u8>)>,
    /// The text of the last command so far, if it goes on in the next part of the script.
    open_text: Option<Vec<u8>>,
}

impl<'a> Parser<'a> {
    pub fn new(settings: &'a Settings) -> Parser<'a> {
        Parser {
            settings,
            script: Script::default(),
            is_first_part: true,
            blocks: Vec::new(),
            labels: Vec::new(),
            jumps: Vec::new(),
            open_text: None,
        }
    }

    /// Adds one `-e` or `-f`.
    pub fn add(&mut self, text: &[u8], origin: Origin) -> Result<()> {
        if std::mem::take(&mut self.is_first_part) {
            self.script.is_quiet = text == b"#n" || text.starts_with(b"#n\n");
        }
        let cursor = &mut Cursor::new(text, origin);
        if let Some(begun) = self.open_text.take() {
            let whole = self.text_lines(cursor, begun);
            if let Some(
                Action::Append(text)
                | Action::Insert(text)
                | Action::Change(text)
                | Action::Execute(text),
            ) = self
                .script
                .commands
                .last_mut()
                .map(|command| &mut command.action)
            {
                *text = whole;
            }
        }
        loop {
            cursor.take_while(|byte| matches!(byte, b';' | b' ' | b'\t'..=b'\r'));
            if cursor.peek().is_none() {
                return Ok(());
            }
            let mut selector = self.selector(cursor)?;
            if let Some(action) = self.action(cursor, &mut selector)? {
                self.script.commands.push(Command { selector, action });
            }
        }
    }

    pub fn finish(mut self) -> Result<Script> {
        if let Some((_, unmatched)) = self.blocks.pop() {
            return Err(unmatched);
        }
        for (index, label) in std::mem::take(&mut self.jumps) {
            let target = match self.labels.iter().rfind(|(name, _)| *name == label) {
                Some(&(_, target)) => target,
                None if label.is_empty() => self.script.commands.len(),
                None => {
                    return Err(Failure::new(format!(
                        "can't find label for jump to `{}'",
                        lossy(&label)
                    )));
                }
            };
            self.aim(index, target);
        }
        Ok(self.script)
    }

    fn aim(&mut self, index: usize, target: usize) {
        if let Some(Action::Block(to) | Action::Jump(_, to)) = self
            .script
            .commands
            .get_mut(index)
            .map(|command| &mut command.action)
        {
            *to = target;
        }
    }

    fn selector(&mut self, cursor: &mut Cursor) -> Result<Selector> {
        let mut selector = Selector::default();
        selector.first = self.address(cursor)?;
        if matches!(
            selector.first,
            Some(Address::Following(1..) | Address::Multiple(1..))
        ) {
            return Err(cursor.fault("invalid usage of +N or ~N as first address"));
        }
        cursor.skip_blanks();
        if selector.first.is_some() && cursor.eat(b',') {
            cursor.skip_blanks();
            selector.last = self.address(cursor)?;
            if selector.last.is_none() {
                cursor.take();
                return Err(cursor.fault("unexpected `,'"));
            }
        }
        let next = cursor.skip_blanks();
        let may_start_at_zero = match selector.last {
            None => next == Some(b'r'),
            Some(last) => matches!(last, Address::Matching(_)),
        };
        if selector.first == Some(Address::Line(0)) && !may_start_at_zero {
            cursor.take();
            return Err(cursor.fault("invalid usage of line address 0"));
        }
        selector.is_negated = cursor.eat(b'!');
        cursor.skip_blanks();
        Ok(selector)
    }

    fn address(&mut self, cursor: &mut Cursor) -> Result<Option<Address>> {
        const UNTERMINATED: &str = "unterminated address regex";
        Ok(Some(if matches!(cursor.peek(), Some(b'/' | b'\\')) {
            cursor.eat(b'\\');
            let delimiter = cursor.delimiter(UNTERMINATED)?;
            let pattern = cursor
                .delimited(delimiter, Part::Regex)
                .ok_or_else(|| cursor.fault(UNTERMINATED))?;
            let mut options = Options::default();
            loop {
                match cursor.skip_blanks() {
                    Some(b'I') => options.ignore_case = true,
                    Some(b'M') => options.multi_line = Some(self.settings.line_end),
                    _ => break,
                }
                cursor.take();
            }
            Address::Matching(self.pattern(cursor, &pattern, options)?)
        } else if cursor.eat(b'$') {
            Address::Last
        } else if cursor.eat(b'+') {
            Address::Following(cursor.number().unwrap_or(0))
        } else if cursor.eat(b'~') {
            Address::Multiple(cursor.number().unwrap_or(0))
        } else if let Some(first) = cursor.number() {
            cursor.skip_blanks();
            match cursor.eat(b'~').then(|| cursor.number()).flatten() {
                Some(step @ 1..) => Address::Every { first, step },
                _ => Address::Line(first),
            }
        } else {
            return Ok(None);
        }))
    }

    fn pattern(
        &mut self,
        cursor: &Cursor,
        pattern: &[u8],
        mut options: Options,
    ) -> Result<Pattern> {
        if pattern.is_empty() {
            return match options.ignore_case || options.multi_line.is_some() {
                true => Err(cursor.fault("cannot specify modifiers on empty regexp")),
                false => Ok(None),
            };
        }
        options.bytes = self.settings.is_byte_locale;
        let syntax = if self.settings.is_extended {
            Syntax::SedExtended
        } else {
            Syntax::SedBasic
        };
        match Regex::new(&escape::expand_operators(pattern), syntax, options) {
            Ok(regex) => Ok(self.script.regexes.add(regex)),
            Err(error) if error == pinfold_posix::regex::BARE_CLASS => {
                Err(Failure::new(error.to_string()))
            }
            Err(error) => Err(cursor.fault(&error.to_string())),
        }
    }

    /// Gives `None` for what does nothing when the script runs.
    fn action(&mut self, cursor: &mut Cursor, selector: &mut Selector) -> Result<Option<Action>> {
        let here = self.script.commands.len();
        let has_address = selector.first.is_some();
        let letter = cursor
            .take()
            .ok_or_else(|| cursor.fault("missing command"))?;
        if b"erRwW".contains(&letter) {
            self.check_sandbox(cursor)?;
        }
        let action = match letter {
            b'!' => return Err(cursor.fault("multiple `!'s")),
            b'#' if has_address => return Err(cursor.fault("comments don't accept any addresses")),
            b':' if has_address => return Err(cursor.fault(": doesn't want any addresses")),
            b'#' | b':' | b'v' | b'}' => {
                return self.mark(cursor, letter, has_address).map(|()| None);
            }
            b'{' => {
                self.blocks.push((here, cursor.late_fault("unmatched `{'")));
                Action::Block(here)
            }
            b'a' => Action::Append(self.text(cursor)?),
            b'i' => Action::Insert(self.text(cursor)?),
            b'c' => Action::Change(self.text(cursor)?),
            b'e' if matches!(cursor.skip_blanks(), None | Some(b'\n')) => {
                Action::Execute(Vec::new())
            }
            b'e' => Action::Execute(self.text(cursor)?),
            b'b' | b't' | b'T' => {
                self.jumps.push((here, cursor.label().to_vec()));
                let condition = match letter {
                    b'b' => Condition::Always,
                    b't' => Condition::Replaced,
                    _ => Condition::NotReplaced,
                };
                Action::Jump(condition, here)
            }
            b'q' | b'Q' if selector.last.is_some() => {
                return Err(cursor.fault("command only uses one address"));
            }
            b'q' | b'Q' | b'l' => {
                let number = cursor.number();
                cursor.end_of_command()?;
                match letter {
                    b'l' => Action::List(number),
                    _ => Action::Quit {
                        prints: letter == b'q',
                        status: number.unwrap_or(0) as u8,
                    },
                }
            }
            b'r' if selector.first == Some(Address::Line(0)) && selector.last.is_none() => {
                selector.first = Some(Address::Line(1));
                Action::InsertFile(cursor.file_name()?.to_vec())
            }
            b'r' => Action::AppendFile(cursor.file_name()?.to_vec()),
            b'R' => Action::AppendLine(index_of(&mut self.script.read, cursor.file_name()?)),
            b'w' | b'W' => Action::Write {
                file: index_of(&mut self.script.written, cursor.file_name()?),
                first_line: letter == b'W',
            },
            b's' => Action::Substitute(Box::new(self.substitution(cursor)?)),
            b'y' => self.translation(cursor)?,
            _ if b"=dDFgGhHnNpPxz".contains(&letter) => {
                cursor.end_of_command()?;
                Action::Plain(letter)
            }
            _ => return Err(cursor.fault(&format!("unknown command: `{}'", lossy(&[letter])))),
        };
        Ok(Some(action))
    }

    /// A comment, a label, a demand for a version, or the end of a block.
    fn mark(&mut self, cursor: &mut Cursor, letter: u8, has_address: bool) -> Result<()> {
        let here = self.script.commands.len();
        match letter {
            b'#' => _ = cursor.take_while(|byte| byte != b'\n'),
            b':' => match cursor.label() {
                b"" => return Err(cursor.fault("\":\" lacks a label")),
                label => self.labels.push((label.to_vec(), here)),
            },
            b'v' => {
                let wanted = cursor.label().split(|&byte| byte == b'.');
                if wanted
                    .filter_map(toolbox_common::parse_count)
                    .gt(COMPATIBLE_VERSION)
                {
                    return Err(cursor.fault("expected newer version of sed"));
                }
            }
            _ => {
                let (start, _) = self
                    .blocks
                    .pop()
                    .ok_or_else(|| cursor.fault("unexpected `}'"))?;
                if has_address {
                    return Err(cursor.fault("`}' doesn't want any addresses"));
                }
                self.aim(start, here);
                cursor.end_of_command()?;
            }
        }
        Ok(())
    }

    fn check_sandbox(&self, cursor: &Cursor) -> Result<()> {
        match self.settings.is_sandboxed {
            true => Err(cursor.fault("e/r/w commands disabled in sandbox mode")),
            false => Ok(()),
        }
    }

    /// The text of an `a`, `i`, `c` or `e`.
    fn text(&mut self, cursor: &mut Cursor) -> Result<Vec<u8>> {
        if cursor.skip_blanks().is_none() {
            return Err(cursor.fault("expected \\ after `a', `c' or `i'"));
        }
        let mut begun = Vec::new();
        if cursor.eat(b'\\') {
            match cursor.take() {
                None => {
                    self.open_text = Some(begun);
                    return Ok(Vec::new());
                }
                Some(b'\n') => {}
                Some(first) => begun.push(first),
            }
        }
        Ok(self.text_lines(cursor, begun))
    }

    /// Adds lines to `text` for as long as they end in a backslash.
    fn text_lines(&mut self, cursor: &mut Cursor, mut text: Vec<u8>) -> Vec<u8> {
        while let Some(byte) = cursor.take().filter(|&byte| byte != b'\n') {
            if byte != b'\\' {
                text.push(byte);
            } else if let Some(escaped) = cursor.take() {
                text.extend([byte, escaped]);
            } else {
                text.push(b'\n');
                self.open_text = Some(text.clone());
                return text;
            }
        }
        text.push(b'\n');
        escape::expand(&text, false)
    }

    fn substitution(&mut self, cursor: &mut Cursor) -> Result<Substitution> {
        let [pattern, replacement] = halves(
            cursor,
            [Part::Regex, Part::Replacement],
            "unterminated `s' command",
        )?;
        let mut substitution = Substitution::new(&replacement);
        let mut options = Options::default();
        while !matches!(cursor.skip_blanks(), Some(b'}' | b'#')) {
            if let Some(number) = cursor.number() {
                if substitution.occurrence.replace(number).is_some() {
                    return Err(cursor.fault("multiple number options to `s' command"));
                } else if number == 0 {
                    return Err(cursor.fault("number option to `s' command may not be zero"));
                }
                continue;
            }
            match cursor.take() {
                None | Some(b'\n' | b';') => break,
                Some(b'\r') if cursor.eat(b'\n') => break,
                Some(b'i' | b'I') => options.ignore_case = true,
                Some(b'm' | b'M') => options.multi_line = Some(self.settings.line_end),
                Some(b'g') if substitution.is_global => {
                    return Err(cursor.fault("multiple `g' options to `s' command"));
                }
                Some(b'g') => substitution.is_global = true,
                Some(b'p') if substitution.prints => {
                    return Err(cursor.fault("multiple `p' options to `s' command"));
                }
                Some(b'p') => substitution.prints = true,
                Some(b'e') => {
                    substitution.executes = true;
                    substitution.prints_command |= std::mem::take(&mut substitution.prints);
                }
                Some(b'w') => {
                    self.check_sandbox(cursor)?;
                    substitution.file =
                        Some(index_of(&mut self.script.written, cursor.file_name()?));
                    break;
                }
                Some(_) => return Err(cursor.fault("unknown option to `s'")),
            }
        }
        if substitution.executes {
            self.check_sandbox(cursor)?;
        }
        substitution.pattern = self.pattern(cursor, &pattern, options)?;
        let highest = substitution.highest_group();
        if self
            .script
            .regexes
            .groups(substitution.pattern)
            .is_some_and(|groups| highest > groups)
        {
            return Err(cursor.fault(&format!(
                "invalid reference \\{highest} on `s' command's RHS"
            )));
        }
        Ok(substitution)
    }

    fn translation(&self, cursor: &mut Cursor) -> Result<Action> {
        let [from, to] =
            halves(cursor, [Part::Characters; 2], "unterminated `y' command")?.map(|half| {
                let half = escape::expand(&half, true);
                Vec::from_iter(
                    escape::characters(&half, self.settings.is_byte_locale).map(<[u8]>::to_vec),
                )
            });
        if from.len() != to.len() {
            return Err(cursor.fault("strings for `y' command are different lengths"));
        }
        cursor.end_of_command()?;
        Ok(Action::Translate(from.into_iter().zip(to).collect()))
    }
}

/// The two delimited parts of an `s` or a `y`.
fn halves(
    cursor: &mut Cursor,
    [left, right]: [Part; 2],
    unterminated: &str,
) -> Result<[Vec<u8>; 2]> {
    let delimiter = cursor.delimiter(unterminated)?;
    cursor
        .delimited(delimiter, left)
        .and_then(|first| Some([first, cursor.delimited(delimiter, right)?]))
        .ok_or_else(|| cursor.fault(unterminated))
}

fn index_of(names: &mut Vec<Vec<u8>>, name: &[u8]) -> usize {
    names
        .iter()
        .position(|known| known == name)
        .unwrap_or_else(|| {
            names.push(name.to_vec());
            names.len() - 1
        })
}

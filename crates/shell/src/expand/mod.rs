//! From words to arguments, strings and patterns.

mod braces;
mod buffer;
mod glob;
mod operators;
mod parameter;
mod prompt;
pub(crate) mod split;
mod substitution;
mod tilde;

use pinfold_syntax::{Parser, Part, Word};

use self::buffer::{Buffer, Origin};
use self::tilde::Tilde;
use crate::flow::{Flow, ShellResult};
use crate::options::Flag;
use crate::pattern::{Pattern, Syntax};
use crate::state::Shell;
use crate::text::decimal;
use crate::variables::Key;
use crate::{pattern, quote};

/// Where a run of parts stands.
#[derive(Clone, Copy)]
struct Setting {
    /// What unquoted text counts as: in `${name:-text}` it is split like the rest.
    literal: Origin,
    quoted: bool,
    tilde: Tilde,
}

impl Setting {
    const WORD: Setting = Setting {
        literal: Origin::Literal,
        quoted: false,
        tilde: Tilde::Start,
    };
    const QUOTED: Setting = Setting {
        literal: Origin::Quoted,
        quoted: true,
        tilde: Tilde::Nowhere,
    };

    /// What an expansion's result counts as.
    fn result(self) -> Origin {
        if self.quoted {
            Origin::Quoted
        } else {
            Origin::Expanded
        }
    }
}

impl Shell {
    /// Every expansion that a command's word undergoes.
    pub(crate) fn expand_word(
        &mut self,
        word: &Word,
        fields: &mut Vec<Vec<u8>>,
    ) -> ShellResult<()> {
        if !word.braces.is_empty() && self.has(Flag::Braceexpand) {
            return self.expand_braces(word, fields);
        }
        self.expand_fields(&word.parts, Tilde::of_argument(&word.parts), fields)
    }

    pub(crate) fn expand_words(&mut self, words: &[Word]) -> ShellResult<Vec<Vec<u8>>> {
        let mut fields = Vec::new();
        words
            .iter()
            .try_for_each(|word| self.expand_word(word, &mut fields))?;
        Ok(fields)
    }

    fn expand_fields(
        &mut self,
        parts: &[Part],
        tilde: Tilde,
        fields: &mut Vec<Vec<u8>>,
    ) -> ShellResult<()> {
        let text = match parts {
            [Part::Quoted(text)] => text,
            [Part::Literal(text)] if !text.iter().any(|byte| b"*?](~".contains(byte)) => text,
            _ => {
                let mut buffer = Buffer::new(true);
                self.expand_parts(
                    parts,
                    Setting {
                        tilde,
                        ..Setting::WORD
                    },
                    &mut buffer,
                )?;
                return self.split_and_glob(buffer, fields);
            }
        };
        self.charge(text.len())?;
        fields.push(text.clone());
        Ok(())
    }

    fn expand_whole(&mut self, parts: &[Part], setting: Setting) -> ShellResult<Buffer> {
        let mut buffer = Buffer::new(false);
        self.expand_parts(parts, setting, &mut buffer)?;
        Ok(buffer)
    }

    /// One string, neither split nor globbed.
    pub(crate) fn expand_string(&mut self, parts: &[Part]) -> ShellResult<Vec<u8>> {
        Ok(self.expand_whole(parts, Setting::WORD)?.into_text())
    }

    pub(crate) fn expand_without_tilde(&mut self, parts: &[Part]) -> ShellResult<Vec<u8>> {
        Ok(self
            .expand_whole(
                parts,
                Setting {
                    tilde: Tilde::Nowhere,
                    ..Setting::WORD
                },
            )?
            .into_text())
    }

    /// The right side of an assignment.
    pub(crate) fn expand_assigned(&mut self, parts: &[Part]) -> ShellResult<Vec<u8>> {
        Ok(self
            .expand_whole(
                parts,
                Setting {
                    tilde: Tilde::Assigned,
                    ..Setting::WORD
                },
            )?
            .into_text())
    }

    /// As if in double quotes: a here-document or a prompt.
    pub(crate) fn expand_quoted(&mut self, parts: &[Part]) -> ShellResult<Vec<u8>> {
        Ok(self.expand_whole(parts, Setting::QUOTED)?.into_text())
    }

    pub(crate) fn expand_key(&mut self, name: &str, parts: &[Part]) -> ShellResult<Key> {
        let mut subscript = self.expand_without_tilde(parts)?;
        // To arithmetic, single quotes are stray characters.
        if matches!(parts, [Part::Quoted(_)])
            && !self
                .variable(name)
                .is_some_and(|found| found.is_associative())
        {
            subscript = quote::single(&subscript);
        }
        self.key(name, subscript)
    }

    /// A pattern's text, in which what was quoted has backslashes.
    pub(crate) fn expand_pattern_text(&mut self, parts: &[Part]) -> ShellResult<Vec<u8>> {
        Ok(self
            .expand_whole(parts, Setting::WORD)?
            .escaped(pattern::SPECIAL))
    }

    /// A pattern for `case` or, with `extended`, for `[[ ]]`.
    pub(crate) fn case_pattern(&mut self, text: &[u8], extended: bool) -> ShellResult<Pattern> {
        let extended = extended || self.has(Flag::Extglob);
        self.compile(
            text,
            Syntax {
                extended,
                ignore_case: self.has(Flag::Nocasematch),
                backwards: false,
            },
        )
    }

    pub(crate) fn expand_regex(&mut self, parts: &[Part]) -> ShellResult<Vec<u8>> {
        Ok(self.expand_whole(parts, Setting::WORD)?.regex())
    }

    /// Parses text that only exists at run time, and counts its tree.
    pub(crate) fn parse_text<T>(
        &mut self,
        text: &[u8],
        read: impl FnOnce(&mut Parser) -> Result<T, pinfold_syntax::Error>,
    ) -> ShellResult<T> {
        self.check_stack()?;
        self.charge(text.len())?;
        let mut parser = Parser::new(text);
        parser.set_line(self.line);
        self.configure(&mut parser);
        parser.set_extglob(true);
        let parsed = read(&mut parser);
        self.charge(parser.weight())?;
        parsed.map_err(|error| {
            if error.is_limit() {
                self.parse_limit(&error)
            } else {
                self.abort(error.message)
            }
        })
    }

    /// Expands text as one word: a subscript that arrives in a string.
    pub(crate) fn expand_text(&mut self, text: &[u8]) -> ShellResult<Vec<u8>> {
        if !text.iter().any(|byte| b"$`\\'\"".contains(byte)) {
            self.charge(text.len())?;
            return Ok(text.to_vec());
        }
        let parts = self.parse_text(text, Parser::whole_subscript)?;
        self.expand_without_tilde(&parts)
    }

    /// Expands and evaluates an arithmetic expression.
    pub(crate) fn arithmetic(&mut self, parts: &[Part]) -> ShellResult<i64> {
        if let [Part::Quoted(text)] = parts {
            return self.evaluate(text);
        }
        let text = self.arithmetic_text(parts)?;
        self.evaluate(&text)
    }

    /// What is expanded inside a subscript gets quoted, so that it is not expanded again.
    pub(crate) fn arithmetic_text(&mut self, parts: &[Part]) -> ShellResult<Vec<u8>> {
        let (mut text, mut open) = (Vec::new(), 0_usize);
        for part in parts {
            let expanded = self.expand_quoted(std::slice::from_ref(part))?;
            if let Part::Quoted(written) | Part::Literal(written) = part {
                let count = |bracket| memchr::memchr_iter(bracket, written).count();
                open = (open + count(b'[')).saturating_sub(count(b']'));
                text.extend(expanded);
            } else if open > 0 && !text.ends_with(b"'") {
                quote::escape_into(&expanded, b"[]$`\\'\"@", &mut text);
            } else {
                text.extend(expanded);
            }
        }
        Ok(text)
    }

    fn push(&mut self, buffer: &mut Buffer, origin: Origin, text: &[u8]) -> ShellResult<()> {
        self.charge(text.len())?;
        buffer.push(origin, text);
        Ok(())
    }

    fn expand_parts(
        &mut self,
        parts: &[Part],
        setting: Setting,
        buffer: &mut Buffer,
    ) -> ShellResult<()> {
        for (index, part) in parts.iter().enumerate() {
            match part {
                Part::Literal(text) if setting.tilde != Tilde::Nowhere && text.contains(&b'~') => {
                    self.push_with_tildes(
                        text,
                        index == 0,
                        index + 1 == parts.len(),
                        setting,
                        buffer,
                    )?;
                }
                Part::Literal(text) => self.push(buffer, setting.literal, text)?,
                Part::Quoted(text) => {
                    self.push(buffer, Origin::Quoted, text)?;
                    buffer.keep_field();
                }
                Part::DoubleQuoted(inner) => {
                    let outer = std::mem::take(&mut buffer.saw_empty_list);
                    self.expand_parts(inner, Setting::QUOTED, buffer)?;
                    if !buffer.saw_empty_list {
                        buffer.keep_field();
                    }
                    buffer.saw_empty_list |= outer;
                }
                Part::Parameter(parameter) => self.expand_parameter(parameter, setting, buffer)?,
                _ => self.expand_substitution(part, setting, buffer)?,
            }
        }
        Ok(())
    }

    fn expand_substitution(
        &mut self,
        part: &Part,
        setting: Setting,
        buffer: &mut Buffer,
    ) -> ShellResult<()> {
        self.check_stack()?;
        let (origin, text) = match part {
            Part::Command(list) => (setting.result(), self.substitute_command(list)?),
            Part::Arithmetic(expression) => {
                (setting.result(), decimal(self.arithmetic(expression)?))
            }
            Part::ProcessInput(list) => (Origin::Quoted, self.substitute_process(list, false)?),
            Part::ProcessOutput(list) => (Origin::Quoted, self.substitute_process(list, true)?),
            Part::BadCommand(message) => {
                self.complain(format_args!("command substitution: {message}"));
                (self.status, self.substitution_status) = (2, Some(2));
                return Ok(());
            }
            Part::Bad(message) => return Err(self.bad_expansion(message)),
            Part::Literal(_) | Part::Quoted(_) | Part::DoubleQuoted(_) | Part::Parameter(_) => {
                return Ok(());
            }
        };
        self.push(buffer, origin, &text)
    }

    /// An error that `set -e` makes fatal even where the status is tested.
    fn bad_expansion(&self, message: impl std::fmt::Display) -> Flow {
        self.complain(message);
        if self.has(Flag::Errexit) || self.has(Flag::Posix) {
            Flow::Exit(1)
        } else {
            Flow::Abort
        }
    }

    pub(crate) fn unbound(&self, name: &str) -> Flow {
        self.complain(format_args!("{name}: unbound variable"));
        Flow::Unbound
    }
}

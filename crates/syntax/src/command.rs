//! Lists, pipelines, simple commands and function definitions.

use std::sync::Arc;

use crate::error::Result;
use crate::parser::ends_word;
use crate::{
    AndOr, Argument, Command, CommandKind, Connector, Function, List, Parser, Pipeline, Simple,
    Timing, Word,
};

/// Builtins whose operands are read as assignments.
const DECLARERS: [&[u8]; 8] = [
    b"declare",
    b"typeset",
    b"local",
    b"export",
    b"readonly",
    b"alias",
    b"eval",
    b"let",
];

impl Parser {
    pub(crate) fn complete_command(&mut self) -> Result<Option<List>> {
        self.skip_lines()?;
        self.expand_aliases()?;
        self.skip_lines()?;
        if self.peek().is_none() {
            return Ok(None);
        }
        let mut list = List::default();
        loop {
            let separated = self.list_item(&mut list)?;
            self.skip_blanks();
            if self.eat_byte(b'\n') || self.peek().is_none() {
                self.read_documents()?;
                return Ok(Some(list));
            }
            if !separated {
                return Err(self.unexpected());
            }
        }
    }

    /// Commands up to a token that closes a construct; perhaps none.
    pub(crate) fn optional_list(&mut self) -> Result<List> {
        self.nested(|parser| {
            let mut list = List::default();
            loop {
                parser.skip_lines()?;
                parser.expand_aliases()?;
                parser.skip_lines()?;
                if parser.at_list_end() {
                    return Ok(list);
                }
                if !parser.list_item(&mut list)? && parser.peek() != Some(b'\n') {
                    return Ok(list);
                }
            }
        })
    }

    pub(crate) fn list(&mut self) -> Result<List> {
        let list = self.optional_list()?;
        if list.items.is_empty() {
            Err(self.unexpected())
        } else {
            Ok(list)
        }
    }

    fn at_list_end(&mut self) -> bool {
        matches!(self.peek(), None | Some(b')'))
            || self.at(";;")
            || self.at(";&")
            || matches!(
                self.keyword(),
                Some("then" | "else" | "elif" | "fi" | "do" | "done" | "esac" | "}")
            )
    }

    /// Adds one item, and says whether `;` or `&` followed it.
    fn list_item(&mut self, list: &mut List) -> Result<bool> {
        let start = self.position;
        let first = self.pipeline()?;
        let mut rest = Vec::new();
        loop {
            let connector = if self.eat("&&") {
                Connector::And
            } else if self.eat("||") {
                Connector::Or
            } else {
                break;
            };
            self.skip_lines()?;
            rest.push((connector, self.pipeline()?));
        }
        let text = self.text_from(start);
        let background = self.eat_byte(b'&');
        list.items.push(Arc::new(AndOr {
            first,
            rest,
            background,
            text,
        }));
        Ok(background || (!self.at(";;") && !self.at(";&") && self.eat_byte(b';')))
    }

    fn pipeline(&mut self) -> Result<Pipeline> {
        let mut pipeline = Pipeline {
            negated: false,
            timing: None,
            commands: Vec::new(),
        };
        let mut prefixed = false;
        loop {
            self.skip_blanks();
            self.expand_aliases()?;
            match self.keyword() {
                Some("!") if self.eat("!") => pipeline.negated ^= true,
                Some("time") if self.eat("time") => {
                    self.skip_blanks();
                    let posix = self.eat_word("-p");
                    self.skip_blanks();
                    self.eat_word("--");
                    pipeline.timing = Some(if posix {
                        Timing::Posix
                    } else {
                        Timing::Default
                    });
                }
                _ => break,
            }
            prefixed = true;
        }
        if prefixed && matches!(self.peek(), None | Some(b'\n' | b';')) {
            return Ok(pipeline);
        }
        loop {
            let start = self.position;
            let mut command = self.command()?;
            command.text = self.text_from(start);
            let piped = !self.at("||") && self.eat_byte(b'|');
            if piped && self.eat_byte(b'&') {
                command.redirects.push(self.stderr_to_stdout()?);
            }
            pipeline.commands.push(command);
            if !piped {
                return Ok(pipeline);
            }
            self.skip_lines()?;
        }
    }

    pub(crate) fn command(&mut self) -> Result<Command> {
        self.count_node()?;
        self.skip_blanks();
        self.expand_aliases()?;
        if let Some(command) = self.compound()? {
            return Ok(command);
        }
        let line = self.line();
        let kind = match self.keyword() {
            Some("function") => self.keyword_function()?,
            Some("coproc") => self.nested(Parser::coprocess)?,
            Some("time") | None => return self.simple(line),
            Some(_) => return Err(self.unexpected()),
        };
        Ok(Command {
            kind,
            redirects: Vec::new(),
            line,
            text: self.text_from(self.position),
        })
    }

    fn keyword_function(&mut self) -> Result<CommandKind> {
        self.eat("function");
        self.skip_blanks();
        let name = self.required_word()?;
        self.skip_blanks();
        let start = self.position;
        if self.eat_byte(b'(') {
            self.skip_blanks();
            if !self.eat_byte(b')') {
                self.position = start;
            }
        }
        self.function_body(name)
    }

    fn function_body(&mut self, name: Word) -> Result<CommandKind> {
        let (weight, start) = (self.weight, self.position);
        self.skip_lines()?;
        self.expand_aliases()?;
        let Some(body) = self.compound()? else {
            return Err(self.unexpected());
        };
        let weight = self.weight - weight + (self.position - start);
        Ok(CommandKind::Function(Arc::new(Function {
            name,
            body,
            weight,
        })))
    }

    fn coprocess(&mut self) -> Result<CommandKind> {
        self.eat("coproc");
        self.skip_blanks();
        let start = self.position;
        if self.keyword().is_none() {
            let name = self.name();
            self.skip_blanks();
            if !name.is_empty()
                && let Some(body) = self.compound()?
            {
                return Ok(CommandKind::Coprocess(name, Arc::new(body)));
            }
        }
        self.position = start;
        Ok(CommandKind::Coprocess(
            "COPROC".into(),
            Arc::new(self.command()?),
        ))
    }

    fn simple(&mut self, line: u32) -> Result<Command> {
        let mut simple = Simple::default();
        let mut redirects = Vec::new();
        let mut declarer = None;
        loop {
            self.skip_blanks();
            if let Some(redirect) = self.redirect()? {
                redirects.push(redirect);
                continue;
            }
            let leading = simple.arguments.is_empty();
            let chained = self
                .alias_chain
                .take_if(|end| *end <= self.position)
                .is_some();
            if (leading || chained) && self.expand_aliases()? {
                continue;
            }
            if !self.at_word() {
                break;
            }
            let argument = match declarer {
                _ if leading => self.leading_word()?,
                Some(splits) => self.declaration_operand(splits)?,
                None => Argument::Word(self.word()?),
            };
            match argument {
                Argument::Assignment(assignment) if leading => simple.assignments.push(*assignment),
                Argument::Word(word) if leading => {
                    self.skip_blanks();
                    if simple.assignments.is_empty() && redirects.is_empty() && self.eat_byte(b'(')
                    {
                        self.skip_blanks();
                        if !self.eat_byte(b')') {
                            return Err(self.unexpected());
                        }
                        return Ok(Command {
                            kind: self.function_body(word)?,
                            redirects,
                            line,
                            text: self.text_from(self.position),
                        });
                    }
                    let name = word.plain().filter(|name| DECLARERS.contains(name));
                    declarer = name.map(|name| name == b"eval" || name == b"let");
                    simple.arguments.push(Argument::Word(word));
                }
                argument => simple.arguments.push(argument),
            }
        }
        if simple.assignments.is_empty() && simple.arguments.is_empty() && redirects.is_empty() {
            return Err(self.unexpected());
        }
        Ok(Command {
            kind: CommandKind::Simple(simple),
            redirects,
            line,
            text: self.text_from(self.position),
        })
    }

    /// Splices the replacements of the aliases that stand next into the source.
    fn expand_aliases(&mut self) -> Result<bool> {
        let Some(aliases) = self.aliases.clone() else {
            return Ok(false);
        };
        let mut expanded = false;
        loop {
            self.skip_blanks();
            let start = self.position;
            self.expanding.retain(|(_, end)| *end > start);
            let name: Vec<u8> = self
                .rest()
                .iter()
                .copied()
                .take_while(|&byte| !ends_word(byte))
                .collect();
            let active = self.expanding.iter().any(|(other, _)| *other == name);
            let Some(value) = aliases.get(&name).filter(|_| !active) else {
                return Ok(expanded);
            };
            self.weight = self.weight.saturating_add(self.source.len() + value.len());
            self.count_node()?;
            let before = self.source.get(..start).unwrap_or_default();
            let after = self.source.get(start + name.len()..).unwrap_or_default();
            self.source = [before, value, after].concat().into();
            let ends = self.expanding.iter_mut().map(|(_, end)| end);
            for end in ends.chain(&mut self.alias_chain) {
                *end = (*end + value.len()).saturating_sub(name.len());
            }
            if matches!(value.last(), Some(b' ' | b'\t')) {
                self.alias_chain = Some(start + value.len());
            }
            self.expanding.push((name, start + value.len()));
            self.not_arithmetic.retain(|&position| position < start);
            expanded = true;
        }
    }
}

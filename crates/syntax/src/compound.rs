//! Compound commands.

use crate::error::Result;
use crate::quoting::Mode;
use crate::{Arm, ArmEnd, Command, CommandKind, ErrorKind, Iteration, List, Parser, Word};

impl Parser {
    /// The compound command that stands next, if one does, with its redirections.
    pub(crate) fn compound(&mut self) -> Result<Option<Command>> {
        let line = self.line();
        let kind = match self.keyword() {
            Some(keyword @ ("{" | "if" | "while" | "until" | "for" | "select" | "case" | "[[")) => {
                self.eat(keyword);
                self.after_keyword(keyword)?
            }
            _ if self.peek() == Some(b'(') => self.parenthesised()?,
            _ => return Ok(None),
        };
        let mut redirects = Vec::new();
        loop {
            self.skip_blanks();
            match self.redirect()? {
                Some(redirect) => redirects.push(redirect),
                None => {
                    return Ok(Some(Command {
                        kind,
                        redirects,
                        line,
                        text: self.text_from(self.position),
                    }));
                }
            }
        }
    }

    fn after_keyword(&mut self, keyword: &str) -> Result<CommandKind> {
        match keyword {
            "{" => self.list_until("}").map(CommandKind::Group),
            "if" => self.if_clause(),
            "while" => Ok(CommandKind::While(
                self.list_until("do")?,
                self.list_until("done")?,
            )),
            "until" => Ok(CommandKind::Until(
                self.list_until("do")?,
                self.list_until("done")?,
            )),
            "for" => self.for_clause(),
            "select" => self.iteration().map(CommandKind::Select),
            "case" => self.case_clause(),
            _ => self.conditional(),
        }
    }

    fn list_until(&mut self, closer: &str) -> Result<List> {
        let list = self.list()?;
        self.expect_word(closer)?;
        Ok(list)
    }

    fn parenthesised(&mut self) -> Result<CommandKind> {
        if let Some(expression) = self.double_parentheses()? {
            return Ok(CommandKind::Arithmetic(Box::new(expression)));
        }
        self.eat_byte(b'(');
        let list = self.list()?;
        if self.eat_byte(b')') {
            Ok(CommandKind::Subshell(list))
        } else {
            Err(self.unexpected())
        }
    }

    /// Reads `((...))`, or nothing if the parentheses turn out to be separate ones.
    pub(crate) fn double_parentheses(&mut self) -> Result<Option<Word>> {
        let start = self.position;
        if self.not_arithmetic.contains(&start) || !self.eat("((") {
            return Ok(None);
        }
        let pending = self.pending.clone();
        let expression = self.word_in(Mode::Arithmetic(b")"))?;
        if self.eat("))") {
            return Ok(Some(expression));
        }
        self.not_arithmetic.insert(start);
        self.pending = pending;
        self.position = start;
        Ok(None)
    }

    fn if_clause(&mut self) -> Result<CommandKind> {
        let mut branches = Vec::new();
        loop {
            branches.push((self.list_until("then")?, self.list()?));
            if !self.eat_word("elif") {
                break;
            }
        }
        let otherwise = if self.eat_word("else") {
            Some(self.list()?)
        } else {
            None
        };
        self.expect_word("fi")?;
        Ok(CommandKind::If(branches, otherwise))
    }

    fn for_clause(&mut self) -> Result<CommandKind> {
        self.skip_blanks();
        if !self.eat("((") {
            return self.iteration().map(CommandKind::For);
        }
        let header = [
            self.for_expression(";")?,
            self.for_expression(";")?,
            self.for_expression("))")?,
        ];
        self.skip_blanks();
        self.eat_byte(b';');
        Ok(CommandKind::ArithmeticFor(
            Box::new(header),
            self.loop_body()?,
        ))
    }

    fn for_expression(&mut self, closer: &str) -> Result<Word> {
        let expression = self.word_in(Mode::Arithmetic(b");"))?;
        if !self.eat(closer) {
            let message = "syntax error: `for ((...))' takes three arithmetic expressions";
            return Err(self.error(ErrorKind::Unexpected, message));
        }
        Ok(expression)
    }

    fn iteration(&mut self) -> Result<Box<Iteration>> {
        self.skip_blanks();
        let name = self.required_word()?.text;
        self.skip_lines()?;
        let mut words = None;
        if self.eat_word("in") {
            let words = words.insert(Vec::new());
            self.skip_blanks();
            while self.at_word() {
                words.push(self.word()?);
                self.skip_blanks();
            }
        }
        self.eat_byte(b';');
        Ok(Box::new(Iteration {
            name,
            words,
            body: self.loop_body()?,
        }))
    }

    fn loop_body(&mut self) -> Result<List> {
        self.skip_lines()?;
        if self.eat_word("{") {
            return self.list_until("}");
        }
        self.expect_word("do")?;
        self.list_until("done")
    }

    fn case_clause(&mut self) -> Result<CommandKind> {
        self.skip_blanks();
        let subject = Box::new(self.required_word()?);
        self.skip_lines()?;
        self.expect_word("in")?;
        let mut arms = Vec::new();
        loop {
            self.skip_lines()?;
            if self.eat_word("esac") {
                return Ok(CommandKind::Case(subject, arms));
            }
            let patterns = self.case_patterns()?;
            let body = self.optional_list()?;
            let end = if self.eat(";;&") {
                ArmEnd::Resume
            } else if self.eat(";&") {
                ArmEnd::FallThrough
            } else if self.eat(";;") || self.keyword() == Some("esac") {
                ArmEnd::Break
            } else {
                return Err(self.unexpected());
            };
            arms.push(Arm {
                patterns,
                body,
                end,
            });
        }
    }

    fn case_patterns(&mut self) -> Result<Vec<Word>> {
        self.eat_byte(b'(');
        let mut patterns = Vec::new();
        loop {
            self.skip_blanks();
            patterns.push(self.required_word()?);
            self.skip_blanks();
            if self.eat_byte(b')') {
                return Ok(patterns);
            }
            if !self.eat_byte(b'|') {
                return Err(self.unexpected());
            }
        }
    }
}

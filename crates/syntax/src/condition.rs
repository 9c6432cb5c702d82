//! The inside of `[[ ]]`.

use crate::error::Result;
use crate::quoting::Mode;
use crate::{CommandKind, Condition, Error, ErrorKind, Parser, Word};

const UNARY: &[u8] = b"abcdefghknoprstuvwxzGLNORS";
const BINARY: [&str; 13] = [
    "==", "=~", "=", "!=", "-eq", "-ne", "-lt", "-le", "-gt", "-ge", "-nt", "-ot", "-ef",
];

impl Parser {
    pub(crate) fn conditional(&mut self) -> Result<CommandKind> {
        let condition = self.any()?;
        if !self.eat_word("]]") {
            return Err(self.bad_condition("expected `]]'"));
        }
        Ok(CommandKind::Conditional(Box::new(condition)))
    }

    fn any(&mut self) -> Result<Condition> {
        self.joined("||", Condition::Any, |parser| {
            parser.joined("&&", Condition::All, |parser| parser.nested(Parser::term))
        })
    }

    fn joined(
        &mut self,
        operator: &str,
        join: fn(Vec<Condition>) -> Condition,
        read: fn(&mut Parser) -> Result<Condition>,
    ) -> Result<Condition> {
        let mut terms = Vec::new();
        loop {
            let term = read(self)?;
            self.skip_lines()?;
            let more = self.eat(operator);
            if !more && terms.is_empty() {
                return Ok(term);
            }
            terms.push(term);
            if !more {
                return Ok(join(terms));
            }
        }
    }

    fn term(&mut self) -> Result<Condition> {
        self.skip_lines()?;
        if self.eat_byte(b'(') {
            let inner = self.any()?;
            if !self.eat_byte(b')') {
                return Err(self.bad_condition("expected `)'"));
            }
            return Ok(Condition::Group(Box::new(inner)));
        }
        if self.keyword() == Some("!") && self.eat("!") {
            return Ok(Condition::Not(Box::new(self.nested(Parser::term)?)));
        }
        let left = self.operand()?;
        if let Some(&[b'-', letter]) = left.plain()
            && UNARY.contains(&letter)
        {
            return Ok(Condition::Unary(letter, self.operand()?));
        }
        self.skip_blanks();
        if self.keyword() == Some("]]") || self.at("&&") || self.at("||") || self.at(")") {
            return Ok(Condition::Unary(b'n', left));
        }
        let operator = ["<", ">"].into_iter().find(|operator| self.eat(operator));
        let Some(operator) =
            operator.or_else(|| BINARY.into_iter().find(|each| self.eat_word(each)))
        else {
            return Err(self.bad_condition("conditional binary operator expected"));
        };
        Ok(Condition::Binary(
            left,
            operator,
            self.right_operand(operator)?,
        ))
    }

    fn right_operand(&mut self, operator: &str) -> Result<Word> {
        self.skip_blanks();
        if operator == "=~" && self.keyword() != Some("]]") {
            let pattern = self.word_in(Mode::Regex)?;
            if !pattern.text.is_empty() {
                return Ok(pattern);
            }
        }
        let extglob = self.extglob;
        self.extglob |= matches!(operator, "==" | "=" | "!=");
        let operand = self.operand();
        self.extglob = extglob;
        operand
    }

    fn operand(&mut self) -> Result<Word> {
        self.skip_blanks();
        if !self.at_word() || self.keyword() == Some("]]") {
            return Err(self.bad_condition("expected an operand"));
        }
        self.word()
    }

    fn bad_condition(&mut self, what: &str) -> Error {
        if self.peek().is_none() {
            return self.error(
                ErrorKind::Incomplete,
                "unexpected EOF while looking for `]]'",
            );
        }
        let token = self.token();
        let message = format!("syntax error in conditional expression near `{token}': {what}");
        self.error(ErrorKind::Conditional, message)
    }
}

//! Expressions, by precedence climbing.

use toolbox_common::{Failure, Result};

use super::lexer::Token;
use super::parser::Parser;
use super::tree::{Expression, Operator, Place};
use crate::code::{Arithmetic, Builtin, Comparison, Source};

/// How tightly an operator binds, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Conditional,
    Or,
    And,
    In,
    Match,
    Compare,
    Pipe,
    Concatenate,
    Sum,
    Product,
    Power,
}

fn arithmetic(symbol: &str) -> Option<Arithmetic> {
    Some(match symbol {
        "+" => Arithmetic::Add,
        "-" => Arithmetic::Subtract,
        "*" => Arithmetic::Multiply,
        "/" => Arithmetic::Divide,
        "%" => Arithmetic::Remainder,
        "^" | "**" => Arithmetic::Power,
        _ => return None,
    })
}

/// A binary operator, its level, and the level of its right operand.
fn binary(symbol: &str) -> Option<(Operator, Level, Level)> {
    let compare = |comparison| (Operator::Compare(comparison), Level::Compare, Level::Pipe);
    Some(match symbol {
        "||" => (Operator::Or, Level::Or, Level::And),
        "&&" => (Operator::And, Level::And, Level::In),
        "~" | "!~" => (
            Operator::Match {
                is_negated: symbol == "!~",
            },
            Level::Match,
            Level::Compare,
        ),
        "<" => compare(Comparison::Less),
        "<=" => compare(Comparison::AtMost),
        "==" => compare(Comparison::Equal),
        "!=" => compare(Comparison::Unequal),
        ">=" => compare(Comparison::AtLeast),
        ">" => compare(Comparison::Greater),
        "+" | "-" => (
            Operator::Arithmetic(arithmetic(symbol)?),
            Level::Sum,
            Level::Product,
        ),
        "*" | "/" | "%" => (
            Operator::Arithmetic(arithmetic(symbol)?),
            Level::Product,
            Level::Power,
        ),
        _ => (
            Operator::Arithmetic(arithmetic(symbol)?),
            Level::Power,
            Level::Power,
        ),
    })
}

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Result<Expression> {
        self.climb(Level::Conditional)
    }

    pub(super) fn list(&mut self) -> Result<Vec<Expression>> {
        let mut list = vec![self.expression()?];
        while self.eat(",") {
            list.push(self.expression()?);
        }
        Ok(list)
    }

    /// A list and the bracket that closes it.
    fn list_until(&mut self, close: &str) -> Result<Vec<Expression>> {
        let was_in_print = std::mem::replace(&mut self.is_in_print, false);
        let list = self.list()?;
        self.is_in_print = was_in_print;
        self.expect(close)?;
        Ok(list)
    }

    fn arguments(&mut self) -> Result<Vec<Expression>> {
        self.expect("(")?;
        if self.eat(")") {
            Ok(Vec::new())
        } else {
            self.list_until(")")
        }
    }

    /// An expression whose operators bind at least as tightly as `least`.
    fn climb(&mut self, least: Level) -> Result<Expression> {
        self.nested(|parser| {
            let mut left = parser.operand()?;
            while parser.next_level().is_some_and(|level| level >= least) {
                parser.deepen(1)?;
                left = parser.infix(left)?;
            }
            Ok(left)
        })
    }

    fn next_level(&self) -> Option<Level> {
        match self.peek() {
            Token::End => None,
            Token::Symbol("?") => Some(Level::Conditional),
            Token::Symbol("in") => Some(Level::In),
            Token::Symbol(">" | "|") if self.is_in_print => None,
            Token::Symbol("|" | "|&") => Some(Level::Pipe),
            Token::Symbol("$" | "(" | "!" | "++" | "--" | "@" | "getline") => {
                Some(Level::Concatenate)
            }
            Token::Symbol(symbol) => binary(symbol).map(|(_, level, _)| level),
            _ => Some(Level::Concatenate),
        }
    }

    fn infix(&mut self, left: Expression) -> Result<Expression> {
        if let Some((operator, _, right)) = binary(self.symbol()) {
            self.at += 1;
            return Ok(Expression::Binary(
                operator,
                Box::new([left, self.climb(right)?]),
            ));
        }
        Ok(if self.eat("?") {
            let chosen = self.expression()?;
            self.expect(":")?;
            Expression::Conditional(Box::new([left, chosen, self.expression()?]))
        } else if self.eat("in") {
            let subscripts = match left {
                Expression::Group(list) => list,
                single => vec![single],
            };
            Expression::In(subscripts, self.named_place()?)
        } else if self.eat("|") {
            self.expect("getline")?;
            Expression::Getline {
                source: Source::Command,
                name: Some(Box::new(left)),
                into: self.optional_place()?,
            }
        } else if self.eat("|&") {
            return Err(Failure::unsupported("the two-way pipe `|&`"));
        } else {
            let mut parts = vec![left];
            while self.next_level() == Some(Level::Concatenate) {
                parts.push(self.climb(Level::Sum)?);
            }
            Expression::Concatenate(parts)
        })
    }

    /// An operand, with the assignment or increment that follows it.
    fn operand(&mut self) -> Result<Expression> {
        let place = match self.primary(|parser| parser.climb(Level::Power))? {
            Expression::Place(place) => place,
            other => return Ok(other),
        };
        let symbol = self.symbol();
        let operator = symbol.strip_suffix('=').and_then(arithmetic);
        Ok(if self.eat("++") {
            Expression::PostAdd(place, 1)
        } else if self.eat("--") {
            Expression::PostAdd(place, -1)
        } else if symbol == "=" || operator.is_some() {
            self.at += 1;
            Expression::Assign(place, operator, Box::new(self.expression()?))
        } else {
            Expression::Place(place)
        })
    }

    /// What follows `$`, which binds more tightly than any operator.
    fn field_index(&mut self) -> Result<Expression> {
        self.nested(|parser| parser.primary(Self::field_index))
    }

    /// `signed` reads what follows a sign or `!`.
    fn primary(&mut self, signed: fn(&mut Self) -> Result<Expression>) -> Result<Expression> {
        if let Some(place) = self.optional_place()? {
            return Ok(Expression::Place(place));
        }
        let token = self.peek().clone();
        self.at += 1;
        Ok(match token {
            Token::Number(number) => Expression::Number(number),
            Token::Text(text) => Expression::Text(text),
            Token::Regex(source) => Expression::Regex(source),
            Token::Call(name) => Expression::Call(name, self.arguments()?),
            Token::Builtin(builtin) => self.builtin(builtin)?,
            Token::Symbol("(") => Expression::Group(self.list_until(")")?),
            Token::Symbol("!") => Expression::Not(Box::new(signed(self)?)),
            Token::Symbol("-") => Expression::Signed(-1.0, Box::new(signed(self)?)),
            Token::Symbol("+") => Expression::Signed(1.0, Box::new(signed(self)?)),
            Token::Symbol(symbol @ ("++" | "--")) => {
                let place = self
                    .optional_place()?
                    .ok_or_else(|| self.error("syntax error: expected a variable"))?;
                Expression::Assign(
                    place,
                    arithmetic(&symbol[1..]),
                    Box::new(Expression::Number(1.0)),
                )
            }
            Token::Symbol("getline") => self.getline()?,
            Token::Symbol("@") => {
                let Token::Regex(source) = self.peek().clone() else {
                    return Err(Failure::unsupported(
                        "`@` (an include, a namespace or an indirect call)",
                    ));
                };
                self.at += 1;
                Expression::TypedRegex(source)
            }
            _ => {
                self.at -= 1;
                return Err(self.error("syntax error"));
            }
        })
    }

    fn getline(&mut self) -> Result<Expression> {
        let into = self.optional_place()?;
        let name = self
            .eat("<")
            .then(|| self.climb(Level::Sum).map(Box::new))
            .transpose()?;
        let source = if name.is_some() {
            Source::File
        } else {
            Source::Main
        };
        Ok(Expression::Getline { source, name, into })
    }

    fn builtin(&mut self, builtin: Builtin) -> Result<Expression> {
        let is_bare = builtin == Builtin::Length && self.symbol() != "(";
        let arguments = if is_bare {
            Vec::new()
        } else {
            self.arguments()?
        };
        let (name, least, most) = builtin.signature();
        let count = arguments.len();
        if !(least..=most).contains(&count) {
            self.at -= 1;
            return Err(self.error(&format!(
                "{count} is invalid as number of arguments for {name}"
            )));
        }
        Ok(Expression::Builtin(builtin, arguments))
    }

    fn optional_place(&mut self) -> Result<Option<Place>> {
        if self.eat("$") {
            return Ok(Some(Place::Field(Box::new(self.field_index()?))));
        }
        matches!(self.peek(), Token::Name(_))
            .then(|| self.named_place())
            .transpose()
    }

    /// A variable, with any subscripts.
    pub(super) fn named_place(&mut self) -> Result<Place> {
        let depth = self.depth;
        let mut place = Place::Variable(self.variable()?);
        while self.eat("[") {
            self.deepen(1)?;
            place = Place::Element(Box::new(place), self.list_until("]")?);
        }
        self.depth = depth;
        Ok(place)
    }
}

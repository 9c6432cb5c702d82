//! Rules, functions and statements.

use toolbox_common::{Failure, Result};

use super::lexer::{self, Token};
use super::tree::{Expression, Function, Place, Statement, Tree};
use crate::code::{Redirect, Variable};
use crate::variables;

/// Bounds the stack that parsing, compiling and dropping the tree take.
const MAX_DEPTH: usize = 4000;
/// What one more level of brackets or statements counts. One more operator in a row counts 1.
const NESTING: usize = 8;

pub struct Parser<'a> {
    source: &'a [u8],
    tokens: Vec<(Token, usize)>,
    pub(super) at: usize,
    pub(super) depth: usize,
    /// Here `>` and `|` redirect a `print`.
    pub(super) is_in_print: bool,
    parameters: Vec<String>,
    tree: Tree,
}

pub fn parse(source: &[u8]) -> Result<Tree> {
    let mut parser = Parser {
        source,
        tokens: lexer::tokens(source)?,
        at: 0,
        depth: 0,
        is_in_print: false,
        parameters: Vec::new(),
        tree: Tree {
            globals: variables::NAMES
                .iter()
                .map(|&name| name.to_owned())
                .collect(),
            ..Tree::default()
        },
    };
    loop {
        parser.skip_terminators();
        if *parser.peek() == Token::End {
            return Ok(parser.tree);
        }
        parser.item()?;
    }
}

impl Parser<'_> {
    pub(super) fn peek(&self) -> &Token {
        self.peek_at(0)
    }

    pub(super) fn peek_at(&self, ahead: usize) -> &Token {
        self.tokens
            .get(self.at + ahead)
            .map_or(&Token::End, |(token, _)| token)
    }

    /// The keyword or operator that comes next, or nothing.
    pub(super) fn symbol(&self) -> &'static str {
        match self.peek() {
            Token::Symbol(symbol) => symbol,
            _ => "",
        }
    }

    pub(super) fn eat(&mut self, symbol: &str) -> bool {
        let is_there = self.symbol() == symbol;
        self.at += usize::from(is_there);
        is_there
    }

    pub(super) fn expect(&mut self, symbol: &str) -> Result<()> {
        if self.eat(symbol) {
            return Ok(());
        }
        Err(self.error(&format!("syntax error: expected `{symbol}`")))
    }

    pub(super) fn error(&self, message: &str) -> Failure {
        let offset = self
            .tokens
            .get(self.at)
            .map_or(self.source.len(), |(_, offset)| *offset);
        lexer::error_at(self.source, offset, message)
    }

    pub(super) fn deepen(&mut self, by: usize) -> Result<()> {
        self.depth += by;
        if self.depth > MAX_DEPTH {
            return Err(self.error("the program is nested too deeply"));
        }
        Ok(())
    }

    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let depth = self.depth;
        self.deepen(NESTING)?;
        let parsed = parse(self);
        self.depth = depth;
        parsed
    }

    fn name(&mut self) -> Result<String> {
        let (Token::Name(name) | Token::Call(name)) = self.peek().clone() else {
            return Err(self.error("syntax error: expected a name"));
        };
        self.at += 1;
        Ok(name)
    }

    pub(super) fn variable(&mut self) -> Result<Variable> {
        let name = self.name()?;
        if let Some(index) = self.parameters.iter().position(|known| *known == name) {
            return Ok(Variable::Local(index as u32));
        }
        if matches!(name.as_str(), "SYMTAB" | "FUNCTAB") {
            return Err(Failure::unsupported(name));
        }
        Ok(
            match self.tree.globals.iter().position(|known| *known == name) {
                Some(slot) => Variable::global(slot),
                None => self.new_global(name),
            },
        )
    }

    fn new_global(&mut self, name: String) -> Variable {
        self.tree.globals.push(name);
        Variable::global(self.tree.globals.len() - 1)
    }

    fn skip_newlines(&mut self) {
        while self.eat("\n") {}
    }

    fn skip_terminators(&mut self) {
        while self.eat("\n") || self.eat(";") {}
    }

    fn is_at_statement_end(&self) -> bool {
        matches!(self.peek(), Token::End | Token::Symbol(";" | "\n" | "}"))
    }

    fn item(&mut self) -> Result<()> {
        let section: fn(&mut Tree) -> &mut Vec<Statement> = match self.symbol() {
            "function" | "func" => return self.function(),
            "BEGIN" => |tree| &mut tree.begin,
            "BEGINFILE" => |tree| &mut tree.begin_file,
            "ENDFILE" => |tree| &mut tree.end_file,
            "END" => |tree| &mut tree.end,
            _ => {
                let rule = self.rule()?;
                self.tree.rules.push(rule);
                return Ok(());
            }
        };
        self.at += 1;
        let action = self.block()?;
        section(&mut self.tree).push(action);
        Ok(())
    }

    fn rule(&mut self) -> Result<Statement> {
        if self.symbol() == "{" {
            return self.block();
        }
        let first = self.expression()?;
        let last = self.eat(",").then(|| self.expression()).transpose()?;
        let action = if self.is_at_statement_end() {
            Statement::Print {
                is_formatted: false,
                values: Vec::new(),
                to: None,
            }
        } else {
            self.block()?
        };
        Ok(match last {
            None => Statement::If(vec![(first, action)], None),
            Some(last) => Statement::Range {
                is_on: self.new_global(String::new()),
                first,
                last,
                action: Box::new(action),
            },
        })
    }

    fn function(&mut self) -> Result<()> {
        self.at += 1;
        let name = self.name()?;
        if self.tree.functions.iter().any(|known| known.name == name) {
            return Err(self.error(&format!("function `{name}` is defined twice")));
        }
        self.expect("(")?;
        while !self.eat(")") {
            if !self.parameters.is_empty() {
                self.expect(",")?;
            }
            let parameter = self.name()?;
            if parameter == name || self.parameters.contains(&parameter) {
                return Err(self.error(&format!("the name `{parameter}` is already in use")));
            }
            self.parameters.push(parameter);
        }
        self.skip_newlines();
        let body = self.block()?;
        let parameters = std::mem::take(&mut self.parameters).len();
        self.tree.functions.push(Function {
            name,
            parameters,
            body,
        });
        Ok(())
    }

    fn block(&mut self) -> Result<Statement> {
        self.expect("{")?;
        let block = self.statements()?;
        self.expect("}")?;
        Ok(block)
    }

    fn statements(&mut self) -> Result<Statement> {
        let mut statements = Vec::new();
        loop {
            self.skip_terminators();
            if matches!(
                self.peek(),
                Token::End | Token::Symbol("}" | "case" | "default")
            ) {
                return Ok(Statement::Block(statements));
            }
            statements.push(self.statement()?);
        }
    }

    fn statement(&mut self) -> Result<Statement> {
        self.skip_newlines();
        self.nested(|parser| match parser.symbol() {
            "{" => parser.block(),
            "if" => parser.if_statement(),
            "while" => parser.while_loop(),
            "do" => parser.do_loop(),
            "for" => parser.for_loop(),
            "switch" => parser.switch(),
            _ if parser.eat(";") => Ok(Statement::Block(Vec::new())),
            _ => {
                let statement = parser.simple_statement()?;
                if !parser.is_at_statement_end() {
                    return Err(parser.error("syntax error"));
                }
                parser.eat(";");
                Ok(statement)
            }
        })
    }

    /// `keyword (expression)`.
    fn condition(&mut self, keyword: &str) -> Result<Expression> {
        self.expect(keyword)?;
        self.expect("(")?;
        let condition = self.expression()?;
        self.expect(")")?;
        Ok(condition)
    }

    fn if_statement(&mut self) -> Result<Statement> {
        let mut branches = Vec::new();
        loop {
            branches.push((self.condition("if")?, self.statement()?));
            self.skip_terminators();
            if !self.eat("else") {
                return Ok(Statement::If(branches, None));
            }
            if self.symbol() != "if" {
                return Ok(Statement::If(branches, Some(Box::new(self.statement()?))));
            }
        }
    }

    fn while_loop(&mut self) -> Result<Statement> {
        Ok(Statement::Loop {
            condition: Some(self.condition("while")?),
            body: Box::new(self.statement()?),
            step: None,
            tests_first: true,
        })
    }

    fn do_loop(&mut self) -> Result<Statement> {
        self.at += 1;
        let body = Box::new(self.statement()?);
        self.skip_terminators();
        Ok(Statement::Loop {
            condition: Some(self.condition("while")?),
            body,
            step: None,
            tests_first: false,
        })
    }

    fn for_loop(&mut self) -> Result<Statement> {
        self.at += 1;
        self.expect("(")?;
        if matches!(
            (self.peek(), self.peek_at(1)),
            (Token::Name(_), Token::Symbol("in"))
        ) {
            let key = self.variable()?;
            self.at += 1;
            let array = self.named_place()?;
            self.expect(")")?;
            return Ok(Statement::ForIn {
                key,
                array,
                body: Box::new(self.statement()?),
            });
        }
        let start = self.loop_part(";", Self::simple_statement)?;
        let condition = self.loop_part(";", Self::expression)?;
        let step = self.loop_part(")", Self::simple_statement)?.map(Box::new);
        let body = Box::new(self.statement()?);
        let repeat = Statement::Loop {
            condition,
            step,
            body,
            tests_first: true,
        };
        Ok(Statement::Block(
            start.into_iter().chain([repeat]).collect(),
        ))
    }

    fn loop_part<T>(&mut self, end: &str, parse: fn(&mut Self) -> Result<T>) -> Result<Option<T>> {
        self.skip_newlines();
        let part = (self.symbol() != end).then(|| parse(self)).transpose()?;
        self.expect(end)?;
        Ok(part)
    }

    fn switch(&mut self) -> Result<Statement> {
        let subject = self.condition("switch")?;
        self.skip_newlines();
        self.expect("{")?;
        self.skip_newlines();
        let mut cases = Vec::new();
        while !self.eat("}") {
            let value = match self.eat("default") {
                true => None,
                false => Some(self.expect("case").and_then(|()| self.expression())?),
            };
            self.expect(":")?;
            cases.push((value, self.statements()?));
        }
        Ok(Statement::Switch(subject, cases))
    }

    fn simple_statement(&mut self) -> Result<Statement> {
        let keyword = self.symbol();
        self.at += 1;
        Ok(match keyword {
            "print" | "printf" => self.print(keyword == "printf")?,
            "delete" => {
                let is_bracketed = self.eat("(");
                let place: Place = self.named_place()?;
                if is_bracketed {
                    self.expect(")")?;
                }
                Statement::Delete(place)
            }
            "break" => Statement::Break,
            "continue" => Statement::Continue,
            "next" => Statement::Next,
            "nextfile" => Statement::NextFile,
            "exit" => Statement::Exit(self.optional_expression()?),
            "return" => Statement::Return(self.optional_expression()?),
            _ => {
                self.at -= 1;
                Statement::Expression(self.expression()?)
            }
        })
    }

    fn optional_expression(&mut self) -> Result<Option<Expression>> {
        (!self.is_at_statement_end())
            .then(|| self.expression())
            .transpose()
    }

    fn print(&mut self, is_formatted: bool) -> Result<Statement> {
        self.is_in_print = true;
        let is_bare = self.is_at_statement_end() || matches!(self.symbol(), ">" | ">>" | "|" | ")");
        let mut values = if is_bare && !is_formatted {
            Vec::new()
        } else {
            self.list()?
        };
        if let [Expression::Group(list)] = values.as_mut_slice() {
            values = std::mem::take(list);
        }
        let redirect = [
            (">", Redirect::Write),
            (">>", Redirect::Append),
            ("|", Redirect::Pipe),
        ]
        .into_iter()
        .find(|(symbol, _)| self.eat(symbol));
        let to = match redirect {
            Some((_, redirect)) => Some((redirect, self.expression()?)),
            None => None,
        };
        self.is_in_print = false;
        Ok(Statement::Print {
            is_formatted,
            values,
            to,
        })
    }
}

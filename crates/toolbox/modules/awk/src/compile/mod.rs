//! A tree to instructions: sections and statements.

mod expression;

use toolbox_common::{Failure, Result};

use crate::code::{Comparison, Flow, Function, Op, Program, Target, Variable};
use crate::syntax::{Expression, Place, Statement, Tree};
use crate::value::Value;

/// The places of jumps whose destination is not known yet.
type Jumps = Vec<usize>;

#[derive(Default)]
struct Compiler {
    program: Program,
    /// For each enclosing loop or switch.
    breaks: Vec<Jumps>,
    /// For each enclosing loop.
    continues: Vec<Jumps>,
    is_in_function: bool,
}

pub fn compile(tree: Tree) -> Result<Program> {
    let mut compiler = Compiler::default();
    for function in &tree.functions {
        if tree.globals.contains(&function.name) {
            return Err(Failure::new(format!(
                "function `{}' called with space between name and `(', or used as a variable",
                function.name
            )));
        }
        compiler.program.functions.push(Function {
            name: function.name.clone(),
            parameters: function.parameters,
            start: 0,
        });
    }
    compiler.program.globals = tree.globals;
    compiler.program.begin = compiler.section(tree.begin)?;
    compiler.program.begin_file = compiler.section(tree.begin_file)?;
    compiler.program.rules = compiler.section(tree.rules)?;
    compiler.program.end_file = compiler.section(tree.end_file)?;
    compiler.program.end = compiler.section(tree.end)?;
    compiler.is_in_function = true;
    for (index, function) in tree.functions.into_iter().enumerate() {
        compiler.program.functions[index].start = compiler.here();
        compiler.statement(function.body)?;
        compiler.statement(Statement::Return(None))?;
    }
    Ok(compiler.program)
}

impl Compiler {
    fn here(&self) -> usize {
        self.program.code.len()
    }

    fn emit(&mut self, op: Op) {
        self.program.code.push(op);
    }

    /// Emits a jump, to be aimed later.
    fn jump(&mut self, op: Op) -> Jumps {
        self.emit(op);
        vec![self.here() - 1]
    }

    fn aim(&mut self, jumps: Jumps, at: usize) {
        for jump in jumps {
            if let Op::Jump(to)
            | Op::JumpIf(_, to)
            | Op::JumpIfCompare(_, _, to)
            | Op::NextKey(to) = &mut self.program.code[jump]
            {
                *to = at as u32;
            }
        }
    }

    fn land(&mut self, jumps: Jumps) {
        self.aim(jumps, self.here());
    }

    fn constant(&mut self, value: Value) {
        self.emit(Op::Constant(self.program.constants.len() as u32));
        self.program.constants.push(value);
    }

    fn section(&mut self, statements: Vec<Statement>) -> Result<Option<usize>> {
        let start = (!statements.is_empty()).then_some(self.here());
        self.statement(Statement::Block(statements))?;
        self.emit(Op::Stop(Flow::Done));
        Ok(start)
    }

    fn statement(&mut self, statement: Statement) -> Result<()> {
        match statement {
            Statement::Block(statements) => {
                for statement in statements {
                    self.statement(statement)?;
                }
            }
            Statement::Expression(expression) => self.effect(expression)?,
            Statement::Print {
                is_formatted,
                values,
                to,
            } => {
                let count = self.values(values)?;
                let to = to
                    .map(|(redirect, name)| self.value(name).map(|()| redirect))
                    .transpose()?;
                self.emit(Op::Print {
                    is_formatted,
                    count,
                    to,
                });
            }
            Statement::If(branches, otherwise) => self.branches(branches, otherwise)?,
            Statement::Loop {
                condition,
                step,
                body,
                tests_first,
            } => self.repeat(condition, step, *body, tests_first)?,
            Statement::ForIn { key, array, body } => self.for_in(key, array, *body)?,
            Statement::Switch(subject, cases) => self.switch(subject, cases)?,
            Statement::Range {
                is_on,
                first,
                last,
                action,
            } => self.range(is_on, first, last, *action)?,
            Statement::Delete(Place::Element(array, subscripts)) => {
                self.element(*array, subscripts)?;
                self.emit(Op::Delete);
            }
            Statement::Delete(array) => {
                self.array(array)?;
                self.emit(Op::Clear);
            }
            Statement::Break => {
                let jump = self.jump(Op::Jump(0));
                self.breaks
                    .last_mut()
                    .ok_or_else(|| Failure::new("`break' is not allowed outside a loop or switch"))?
                    .extend(jump);
            }
            Statement::Continue => {
                let jump = self.jump(Op::Jump(0));
                self.continues
                    .last_mut()
                    .ok_or_else(|| Failure::new("`continue' is not allowed outside a loop"))?
                    .extend(jump);
            }
            Statement::Next => self.emit(Op::Stop(Flow::Next)),
            Statement::NextFile => self.emit(Op::Stop(Flow::NextFile)),
            Statement::Exit(status) => {
                if let Some(status) = status {
                    self.value(status)?;
                    self.emit(Op::SetStatus);
                }
                self.emit(Op::Stop(Flow::Exit));
            }
            Statement::Return(_) if !self.is_in_function => {
                return Err(Failure::new("`return' used outside function context"));
            }
            Statement::Return(value) => {
                match value {
                    Some(value) => self.value(value)?,
                    None => self.constant(Value::Unset),
                }
                self.emit(Op::Return);
            }
        }
        Ok(())
    }

    fn branches(
        &mut self,
        branches: Vec<(Expression, Statement)>,
        otherwise: Option<Box<Statement>>,
    ) -> Result<()> {
        let mut to_end = Jumps::new();
        let mut branches = branches.into_iter();
        while let Some((condition, branch)) = branches.next() {
            let to_next = self.jump_if(false, condition)?;
            self.statement(branch)?;
            if branches.len() > 0 || otherwise.is_some() {
                to_end.extend(self.jump(Op::Jump(0)));
            }
            self.land(to_next);
        }
        if let Some(otherwise) = otherwise {
            self.statement(*otherwise)?;
        }
        self.land(to_end);
        Ok(())
    }

    /// Compiles the body of a loop, and returns its `break`s.
    fn body(&mut self, body: Statement) -> Result<Jumps> {
        self.breaks.push(Jumps::new());
        self.continues.push(Jumps::new());
        self.statement(body)?;
        let continues = self.continues.pop().unwrap_or_default();
        self.land(continues);
        Ok(self.breaks.pop().unwrap_or_default())
    }

    fn repeat(
        &mut self,
        condition: Option<Expression>,
        step: Option<Box<Statement>>,
        body: Statement,
        tests_first: bool,
    ) -> Result<()> {
        let to_test = if tests_first {
            self.jump(Op::Jump(0))
        } else {
            Jumps::new()
        };
        let start = self.here();
        let breaks = self.body(body)?;
        if let Some(step) = step {
            self.statement(*step)?;
        }
        self.land(to_test);
        let again = self.jump_if(true, condition.unwrap_or(Expression::Number(1.0)))?;
        self.aim(again, start);
        self.land(breaks);
        Ok(())
    }

    fn for_in(&mut self, key: Variable, array: Place, body: Statement) -> Result<()> {
        self.array(array)?;
        self.emit(Op::StartKeys);
        let start = self.here();
        let mut to_end = self.jump(Op::NextKey(0));
        self.store(key);
        to_end.extend(self.body(body)?);
        self.emit(Op::Jump(start as u32));
        self.land(to_end);
        self.emit(Op::EndKeys);
        Ok(())
    }

    fn store(&mut self, variable: Variable) {
        self.emit(Op::Store {
            target: Target::Variable(variable),
            keeps: false,
        });
    }

    fn switch(
        &mut self,
        subject: Expression,
        cases: Vec<(Option<Expression>, Statement)>,
    ) -> Result<()> {
        self.value(subject)?;
        let mut bodies = Vec::new();
        for (value, body) in cases {
            let Some(value) = value else {
                bodies.push((None, body));
                continue;
            };
            let is_regex = matches!(value, Expression::Regex(_) | Expression::TypedRegex(_));
            self.emit(Op::Duplicate);
            self.pattern(value)?;
            self.emit(if is_regex {
                Op::Match
            } else {
                Op::Compare(Comparison::Equal)
            });
            let to_next = self.jump(Op::JumpIf(false, 0));
            self.emit(Op::Pop);
            bodies.push((Some(self.jump(Op::Jump(0))), body));
            self.land(to_next);
        }
        self.emit(Op::Pop);
        let mut unmatched = self.jump(Op::Jump(0));
        self.breaks.push(Jumps::new());
        for (entry, body) in bodies {
            self.land(entry.unwrap_or_else(|| std::mem::take(&mut unmatched)));
            self.statement(body)?;
        }
        unmatched.extend(self.breaks.pop().unwrap_or_default());
        self.land(unmatched);
        Ok(())
    }

    fn range(
        &mut self,
        is_on: Variable,
        first: Expression,
        last: Expression,
        action: Statement,
    ) -> Result<()> {
        let to_last = self.jump_if(true, Expression::Place(Place::Variable(is_on)))?;
        let to_end = self.jump_if(false, first)?;
        self.land(to_last);
        self.value(last)?;
        self.emit(Op::Not);
        self.store(is_on);
        self.statement(action)?;
        self.land(to_end);
        Ok(())
    }
}

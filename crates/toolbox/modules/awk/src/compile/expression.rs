//! Expressions to instructions.

use std::rc::Rc;

use toolbox_common::{Failure, Result};

use super::{Compiler, Jumps};
use crate::code::{Arithmetic, Builtin, Op, Pattern, Target, Variable};
use crate::fatal;
use crate::syntax::{Expression, Operator, Place};
use crate::value::Value;

impl Compiler {
    /// Compiles an expression whose value nobody uses.
    pub(super) fn effect(&mut self, expression: Expression) -> Result<()> {
        match expression {
            Expression::PostAdd(place, step) => self.assign(
                place,
                Some(Arithmetic::Add),
                Expression::Number(step.into()),
                false,
            ),
            Expression::Assign(place, operator, value) => match (place, operator, *value) {
                (Place::Variable(variable), None, Expression::Concatenate(mut parts))
                    if is_append(variable, &parts) =>
                {
                    parts.remove(0);
                    let count = self.values(parts)?;
                    self.emit(Op::Append(variable, count));
                    Ok(())
                }
                (place, operator, value) => self.assign(place, operator, value, false),
            },
            other => {
                self.value(other)?;
                self.emit(Op::Pop);
                Ok(())
            }
        }
    }

    pub(super) fn values(&mut self, expressions: Vec<Expression>) -> Result<u32> {
        let count = expressions.len() as u32;
        for expression in expressions {
            self.value(expression)?;
        }
        Ok(count)
    }

    pub(super) fn value(&mut self, expression: Expression) -> Result<()> {
        let op = match expression {
            Expression::Number(number) => Op::Number(number),
            Expression::Text(text) => {
                self.constant(Value::text(&text));
                return Ok(());
            }
            Expression::Regex(source) => {
                self.add_pattern(source);
                Op::MatchRecord(self.program.patterns.len() as u32 - 1)
            }
            Expression::TypedRegex(source) => return self.pattern(Expression::Regex(source)),
            Expression::Place(Place::Field(index)) if let Some(index) = constant_index(&index) => {
                Op::FieldAt(index)
            }
            Expression::Place(place) => match self.target(place)? {
                Target::Variable(variable) => Op::Load(variable),
                Target::Field => Op::Field,
                Target::Element => Op::Element,
            },
            Expression::Group(list) => return self.value(single(list)?),
            Expression::Assign(place, operator, value) => {
                return self.assign(place, operator, *value, true);
            }
            Expression::PostAdd(place, step) => Op::PostAdd(self.target(place)?, step),
            Expression::Conditional(parts) => return self.conditional(*parts),
            Expression::Binary(operator, operands) => return self.binary(operator, operands),
            Expression::Concatenate(parts) => Op::Concatenate(self.values(parts)?),
            Expression::In(subscripts, array) => {
                self.element(array, subscripts).map(|()| Op::In)?
            }
            Expression::Not(operand) => self.value(*operand).map(|()| Op::Not)?,
            Expression::Signed(sign, operand) => {
                self.number(*operand)?;
                self.emit(Op::Number(sign));
                Op::Arithmetic(Arithmetic::Multiply)
            }
            Expression::Call(name, arguments) => self.call(&name, arguments)?,
            Expression::Builtin(builtin, arguments) => self.builtin(builtin, arguments)?,
            Expression::Getline { source, name, into } => {
                if let Some(name) = name {
                    self.value(*name)?;
                }
                Op::Getline(source, into.map(|place| self.target(place)).transpose()?)
            }
        };
        self.emit(op);
        Ok(())
    }

    /// Compiles an operand of arithmetic.
    fn number(&mut self, expression: Expression) -> Result<()> {
        let Expression::Place(Place::Field(index)) = expression else {
            return self.value(expression);
        };
        let op = match constant_index(&index) {
            Some(index) => Op::FieldNumberAt(index),
            None => self.number(*index).map(|()| Op::FieldNumber)?,
        };
        self.emit(op);
        Ok(())
    }

    /// Compiles an operand that is taken as a regular expression.
    pub(super) fn pattern(&mut self, expression: Expression) -> Result<()> {
        match expression {
            Expression::Regex(source) => {
                let pattern = self.add_pattern(source);
                self.constant(Value::Regex(pattern));
                Ok(())
            }
            Expression::Group(list) => self.pattern(single(list)?),
            other => self.value(other),
        }
    }

    fn add_pattern(&mut self, source: Vec<u8>) -> Rc<Pattern> {
        let pattern = Pattern::new(source);
        self.program.patterns.push(pattern.clone());
        pattern
    }

    /// Compiles an argument that may be an array.
    fn argument(&mut self, expression: Expression) -> Result<()> {
        let op = match expression {
            Expression::Place(Place::Variable(
                variable @ (Variable::Global(_) | Variable::Local(_)),
            )) => Op::Pass(variable),
            Expression::Place(Place::Element(array, subscripts)) => {
                self.element(*array, subscripts).map(|()| Op::PassElement)?
            }
            other => return self.value(other),
        };
        self.emit(op);
        Ok(())
    }

    pub(super) fn array(&mut self, place: Place) -> Result<()> {
        let op = match self.target(place)? {
            Target::Variable(variable) => Op::Array(variable),
            Target::Element => Op::Subarray,
            Target::Field => return Err(Failure::new("a field cannot be used as an array")),
        };
        self.emit(op);
        Ok(())
    }

    /// Pushes an array and a subscript.
    pub(super) fn element(&mut self, array: Place, subscripts: Vec<Expression>) -> Result<()> {
        self.array(array)?;
        let count = self.values(subscripts)?;
        if count > 1 {
            self.emit(Op::Subscripts(count));
        }
        Ok(())
    }

    fn target(&mut self, place: Place) -> Result<Target> {
        match place {
            Place::Variable(variable) => Ok(Target::Variable(variable)),
            Place::Field(index) => self.number(*index).map(|()| Target::Field),
            Place::Element(array, subscripts) => {
                self.element(*array, subscripts).map(|()| Target::Element)
            }
        }
    }

    fn assign(
        &mut self,
        place: Place,
        operator: Option<Arithmetic>,
        value: Expression,
        keeps: bool,
    ) -> Result<()> {
        match operator {
            Some(_) => self.number(value)?,
            None => self.value(value)?,
        }
        let target = self.target(place)?;
        self.emit(match operator {
            Some(operator) => Op::Update {
                target,
                operator,
                keeps,
            },
            None => Op::Store { target, keeps },
        });
        Ok(())
    }

    fn conditional(&mut self, [condition, chosen, otherwise]: [Expression; 3]) -> Result<()> {
        let to_otherwise = self.jump_if(false, condition)?;
        self.value(chosen)?;
        let to_end = self.jump(Op::Jump(0));
        self.land(to_otherwise);
        self.value(otherwise)?;
        self.land(to_end);
        Ok(())
    }

    fn binary(&mut self, operator: Operator, operands: Box<[Expression; 2]>) -> Result<()> {
        if matches!(operator, Operator::And | Operator::Or) {
            return self.conditional([
                Expression::Binary(operator, operands),
                Expression::Number(1.0),
                Expression::Number(0.0),
            ]);
        }
        let [left, right] = *operands;
        match operator {
            Operator::Arithmetic(operator) => {
                self.number(left)?;
                self.number(right)?;
                self.emit(Op::Arithmetic(operator));
            }
            Operator::Compare(comparison) => {
                self.value(left)?;
                self.value(right)?;
                self.emit(Op::Compare(comparison));
            }
            _ => {
                self.value(left)?;
                self.pattern(right)?;
                self.emit(Op::Match);
                if matches!(operator, Operator::Match { is_negated: true }) {
                    self.emit(Op::Not);
                }
            }
        }
        Ok(())
    }

    /// Compiles a test, and returns the jumps that are taken if its truth is `wanted`.
    pub(super) fn jump_if(&mut self, wanted: bool, condition: Expression) -> Result<Jumps> {
        match condition {
            Expression::Not(operand) => self.jump_if(!wanted, *operand),
            Expression::Group(list) => self.jump_if(wanted, single(list)?),
            Expression::Binary(operator @ (Operator::And | Operator::Or), operands) => {
                let [left, right] = *operands;
                let decisive = matches!(operator, Operator::Or);
                let mut early = self.jump_if(decisive, left)?;
                let late = self.jump_if(wanted, right)?;
                if decisive == wanted {
                    early.extend(late);
                    return Ok(early);
                }
                self.land(early);
                Ok(late)
            }
            Expression::Binary(Operator::Compare(comparison), operands) => {
                self.values(Vec::from(*operands))?;
                Ok(self.jump(Op::JumpIfCompare(comparison, wanted, 0)))
            }
            other => {
                self.value(other)?;
                Ok(self.jump(Op::JumpIf(wanted, 0)))
            }
        }
    }

    fn call(&mut self, name: &str, arguments: Vec<Expression>) -> Result<Op> {
        let function = self
            .program
            .functions
            .iter()
            .position(|known| known.name == name);
        let op = Op::Call {
            function: function
                .ok_or_else(|| fatal(format_args!("function `{name}' not defined")))?
                as u32,
            arguments: arguments.len() as u32,
        };
        for argument in arguments {
            self.argument(argument)?;
        }
        Ok(op)
    }

    fn builtin(&mut self, builtin: Builtin, mut arguments: Vec<Expression>) -> Result<Op> {
        use Builtin::{
            Asort, Asorti, Gensub, Gsub, Isarray, Length, Match, Patsplit, Split, Sub, Typeof,
        };
        if matches!(
            (builtin, arguments.len()),
            (Length, 0) | (Sub | Gsub, 2) | (Gensub, 3)
        ) {
            arguments.push(Expression::Place(Place::record()));
        }
        let count = arguments.len() as u32;
        let mut target = None;
        for (index, argument) in arguments.into_iter().enumerate() {
            match (builtin, index, argument) {
                (Sub | Gsub | Gensub, 0, argument)
                | (Match, 1, argument)
                | (Split | Patsplit, 2, argument) => self.pattern(argument)?,
                (Sub | Gsub, 2, Expression::Place(place)) => target = Some(self.target(place)?),
                (Length | Isarray | Typeof, _, argument) => self.argument(argument)?,
                (Split | Patsplit, 1 | 3, argument)
                | (Match, 2, argument)
                | (Asort | Asorti, 0 | 1, argument) => {
                    let Expression::Place(place) = argument else {
                        return Err(Failure::new(format!(
                            "{}: argument {} is not an array",
                            builtin.signature().0,
                            index + 1
                        )));
                    };
                    self.array(place)?;
                }
                (_, _, argument) => self.value(argument)?,
            }
        }
        Ok(match builtin {
            Sub | Gsub => Op::Substitute {
                target,
                is_global: builtin == Gsub,
            },
            _ => Op::Builtin(builtin, count),
        })
    }
}

fn constant_index(index: &Expression) -> Option<u32> {
    match index {
        Expression::Number(index) => Some(*index as u32),
        _ => None,
    }
}

fn single(mut list: Vec<Expression>) -> Result<Expression> {
    list.pop()
        .filter(|_| list.is_empty())
        .ok_or_else(|| Failure::new("syntax error: a list in parentheses must be followed by `in`"))
}

/// Is this `variable` followed by parts that cannot change it?
fn is_append(variable: Variable, parts: &[Expression]) -> bool {
    matches!(parts, [Expression::Place(Place::Variable(first)), rest @ ..]
        if *first == variable && !matches!(variable, Variable::Watched(_)) && rest.iter().all(assigns_nothing))
}

fn assigns_nothing(expression: &Expression) -> bool {
    match expression {
        Expression::Number(_) | Expression::Text(_) | Expression::Regex(_) => true,
        Expression::Place(Place::Variable(_)) => true,
        Expression::Place(Place::Field(inner))
        | Expression::Not(inner)
        | Expression::Signed(_, inner) => assigns_nothing(inner),
        Expression::Place(Place::Element(array, list)) => {
            matches!(**array, Place::Variable(_)) && list.iter().all(assigns_nothing)
        }
        Expression::Builtin(
            Builtin::Substr
            | Builtin::Sprintf
            | Builtin::Tolower
            | Builtin::Toupper
            | Builtin::Length,
            list,
        )
        | Expression::Group(list)
        | Expression::Concatenate(list) => list.iter().all(assigns_nothing),
        Expression::Binary(_, list) => list.iter().all(assigns_nothing),
        Expression::Conditional(list) => list.iter().all(assigns_nothing),
        _ => false,
    }
}

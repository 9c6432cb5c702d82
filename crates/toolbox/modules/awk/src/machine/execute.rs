//! The instruction loop.

use std::cmp::Ordering;

use toolbox_common::Result;

use super::places::{as_array, scalar};
use super::{Frame, Machine};
use crate::code::{Arithmetic, Comparison, Flow, Op, Target, Variable};
use crate::value::Value;
use crate::{fatal, number, variables as var};

const MAX_CALL_DEPTH: usize = 1_000_000;

#[inline(always)]
pub fn calculate(operator: Arithmetic, left: f64, right: f64) -> Result<f64> {
    Ok(match operator {
        Arithmetic::Add => left + right,
        Arithmetic::Subtract => left - right,
        Arithmetic::Multiply => left * right,
        Arithmetic::Divide | Arithmetic::Remainder if right == 0.0 => {
            return Err(fatal("division by zero attempted"));
        }
        Arithmetic::Divide => left / right,
        Arithmetic::Remainder => remainder(left, right),
        Arithmetic::Power => left.powf(right),
    })
}

fn remainder(left: f64, right: f64) -> f64 {
    match (number::as_integer(left), number::as_integer(right)) {
        // Far quicker than the general case.
        (Some(left @ 0..), Some(right @ 1..)) => (left % right) as f64,
        _ => left % right,
    }
}

impl Machine<'_> {
    /// Runs from `at` until the section stops, or a call from a built-in function returns.
    pub(super) fn execute(&mut self, mut at: usize) -> Result<Flow> {
        let code = self.program.code.as_slice();
        loop {
            let op = &code[at];
            at += 1;
            match *op {
                Op::Number(number) => self.push_number(number),
                Op::Load(Variable::Global(slot)) => self.load(slot as usize)?,
                Op::Load(Variable::Local(index)) => self.load(self.base + index as usize)?,
                Op::FieldNumberAt(index) => {
                    let number = self.record.number(index as usize, &self.conversion);
                    self.push_number(number);
                }
                Op::Update {
                    target: Target::Variable(variable @ (Variable::Global(_) | Variable::Local(_))),
                    operator,
                    keeps: false,
                } => {
                    let (right, slot) = (self.pop_number(), self.slot(variable));
                    match &mut self.stack[slot] {
                        Value::Number(left) => *left = calculate(operator, *left, right)?,
                        _ => _ = self.update(Target::Variable(variable), operator, Some(right))?,
                    }
                }
                Op::Arithmetic(operator) => {
                    let (right, left) = (self.pop_number(), self.pop_number());
                    self.push_number(calculate(operator, left, right)?);
                }
                Op::Jump(to) => at = to as usize,
                Op::JumpIf(wanted, to) => {
                    if self.pop_truth() == wanted {
                        at = to as usize;
                    }
                }
                Op::JumpIfCompare(comparison, wanted, to) => {
                    if self.pop_comparison(comparison) == wanted {
                        at = to as usize;
                    }
                }
                Op::NextKey(to) => match self.loops.last_mut().and_then(Iterator::next) {
                    Some(key) => self.stack.push(key.to_value()),
                    None => at = to as usize,
                },
                Op::Call {
                    function,
                    arguments,
                } => at = self.enter(function as usize, arguments as usize, Some(at))?,
                Op::Return => match self.leave() {
                    Some(resume) => at = resume,
                    None => return Ok(Flow::Done),
                },
                Op::Stop(flow) => return Ok(flow),
                _ => self.step(op)?,
            }
        }
    }

    /// The instructions that do enough work to afford a call, which keeps the loop above small.
    #[inline(never)]
    fn step(&mut self, op: &Op) -> Result<()> {
        let value = match *op {
            Op::Constant(index) => self.program.constants[index as usize].clone(),
            Op::Duplicate => self.stack.last().cloned().unwrap_or_default(),
            Op::Load(variable) => self.get_variable(variable)?,
            Op::Pass(variable) => self.pass(self.slot(variable)),
            Op::Array(variable) => Value::Array(self.array_in(self.slot(variable))?),
            Op::FieldAt(index) => self.record.get(index as usize, &self.conversion),
            Op::FieldNumber => {
                let index = self.pop_field_index()?;
                Value::Number(self.record.number(index, &self.conversion))
            }
            Op::Field => {
                let index = self.pop_field_index()?;
                self.record.get(index, &self.conversion)
            }
            Op::Element => {
                let (array, key) = self.pop_element()?;
                array.with(key, |element| scalar(element).cloned())?
            }
            Op::PassElement => {
                let (array, key) = self.pop_element()?;
                match array.with(key.clone(), |element| element.clone()) {
                    Value::Unset => Value::ElementLink((array, key).into()),
                    value => value,
                }
            }
            Op::Subarray => {
                let (array, key) = self.pop_element()?;
                Value::Array(array.with(key, as_array)?)
            }
            Op::Subscripts(count) => self.join(count as usize, true)?,
            Op::Concatenate(count) => self.join(count as usize, false)?,
            Op::In => {
                let (array, key) = self.pop_element()?;
                Value::truth(array.contains(&key))
            }
            Op::Store { target, keeps } => {
                let place = self.pop_place(target)?;
                let value = self.pop();
                if keeps {
                    self.stack.push(value.clone());
                }
                return self.set(place, value);
            }
            Op::Update {
                target,
                operator,
                keeps,
            } => match self.update(target, operator, None)? {
                (_, after) if keeps => Value::Number(after),
                _ => return Ok(()),
            },
            Op::PostAdd(target, step) => {
                Value::Number(self.update(target, Arithmetic::Add, Some(step.into()))?.0)
            }
            Op::Compare(comparison) => Value::truth(self.pop_comparison(comparison)),
            Op::Not => Value::truth(!self.pop_truth()),
            Op::Match => {
                let (pattern, text) = (self.pop(), self.pop());
                Value::truth(self.regex(&pattern)?.is_match(&self.bytes(&text)))
            }
            Op::MatchRecord(index) => {
                let regex = self.compiled(&self.program.patterns[index as usize])?;
                Value::truth(regex.is_match(self.record.text(&self.conversion)))
            }
            Op::Builtin(builtin, count) => self.builtin(builtin, count as usize)?,
            Op::Substitute { target, is_global } => self.substitute(target, is_global)?,
            Op::Getline(source, target) => Value::Number(self.getline(source, target)?.into()),
            Op::Print {
                is_formatted,
                count,
                to,
            } => return self.print(is_formatted, count as usize, to),
            Op::Append(variable, count) => return self.append(self.slot(variable), count as usize),
            _ => return self.step_without_value(op),
        };
        self.stack.push(value);
        Ok(())
    }

    fn step_without_value(&mut self, op: &Op) -> Result<()> {
        match *op {
            Op::Pop => drop(self.pop()),
            Op::Delete => {
                let (array, key) = self.pop_element()?;
                array.remove(&key);
            }
            Op::Clear => as_array(&mut self.pop())?.clear(),
            Op::StartKeys => {
                let array = as_array(&mut self.pop())?;
                let keys = self.loop_keys(&array)?;
                self.loops.push(keys.into_iter());
            }
            Op::EndKeys => drop(self.loops.pop()),
            Op::SetStatus => self.status = self.pop_number() as i64 as u8,
            _ => return Err(fatal("internal error: a misplaced instruction")),
        }
        Ok(())
    }

    #[inline(always)]
    fn push_number(&mut self, number: f64) {
        // With room known, the value is written in place. Otherwise it is built aside and copied.
        if self.stack.len() < self.stack.capacity() {
            self.stack.push(Value::Number(number));
        } else {
            self.grow_by_number(number);
        }
    }

    #[cold]
    fn grow_by_number(&mut self, number: f64) {
        self.stack.push(Value::Number(number));
    }

    #[inline(always)]
    pub(super) fn pop_number(&mut self) -> f64 {
        if let Some(&Value::Number(number)) = self.stack.last() {
            // A number owns nothing, and this spares the call that would find that out.
            std::mem::forget(self.stack.pop());
            return number;
        }
        self.pop_text_as_number()
    }

    #[inline(never)]
    fn pop_text_as_number(&mut self) -> f64 {
        self.pop().number()
    }

    #[inline(always)]
    fn pop_truth(&mut self) -> bool {
        match self.stack.last() {
            Some(Value::Number(_)) => self.pop_number() != 0.0,
            _ => self.pop().is_true(),
        }
    }

    #[inline(always)]
    fn load(&mut self, slot: usize) -> Result<()> {
        match self.stack[slot] {
            Value::Number(number) => self.push_number(number),
            _ => {
                let value = self.scalar_in(slot)?;
                self.stack.push(value);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn pop_comparison(&mut self, comparison: Comparison) -> bool {
        if let [.., Value::Number(_), Value::Number(_)] = self.stack.as_slice() {
            let (right, left) = (self.pop_number(), self.pop_number());
            return comparison.holds(left, right);
        }
        self.pop_mixed_comparison(comparison)
    }

    #[inline(never)]
    fn pop_mixed_comparison(&mut self, comparison: Comparison) -> bool {
        let (right, left) = (self.pop(), self.pop());
        if let Some(second) = right.numeric_beside(&left)
            && let Some(first) = left.numeric_beside(&right)
        {
            return comparison.holds(first, second);
        }
        comparison.accepts(self.text_order(&left, &right))
    }

    pub(super) fn text_order(&self, left: &Value, right: &Value) -> Ordering {
        let (left, right) = (self.bytes(left), self.bytes(right));
        if self.ignores_case {
            return self
                .encoding
                .change_case(&left, false)
                .cmp(&self.encoding.change_case(&right, false));
        }
        left.cmp(&right)
    }

    /// Pops `count` values and joins them, as subscripts or with nothing between.
    fn join(&mut self, count: usize, are_subscripts: bool) -> Result<Value> {
        let start = self.stack.len() - count;
        self.build_text(|machine, text| {
            for (index, part) in machine.stack[start..].iter().enumerate() {
                if are_subscripts && index > 0 {
                    machine.stack[var::SUBSEP].push_to(text, &machine.conversion);
                }
                part.push_to(text, &machine.conversion);
            }
            machine.stack.truncate(start);
            Ok(())
        })
    }

    /// Starts a call whose arguments are on the stack, and returns where its code is.
    pub(super) fn enter(
        &mut self,
        function: usize,
        arguments: usize,
        resume: Option<usize>,
    ) -> Result<usize> {
        let function = &self.program.functions[function];
        if self.frames.len() >= MAX_CALL_DEPTH {
            return Err(fatal(format_args!(
                "function `{}': calls are nested more than {MAX_CALL_DEPTH} deep",
                function.name
            )));
        }
        self.frames.push(Frame {
            resume,
            base: self.base,
            loops: self.loops.len(),
        });
        self.base = self.stack.len() - arguments;
        self.stack
            .resize(self.base + function.parameters, Value::Unset);
        Ok(function.start)
    }

    fn leave(&mut self) -> Option<usize> {
        let (result, frame) = (self.pop(), self.frames.pop()?);
        self.stack.truncate(self.base);
        self.stack.push(result);
        self.loops.truncate(frame.loops);
        self.base = frame.base;
        frame.resume
    }
}

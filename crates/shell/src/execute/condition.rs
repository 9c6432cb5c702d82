//! `[[ ... ]]`

use std::sync::Arc;

use pinfold_syntax::{Condition, Word};

use crate::builtins::test::compare;
use crate::flow::{ShellResult, recover, status_of};
use crate::options::Flag;
use crate::regex::{Regex, Request};
use crate::state::Shell;
use crate::text::show;
use crate::variables::{Array, Attributes, Value, Variable};

impl Shell {
    pub(super) fn run_conditional(&mut self, condition: &Condition) -> ShellResult {
        self.run_debug_trap()?;
        self.decide(condition)
    }

    fn decide(&mut self, condition: &Condition) -> ShellResult {
        self.check_stack()?;
        match condition {
            Condition::Group(inner) => self.decide(inner),
            Condition::Not(inner) => Ok(status_of(self.decide(inner)? != 0)),
            Condition::All(terms) | Condition::Any(terms) => {
                let mut status = 0;
                for term in terms {
                    status = self.decide(term)?;
                    if (status == 0) == matches!(condition, Condition::Any(_)) {
                        break;
                    }
                }
                Ok(status)
            }
            Condition::Unary(letter, word) => {
                let operand = match letter {
                    b'v' => self.arithmetic_text(&word.parts)?,
                    _ => self.expand_string(&word.parts)?,
                };
                self.trace(|| {
                    format!("[[ -{} {} ]]", char::from(*letter), shown(&operand)).into_bytes()
                })?;
                Ok(status_of(self.test_unary(*letter, &operand)?))
            }
            Condition::Binary(left, operator, right) => self.decide_binary(left, operator, right),
        }
    }

    fn decide_binary(&mut self, left: &Word, operator: &str, right: &Word) -> ShellResult {
        let left = self.expand_string(&left.parts)?;
        let right = match operator {
            "=~" => self.expand_regex(&right.parts)?,
            "=" | "==" | "!=" => self.expand_pattern_text(&right.parts)?,
            _ => self.expand_string(&right.parts)?,
        };
        self.trace(|| format!("[[ {} {operator} {} ]]", shown(&left), shown(&right)).into_bytes())?;
        Ok(status_of(match operator {
            "=~" => return self.match_regex(&left, right),
            "=" | "==" | "!=" => {
                self.case_pattern(&right, true)?.matches(self, &left)? == (operator != "!=")
            }
            "<" => left < right,
            ">" => left > right,
            "-nt" | "-ot" | "-ef" => self.compare_files(&left, operator.as_bytes(), &right)?,
            _ => {
                let order = self
                    .evaluate(&left)
                    .and_then(|left| Ok(left.cmp(&self.evaluate(&right)?)));
                recover(order)?.and_then(|order| compare(operator.as_bytes(), order)) == Some(true)
            }
        }))
    }

    fn match_regex(&mut self, text: &[u8], expression: Vec<u8>) -> ShellResult {
        let request = Request {
            text: expression,
            ignore_case: self.has(Flag::Nocasematch),
            encoding: self.encoding(),
        };
        let regex = match self
            .last_regex
            .take()
            .filter(|last| last.request == request)
        {
            Some(last) => last,
            None => {
                let shown = show(&request.text).into_owned();
                match Regex::new(&self.cx, request)? {
                    Ok(regex) => Arc::new(regex),
                    Err(why) => {
                        return self.fail(
                            2,
                            format_args!("[[: invalid regular expression `{shown}': {why}"),
                        );
                    }
                }
            }
        };
        let groups = regex.captures(self, text)?;
        self.last_regex = Some(regex);
        self.charge(groups.iter().map(|group| group.len()).sum())?;
        let matches = Value::Array(Array::of(groups.iter().map(|group| group.to_vec())));
        self.scopes.put(
            &self.cx,
            0,
            "BASH_REMATCH",
            Variable::new(matches, Attributes::default()),
        )?;
        Ok(status_of(!groups.is_empty()))
    }
}

fn shown(operand: &[u8]) -> std::borrow::Cow<'_, str> {
    show(if operand.is_empty() { b"''" } else { operand })
}

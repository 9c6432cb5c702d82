//! An expression, and its value for one file.

use crate::action::Action;
use crate::test::Test;
use crate::visit::{Progress, Visit};

pub enum Expression {
    All(Vec<Expression>),
    Any(Vec<Expression>),
    /// Joined by commas: all are evaluated, and the last counts.
    Each(Vec<Expression>),
    Not(Box<Expression>),
    Test(Test),
    Action(Action),
}

impl Expression {
    pub fn evaluate(&mut self, visit: &Visit, progress: &mut Progress) -> bool {
        if progress.has_quit {
            return false;
        }
        match self {
            Expression::All(parts) => parts.iter_mut().all(|part| part.evaluate(visit, progress)),
            Expression::Any(parts) => parts.iter_mut().any(|part| part.evaluate(visit, progress)),
            Expression::Each(parts) => parts
                .iter_mut()
                .fold(true, |_, part| part.evaluate(visit, progress)),
            Expression::Not(inner) => !inner.evaluate(visit, progress),
            Expression::Test(test) => test.holds(visit, progress).unwrap_or(false),
            Expression::Action(action) => action.perform(visit, progress),
        }
    }

    /// Starts the commands that are still collecting names.
    pub fn finish(&mut self, progress: &mut Progress) {
        match self {
            Expression::All(parts) | Expression::Any(parts) | Expression::Each(parts) => {
                parts.iter_mut().for_each(|part| part.finish(progress));
            }
            Expression::Not(inner) => inner.finish(progress),
            Expression::Action(Action::Exec(exec)) => exec.finish(progress),
            Expression::Test(_) | Expression::Action(_) => {}
        }
    }
}

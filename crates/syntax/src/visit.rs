//! Finding every command in a tree.

use crate::{
    Argument, Assigned, Assignment, Command, CommandKind, Condition, List, Operator, Part,
    Redirection, Simple, Subscript, Word,
};

type Visitor<'v> = dyn FnMut(&Command) + 'v;

impl List {
    /// Calls `visitor` on every command, those in functions, substitutions and here-documents too.
    /// A command comes before those inside it.
    pub fn visit(&self, visitor: &mut dyn FnMut(&Command)) {
        for item in &self.items {
            let rest = item.rest.iter().map(|(_, pipeline)| pipeline);
            for pipeline in std::iter::once(&item.first).chain(rest) {
                for stage in &pipeline.commands {
                    command(stage, visitor);
                }
            }
        }
    }
}

impl Simple {
    /// The program's name, if that is known without running anything.
    pub fn program(&self) -> Option<Vec<u8>> {
        match self.arguments.first()? {
            Argument::Word(word) => word.constant(),
            Argument::Assignment(_) => None,
        }
    }
}

fn command(command_: &Command, visitor: &mut Visitor) {
    visitor(command_);
    match &command_.kind {
        CommandKind::Simple(simple) => {
            for each in &simple.assignments {
                assignment(each, visitor);
            }
            for argument in &simple.arguments {
                match argument {
                    Argument::Word(word) => parts(&word.parts, visitor),
                    Argument::Assignment(each) => assignment(each, visitor),
                }
            }
        }
        CommandKind::Group(body) | CommandKind::Subshell(body) => body.visit(visitor),
        CommandKind::If(branches, otherwise) => {
            let lists = branches.iter().flat_map(|(test, body)| [test, body]);
            lists.chain(otherwise).for_each(|list| list.visit(visitor));
        }
        CommandKind::While(test, body) | CommandKind::Until(test, body) => {
            test.visit(visitor);
            body.visit(visitor);
        }
        CommandKind::For(iteration) | CommandKind::Select(iteration) => {
            words(iteration.words.iter().flatten(), visitor);
            iteration.body.visit(visitor);
        }
        CommandKind::ArithmeticFor(expressions, body) => {
            words(expressions.iter(), visitor);
            body.visit(visitor);
        }
        CommandKind::Case(subject, arms) => {
            parts(&subject.parts, visitor);
            for arm in arms {
                words(&arm.patterns, visitor);
                arm.body.visit(visitor);
            }
        }
        CommandKind::Arithmetic(word) => parts(&word.parts, visitor),
        CommandKind::Conditional(test) => condition(test, visitor),
        CommandKind::Function(function) => command(&function.body, visitor),
        CommandKind::Coprocess(_, body) => command(body, visitor),
    }
    for redirect in &command_.redirects {
        match &redirect.operator {
            Redirection::HereDocument(document) => words(document.body(), visitor),
            _ => parts(&redirect.target.parts, visitor),
        }
    }
}

fn assignment(assignment: &Assignment, visitor: &mut Visitor) {
    words(&assignment.index, visitor);
    match &assignment.value {
        Assigned::Scalar(word) => parts(&word.parts, visitor),
        Assigned::Array(elements) => {
            for element in elements {
                words(element.key.iter().chain([&element.value]), visitor);
            }
        }
    }
}

fn condition(test: &Condition, visitor: &mut Visitor) {
    match test {
        Condition::Unary(_, word) => parts(&word.parts, visitor),
        Condition::Binary(left, _, right) => words([left, right], visitor),
        Condition::Not(inner) | Condition::Group(inner) => condition(inner, visitor),
        Condition::All(tests) | Condition::Any(tests) => {
            tests.iter().for_each(|inner| condition(inner, visitor));
        }
    }
}

fn words<'w>(words: impl IntoIterator<Item = &'w Word>, visitor: &mut Visitor) {
    for word in words {
        parts(&word.parts, visitor);
    }
}

fn parts(pieces: &[Part], visitor: &mut Visitor) {
    for part in pieces {
        match part {
            Part::Literal(_) | Part::Quoted(_) | Part::Bad(_) | Part::BadCommand(_) => {}
            Part::DoubleQuoted(inner) | Part::Arithmetic(inner) => parts(inner, visitor),
            Part::Command(list) => list.visit(visitor),
            Part::ProcessInput(list) | Part::ProcessOutput(list) => list.visit(visitor),
            Part::Parameter(parameter) => {
                if let Some(Subscript::One(index)) = &parameter.subscript {
                    parts(index, visitor);
                }
                parameter
                    .operator
                    .iter()
                    .for_each(|each| operator(each, visitor));
            }
        }
    }
}

fn operator(operator: &Operator, visitor: &mut Visitor) {
    match operator {
        Operator::Length | Operator::Names(_) | Operator::Transform(_) => {}
        Operator::Test { word, .. } => parts(word, visitor),
        Operator::Strip { pattern, .. } | Operator::Case { pattern, .. } => parts(pattern, visitor),
        Operator::Replace {
            pattern,
            replacement,
            ..
        } => {
            parts(pattern, visitor);
            parts(replacement, visitor);
        }
        Operator::Slice(offset, length) => {
            parts(offset, visitor);
            length.iter().for_each(|length| parts(length, visitor));
        }
    }
}

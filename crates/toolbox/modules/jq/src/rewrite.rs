//! Rewrites the constructs that jaq would run differently from jq.

use std::mem::take;

use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::{self, BinaryOp, Def, Pattern};
use jaq_core::path::Part;

type Term<'a> = parse::Term<&'a str>;

/// No program can name these, since they lack a `$`.
const OPERANDS: [&str; 8] = ["0", "1", "2", "3", "4", "5", "6", "7"];

pub fn rewrite(term: &mut Term) {
    children(term).into_iter().for_each(rewrite);
    *term = match take(term) {
        Term::BinOp(left, operator, right) => binary(*left, operator, *right),
        Term::Str(format, parts) => interpolation(format, parts),
        Term::Def(mut definitions, rest) => {
            definitions.iter_mut().for_each(name_variables);
            Term::Def(definitions, rest)
        }
        other => other,
    };
}

fn children<'t, 'a>(term: &'t mut Term<'a>) -> Vec<&'t mut Term<'a>> {
    let mut all: Vec<&mut Term> = Vec::new();
    match term {
        Term::Id
        | Term::Recurse
        | Term::Num(_)
        | Term::Break(_)
        | Term::Var(_)
        | Term::Arr(None) => {}
        Term::Arr(Some(inner))
        | Term::Neg(inner)
        | Term::Label(_, inner)
        | Term::TryCatch(inner, None) => all.push(inner),
        Term::BinOp(left, _, right) | Term::TryCatch(left, Some(right)) => {
            all.extend([&mut **left, right])
        }
        Term::Str(_, parts) => all.extend(parts.iter_mut().filter_map(interpolated)),
        Term::Obj(entries) => all.extend(
            entries
                .iter_mut()
                .flat_map(|(key, value)| [Some(key), value.as_mut()])
                .flatten(),
        ),
        Term::Fold(_, source, _, arguments) => {
            all.extend(arguments.iter_mut().chain([&mut **source]))
        }
        Term::IfThenElse(branches, otherwise) => {
            all.extend(
                branches
                    .iter_mut()
                    .flat_map(|(condition, branch)| [condition, branch])
                    .chain(otherwise.as_deref_mut()),
            );
        }
        Term::Def(definitions, rest) => all.extend(
            definitions
                .iter_mut()
                .map(|definition| &mut definition.body)
                .chain([&mut **rest]),
        ),
        Term::Call(_, arguments) => all.extend(arguments),
        Term::Path(start, path) => {
            all.push(start);
            for (part, _) in &mut path.0 {
                match part {
                    Part::Index(index) => all.push(index),
                    Part::Range(from, to) => all.extend(from.iter_mut().chain(to)),
                }
            }
        }
    }
    all
}

fn interpolated<'t, 'a>(part: &'t mut StrPart<&'a str, Term<'a>>) -> Option<&'t mut Term<'a>> {
    match part {
        StrPart::Term(term) => Some(term),
        _ => None,
    }
}

/// Is it plain that `term` gives at most one value?
fn is_single(term: &mut Term) -> bool {
    let is_itself = match &*term {
        Term::Arr(_) => return true,
        Term::Path(_, path) => !path
            .0
            .iter()
            .any(|(part, _)| matches!(part, Part::Range(None, None))),
        Term::BinOp(_, operator, _) => !matches!(operator, BinaryOp::Comma),
        other => matches!(
            other,
            Term::Id | Term::Num(_) | Term::Var(_) | Term::Str(..) | Term::Neg(_)
        ),
    };
    is_itself && children(term).into_iter().all(is_single)
}

/// Is `term` a chain of indices and `select`s, which jaq updates in place with jq's result?
fn is_plain_path(term: &Term) -> bool {
    match term {
        Term::Id | Term::Call("select", _) => true,
        Term::Path(start, _) => is_plain_path(start),
        Term::BinOp(left, BinaryOp::Pipe(None), right) => {
            is_plain_path(left) && is_plain_path(right)
        }
        _ => false,
    }
}

fn join<'a>(left: Term<'a>, operator: BinaryOp<&'a str>, right: Term<'a>) -> Term<'a> {
    Term::BinOp(Box::new(left), operator, Box::new(right))
}

/// `source as NAME | body`.
fn bind<'a>(source: Term<'a>, name: &'a str, body: Term<'a>) -> Term<'a> {
    join(source, BinaryOp::Pipe(Some(Pattern::Var(name))), body)
}

fn binary<'a>(mut left: Term<'a>, operator: BinaryOp<&'a str>, mut right: Term<'a>) -> Term<'a> {
    let operand = Term::Var(OPERANDS[0]);
    let update = match operator {
        // In jq the right operand is the outer loop.
        BinaryOp::Math(_) | BinaryOp::Cmp(_) if !is_single(&mut right) && !is_single(&mut left) => {
            return bind(right, OPERANDS[0], join(left, operator, operand));
        }
        // jq finds all the paths first, and only then changes anything.
        _ if is_plain_path(&left) => return join(left, operator, right),
        BinaryOp::Update => return Term::Call("_modify", vec![left, right]),
        BinaryOp::Assign => operand,
        BinaryOp::UpdateAlt => join(Term::Id, BinaryOp::Alt, operand),
        BinaryOp::UpdateMath(math) => join(Term::Id, BinaryOp::Math(math), operand),
        _ => return join(left, operator, right),
    };
    bind(
        right,
        OPERANDS[0],
        Term::Call("_modify", vec![left, update]),
    )
}

/// In jq the last interpolation is the outermost loop.
fn interpolation<'a>(
    format: Option<&'a str>,
    mut parts: Vec<StrPart<&'a str, Term<'a>>>,
) -> Term<'a> {
    let streams = parts
        .iter_mut()
        .filter_map(interpolated)
        .filter_map(|term| (!is_single(term)).then_some(term));
    let bound: Vec<_> = streams
        .skip(1)
        .zip(OPERANDS)
        .map(|(term, name)| (std::mem::replace(term, Term::Var(name)), name))
        .collect();
    bound
        .into_iter()
        .fold(Term::Str(format, parts), |body, (source, name)| {
            bind(source, name, body)
        })
}

/// In jq a parameter `$x` defines the filter `x` too.
fn name_variables<'a>(definition: &mut Def<&'a str, Term<'a>>) {
    let filter = |&variable: &&'a str| {
        Some(Def {
            name: variable.strip_prefix('$')?,
            args: Vec::new(),
            body: Term::Var(variable),
        })
    };
    let filters = definition.args.iter().filter_map(filter).collect();
    definition.body = Term::Def(filters, Box::new(take(&mut definition.body)));
}

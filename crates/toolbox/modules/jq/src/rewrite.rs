//! Rewrites the constructs that jaq would run differently from jq.

use std::mem::take;

use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::{self, BinaryOp, Def, Pattern};
use jaq_core::path::{Opt, Part, Path};

type Term<'a> = parse::Term<&'a str>;

/// No program can name these, since they lack a `$`.
const OPERANDS: [&str; 8] = ["0", "1", "2", "3", "4", "5", "6", "7"];

/// Common built-in filters that give exactly one value, if their arguments do.
const SINGLE: &str = "abs add ascii_downcase ascii_upcase ceil contains endswith false first floor fromjson getpath gsub has \
    index join keys last length ltrimstr map max min not null reverse round rtrimstr setpath sort split sqrt startswith sub test \
    tojson tonumber tostring true type unique";

pub fn rewrite(term: &mut Term) {
    *term = regroup(take(term));
    children(term).into_iter().for_each(rewrite);
    *term = match take(term) {
        Term::Fold(name, source, pattern, mut arguments) => {
            keep_last_state(name, &mut arguments);
            Term::Fold(name, source, pattern, arguments)
        }
        Term::BinOp(left, operator, right) => binary(*left, operator, *right),
        Term::Str(format, parts) => interpolation(format, parts),
        Term::Def(mut definitions, rest) => {
            definitions.iter_mut().for_each(name_variables);
            Term::Def(definitions, rest)
        }
        other => other,
    };
}

/// Gives the operators jq's precedence, in which `as` takes only the term before it, and `//` binds
/// less than an assignment: `a + b as $x | c` is `a + (b as $x | c)`, and `a = b // c` is `(a = b) // c`.
fn regroup(term: Term) -> Term {
    let Term::BinOp(left, operator, right) = term else {
        return term;
    };
    let is_binding = matches!(operator, BinaryOp::Pipe(Some(_)));
    match (if is_binding { regroup(*left) } else { *left }, *right) {
        (Term::Neg(last), body) if is_binding => Term::Neg(Box::new(join(*last, operator, body))),
        (Term::BinOp(first, inner, last), right)
            if is_binding && !matches!(inner, BinaryOp::Pipe(_))
                || is_assignment(&operator) && matches!(inner, BinaryOp::Alt) =>
        {
            join(*first, inner, join(*last, operator, right))
        }
        (left, Term::BinOp(first, BinaryOp::Alt, last)) if is_assignment(&operator) => {
            join(join(left, operator, *first), BinaryOp::Alt, *last)
        }
        (left, right) => join(left, operator, right),
    }
}

fn is_assignment(operator: &BinaryOp<&str>) -> bool {
    matches!(
        operator,
        BinaryOp::Assign | BinaryOp::Update | BinaryOp::UpdateAlt | BinaryOp::UpdateMath(_)
    )
}

/// In jq the state of `reduce` and `foreach` is the update's last value, or null. jaq goes on with each.
fn keep_last_state(name: &str, arguments: &mut Vec<Term>) {
    let [start, update, rest @ ..] = arguments.as_mut_slice() else {
        return;
    };
    if is_single(update) {
        return;
    } else if name == "reduce" {
        return *update = Term::Call("_last", vec![take(update)]);
    }
    // `foreach` gives all of the values, so its state becomes their array.
    let pipe = |left, right| join(left, BinaryOp::Pipe(None), right);
    let collect = |term| Term::Arr(Some(Box::new(term)));
    let step = |part| Term::Path(Box::new(Term::Id), Path(vec![(part, Opt::Essential)]));
    let last = step(Part::Index(Term::Neg(Box::new(Term::Num("1")))));
    *start = pipe(take(start), collect(Term::Id));
    *update = collect(pipe(last, take(update)));
    let each = step(Part::Range(None, None));
    match rest {
        [extract, ..] => *extract = pipe(each, take(extract)),
        [] => arguments.push(each),
    }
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

/// Is it plain that `term` gives exactly one value, or fails?
fn is_single(term: &mut Term) -> bool {
    let is_itself = match &*term {
        Term::Arr(_) => return true,
        Term::Path(_, path) => !path
            .0
            .iter()
            .any(|step| matches!(step, (Part::Range(None, None), _) | (_, Opt::Optional))),
        Term::BinOp(_, BinaryOp::Update, _) | Term::Call("_modify" | "_last", _) => return true,
        Term::BinOp(_, operator, _) => !matches!(operator, BinaryOp::Comma),
        Term::Call(name, _) => SINGLE.split(' ').any(|known| known == *name),
        other => matches!(
            other,
            Term::Id
                | Term::Num(_)
                | Term::Var(_)
                | Term::Str(..)
                | Term::Neg(_)
                | Term::Obj(_)
                | Term::IfThenElse(..)
        ),
    };
    is_itself && children(term).into_iter().all(is_single)
}

/// Is `term` a chain of steps that jaq updates in place with jq's result?
///
/// jaq makes each missing key on its way down, even if nothing is then assigned below it. `unsure`
/// counts the keys at the end of the chain that may be missing.
fn is_plain_path(term: &mut Term, unsure: &mut usize) -> bool {
    match term {
        Term::Id => true,
        Term::Call("select", _) => *unsure == 0,
        Term::BinOp(left, BinaryOp::Pipe(None), right) => {
            is_plain_path(left, unsure) && is_plain_path(right, unsure)
        }
        Term::Path(start, path) => {
            is_plain_path(start, unsure)
                && path.0.iter_mut().all(|step| match step {
                    (_, Opt::Optional) if *unsure > 0 => false,
                    (Part::Index(index), _) => {
                        *unsure += 1;
                        is_single(index)
                    }
                    (Part::Range(None, None), _) => {
                        *unsure = 0;
                        true
                    }
                    (Part::Range(..), _) => false,
                })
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
    let mut unsure = 0;
    let is_plain = is_assignment(&operator) && is_plain_path(&mut left, &mut unsure);
    let update = match operator {
        // In jq the right operand is the outer loop.
        BinaryOp::Math(_) | BinaryOp::Cmp(_) if !is_single(&mut right) && !is_single(&mut left) => {
            return bind(right, OPERANDS[0], join(left, operator, operand));
        }
        // jq finds all the paths first, and only then changes anything.
        BinaryOp::Update if !is_plain || unsure > 1 && !is_single(&mut right) => {
            return Term::Call("_modify", vec![left, right]);
        }
        _ if is_plain => return join(left, operator, right),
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

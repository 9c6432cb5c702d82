//! The built-in filters: those in `prelude.jq`, and the table of those in Rust.

mod collections;
mod formats;
mod regex;
mod strings;
mod time;

use std::io::Write;

use jaq_core::box_iter::box_once;
use jaq_core::load::parse::Def;
use jaq_core::native::{Fun, bome, v};
use jaq_core::{Bind, Ctx, Cv, Exn, Native, RunPtr, ValXs};
use pinfold_posix::time::Zone;
use toolbox_common::{Stdout, lossy};

use crate::inputs;
use crate::value::{Outcome, Value, error, path};

pub type Data = jaq_core::data::JustLut<Value>;

pub fn definitions() -> Vec<Def<&'static str>> {
    jaq_core::load::parse(include_str!("prelude.jq"), |parser| parser.defs()).unwrap_or_default()
}

pub fn environment() -> Value {
    let variables: Vec<_> = std::env::vars_os()
        .map(|(name, value)| (lossy(toolbox_sys::bytes(&name)).into_owned(), value))
        .collect();
    Value::object(
        variables
            .iter()
            .map(|(name, value)| (name.as_str(), Value::lossy(toolbox_sys::bytes(value)))),
    )
}

#[inline(never)]
fn call0<'a>((_, input): Cv<'a, Data>, filter: fn(Value) -> Outcome) -> ValXs<'a, Value> {
    bome(filter(input))
}

#[inline(never)]
fn call1<'a>(
    (mut context, input): Cv<'a, Data>,
    filter: fn(Value, Value) -> Outcome,
) -> ValXs<'a, Value> {
    bome(filter(input, context.pop_var()))
}

#[inline(never)]
fn call2<'a>(
    (mut context, input): Cv<'a, Data>,
    filter: fn(Value, Value, Value) -> Outcome,
) -> ValXs<'a, Value> {
    let (second, first) = (context.pop_var(), context.pop_var());
    bome(filter(input, first, second))
}

#[inline(never)]
fn math<'a>((_, input): Cv<'a, Data>, function: fn(f64) -> f64) -> ValXs<'a, Value> {
    bome(input.as_number().map(|number| function(number).into()))
}

#[inline(never)]
fn math2<'a>((mut context, _): Cv<'a, Data>, function: fn(f64, f64) -> f64) -> ValXs<'a, Value> {
    let (second, first) = (context.pop_var().as_number(), context.pop_var().as_number());
    bome(first.and_then(|first| Ok(function(first, second?).into())))
}

/// Each filter's name, its number of arguments, which are all values, and its code.
#[rustfmt::skip]
const TABLE: &[(&str, usize, RunPtr<Data>)] = &[
    ("type", 0, |cv| call0(cv, |input| Ok(input.kind().into()))),
    ("length", 0, |cv| call0(cv, collections::length)),
    ("keys", 0, |cv| call0(cv, |input| collections::keys(input).and_then(collections::sort))),
    ("keys_unsorted", 0, |cv| call0(cv, collections::keys)),
    ("has", 1, |cv| call1(cv, collections::has)),
    ("contains", 1, |cv| call1(cv, collections::contains)),
    ("add", 0, |cv| call0(cv, collections::add)),
    ("reverse", 0, |cv| call0(cv, collections::reverse)),
    ("sort", 0, |cv| call0(cv, collections::sort)),
    ("_group_by", 1, |cv| call1(cv, collections::group_by)),
    ("_min_by", 1, |cv| call1(cv, |items, keys| collections::extreme(items, keys, false))),
    ("_max_by", 1, |cv| call1(cv, |items, keys| collections::extreme(items, keys, true))),
    ("bsearch", 1, |cv| call1(cv, collections::search)),
    ("setpath", 2, set_path),
    ("delpaths", 1, delete_paths),
    ("tostream", 0, |cv| Box::new(path::events(&cv.1).into_iter().map(Ok))),
    ("tojson", 0, |cv| call0(cv, |input| Ok(input.to_string().into()))),
    ("fromjson", 0, |cv| call0(cv, strings::from_json)),
    ("tonumber", 0, |cv| call0(cv, strings::to_number)),
    ("utf8bytelength", 0, |cv| call0(cv, |text| Ok(Value::count(text.as_str("only strings have UTF-8 byte length")?.len())))),
    ("explode", 0, |cv| call0(cv, strings::explode)),
    ("implode", 0, |cv| call0(cv, strings::implode)),
    ("ascii_downcase", 0, |cv| call0(cv, |text| Ok(text.as_str(strings::NOT_TEXT)?.to_ascii_lowercase().into()))),
    ("ascii_upcase", 0, |cv| call0(cv, |text| Ok(text.as_str(strings::NOT_TEXT)?.to_ascii_uppercase().into()))),
    ("ltrim", 0, |cv| call0(cv, |text| Ok(text.as_str(strings::NOT_TEXT)?.trim_start().into()))),
    ("rtrim", 0, |cv| call0(cv, |text| Ok(text.as_str(strings::NOT_TEXT)?.trim_end().into()))),
    ("ltrimstr", 1, |cv| call1(cv, |text, part| Ok(strings::trim(text, part, |text, part| text.strip_prefix(part))))),
    ("rtrimstr", 1, |cv| call1(cv, |text, part| Ok(strings::trim(text, part, |text, part| text.strip_suffix(part))))),
    ("startswith", 1, |cv| call1(cv, |text, part| strings::both("startswith", &text, &part).map(|(text, part)| text.starts_with(part).into()))),
    ("endswith", 1, |cv| call1(cv, |text, part| strings::both("endswith", &text, &part).map(|(text, part)| text.ends_with(part).into()))),
    ("split", 1, |cv| call1(cv, strings::split)),
    ("join", 1, |cv| call1(cv, strings::join)),
    ("_string_indices", 1, |cv| call1(cv, strings::indices)),
    ("format", 1, |cv| call1(cv, formats::format)),
    ("test", 2, |cv| call2(cv, regex::test)),
    ("_matches", 2, |cv| call2(cv, regex::matches)),
    ("_pieces", 2, |cv| call2(cv, regex::pieces)),
    ("now", 0, |cv| call0(cv, |_| Ok(time::now()))),
    ("gmtime", 0, |cv| call0(cv, |time| time::take_apart(time, &Zone::utc()))),
    ("mktime", 0, |cv| call0(cv, |parts| Ok((time::timestamp(&parts, &Zone::utc())? as f64).into()))),
    ("strftime", 1, |cv| call1(cv, |time, format| time::format(time, format, &Zone::utc()))),
    ("strptime", 1, |cv| call1(cv, time::parse)),
    ("localtime", 0, |cv| call0(cv, |time| time::take_apart(time, &Zone::local()))),
    ("strflocaltime", 1, |cv| call1(cv, |time, format| time::format(time, format, &Zone::local()))),
    ("env", 0, |cv| call0(cv, |_| Ok(environment()))),
    ("inputs", 0, |_| Box::new(std::iter::from_fn(inputs::next).map(|input| input.map_err(|message| error(message).into())))),
    ("input_filename", 0, |cv| call0(cv, |_| Ok(inputs::file_name().map_or(Value::Null, Value::from)))),
    ("input_line_number", 0, |cv| call0(cv, |_| Ok(Value::count(inputs::line_number())))),
    ("stderr", 0, |cv| call0(cv, print_to_stderr)),
    ("_halt", 1, |mut cv| box_once(cv.0.pop_var().as_number().map_err(Exn::from).and_then(|status| Err(Exn::halt(status as i32))))),
    ("builtins", 0, |cv| call0(cv, |_| Ok(names()))),
    ("infinite", 0, |cv| call0(cv, |_| Ok(f64::INFINITY.into()))),
    ("nan", 0, |cv| call0(cv, |_| Ok(f64::NAN.into()))),
    ("isnan", 0, |cv| call0(cv, |number| Ok(number.as_number()?.is_nan().into()))),
    ("isinfinite", 0, |cv| call0(cv, |number| Ok(number.as_number()?.is_infinite().into()))),
    ("isnormal", 0, |cv| call0(cv, |number| Ok(number.as_number()?.is_normal().into()))),
    ("floor", 0, |cv| math(cv, f64::floor)),
    ("ceil", 0, |cv| math(cv, f64::ceil)),
    ("round", 0, |cv| math(cv, f64::round)),
    ("rint", 0, |cv| math(cv, f64::round_ties_even)),
    ("trunc", 0, |cv| math(cv, f64::trunc)),
    ("fabs", 0, |cv| math(cv, f64::abs)),
    ("sqrt", 0, |cv| math(cv, f64::sqrt)),
    ("cbrt", 0, |cv| math(cv, f64::cbrt)),
    ("exp", 0, |cv| math(cv, f64::exp)),
    ("log", 0, |cv| math(cv, f64::ln)),
    ("log2", 0, |cv| math(cv, f64::log2)),
    ("log10", 0, |cv| math(cv, f64::log10)),
    ("sin", 0, |cv| math(cv, f64::sin)),
    ("cos", 0, |cv| math(cv, f64::cos)),
    ("tan", 0, |cv| math(cv, f64::tan)),
    ("asin", 0, |cv| math(cv, f64::asin)),
    ("acos", 0, |cv| math(cv, f64::acos)),
    ("atan", 0, |cv| math(cv, f64::atan)),
    ("sinh", 0, |cv| math(cv, f64::sinh)),
    ("cosh", 0, |cv| math(cv, f64::cosh)),
    ("tanh", 0, |cv| math(cv, f64::tanh)),
    ("pow", 2, |cv| math2(cv, f64::powf)),
    ("atan2", 2, |cv| math2(cv, f64::atan2)),
    ("hypot", 2, |cv| math2(cv, f64::hypot)),
    ("fmin", 2, |cv| math2(cv, f64::min)),
    ("fmax", 2, |cv| math2(cv, f64::max)),
    ("fmod", 2, |cv| math2(cv, |left, right| left % right)),
];

/// Ours come first, since the first filter of a name wins.
pub fn natives() -> impl Iterator<Item = Fun<Data>> {
    let ours = TABLE
        .iter()
        .map(|&(name, arity, run)| (name, v(arity), Native::<Data>::new(run)));
    let on_filters = |name, arity, run: RunPtr<Data>| -> Fun<Data> {
        (
            name,
            vec![Bind::Fun(()); arity].into(),
            Native::<Data>::new(run),
        )
    };
    let others = [
        on_filters("_modify", 2, |cv| modify(cv.0, cv.1)),
        on_filters("_last", 1, last_or_null),
    ];
    ours.chain(others).chain(jaq_core::funs())
}

fn names() -> Value {
    let defined = definitions()
        .into_iter()
        .map(|definition| (definition.name, definition.args.len()));
    let all = defined.chain(natives().map(|(name, arguments, _)| (name, arguments.len())));
    all.filter(|(name, _)| !name.starts_with(['_', '@']))
        .map(|(name, arity)| format!("{name}/{arity}").into())
        .collect()
}

fn print_to_stderr(input: Value) -> Outcome {
    Stdout.flush();
    toolbox_sys::stderr()
        .write_all(input.text().as_bytes())
        .map_err(|failure| error(toolbox_common::error_text(&failure)))?;
    Ok(input)
}

fn set_path<'a>((mut context, input): Cv<'a, Data>) -> ValXs<'a, Value> {
    let (new, steps) = (context.pop_var(), context.pop_var());
    box_once(
        path::steps(&steps)
            .map_err(Exn::from)
            .and_then(|steps| path::set(input, steps, &new)),
    )
}

fn delete_all<'a>(input: Value, paths: Value) -> jaq_core::ValX<'a, Value> {
    let paths =
        collections::sort(paths).map_err(|_| error("Paths must be specified as an array"))?;
    let paths: Vec<&[Value]> = paths
        .as_array("")?
        .iter()
        .map(path::steps)
        .collect::<Outcome<_>>()?;
    path::delete(input, &paths)
}

fn delete_paths<'a>((mut context, input): Cv<'a, Data>) -> ValXs<'a, Value> {
    box_once(delete_all(input, context.pop_var()))
}

fn last_or_null<'a>((mut context, input): Cv<'a, Data>) -> ValXs<'a, Value> {
    let (filter, context) = context.pop_fun();
    box_once(
        filter
            .run((context, input))
            .try_fold(Value::Null, |_, next| next),
    )
}

/// `paths |= update`, by finding the paths first.
fn modify<'a>(mut context: Ctx<'a, Data>, input: Value) -> ValXs<'a, Value> {
    let ((update, update_context), (paths, paths_context)) = (context.pop_fun(), context.pop_fun());
    let run = || {
        // All at once, so that nothing else holds the input, which can then change in place.
        let found = paths.paths((paths_context, (input.clone(), Default::default())));
        let found: Vec<_> = found.map(|found| found.map(|(_, steps)| steps)).collect();
        let (mut whole, mut doomed) = (input, Vec::new());
        for steps in found {
            let mut steps: Vec<Value> = steps?.iter().cloned().collect();
            steps.reverse();
            let new = update
                .run((update_context.clone(), path::get(whole.clone(), &steps)?))
                .next();
            match new {
                Some(new) => whole = path::set(whole, &steps, &new?)?,
                None => doomed.push(steps.into()),
            }
        }
        match doomed.is_empty() {
            true => Ok(whole),
            false => delete_all(whole, doomed.into()),
        }
    };
    box_once(run())
}

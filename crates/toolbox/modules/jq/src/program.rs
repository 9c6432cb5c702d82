//! A filter's text to something that runs.

use jaq_core::compile::Undefined;
use jaq_core::load::parse::{Def, Term};
use jaq_core::load::{Arena, File, Lexer, Loader, Parser};
use jaq_core::{Compiler, Filter};
use toolbox_common::{Failure, Result};

use crate::builtins::{self, Data};
use crate::respell::respell;
use crate::rewrite::rewrite;

/// jaq takes a program only as text, so the rewritten tree goes in as a definition of this name.
const MAIN: &str = "_main";
/// The parser and the compiler recurse on brackets.
const MAX_NESTING: usize = 256;

pub fn compile(source: &str, variables: &[String]) -> Result<Filter<Data>> {
    let source = &respell(source);
    let mut body = parse(source)?;
    rewrite(&mut body);
    let definitions = builtins::definitions().into_iter().chain([Def {
        name: MAIN,
        args: Vec::new(),
        body,
    }]);
    let arena = Arena::default();
    let modules = Loader::new(definitions)
        .load(
            &arena,
            File {
                code: MAIN,
                path: (),
            },
        )
        .map_err(|_| failure("the program cannot be loaded"))?;
    let compiler = Compiler::default()
        .with_funs(builtins::natives())
        .with_global_vars(variables.iter().map(String::as_str));
    compiler.compile(modules).map_err(|errors| {
        match errors.iter().flat_map(|(_, errors)| errors).next() {
            Some((name, Undefined::Filter(arity))) => failure(&format!(
                "{name}/{arity} is not defined {}",
                place(source, name)
            )),
            Some((name, _)) => failure(&format!("{name} is not defined {}", place(source, name))),
            None => failure("the program cannot be compiled"),
        }
    })
}

fn failure(message: &str) -> Failure {
    Failure::new(format!("error: {message}\njq: 1 compile error"))
}

/// Shows the line that holds `part`, which is a slice of `source` unless it is at its end.
fn place(source: &str, part: &str) -> String {
    let offset = part.as_ptr().addr().wrapping_sub(source.as_ptr().addr());
    let (before, after) = source.split_at_checked(offset).unwrap_or((source, ""));
    let (start, end) = (
        before.rsplit('\n').next().unwrap_or_default(),
        after.lines().next().unwrap_or_default(),
    );
    let indent = " ".repeat(start.chars().count());
    format!(
        "at <top-level>, line {}:\n{start}{end}\n{indent}^",
        before.matches('\n').count() + 1
    )
}

fn parse(source: &str) -> Result<Term<&str>> {
    let mut depths = source.bytes().scan(0usize, |depth, byte| {
        *depth = (*depth + usize::from(b"([{".contains(&byte)))
            .saturating_sub(usize::from(b")]}".contains(&byte)));
        Some(*depth)
    });
    if depths.any(|depth| depth > MAX_NESTING) {
        return Err(failure("the program is nested too deeply"));
    }
    let syntax_error = |first: Option<(&str, &str)>| {
        let (expected, found) = first.unwrap_or_default();
        failure(&format!(
            "syntax error, expected {expected} {}",
            place(source, found)
        ))
    };
    let tokens = Lexer::new(source).lex().map_err(|errors| {
        syntax_error(
            errors
                .first()
                .map(|(expected, found)| (expected.as_str(), *found)),
        )
    })?;
    match tokens.first().map(|token| token.0) {
        None => Ok(Term::Id),
        Some("import" | "include" | "module") => Err(Failure::unsupported("a jq module")),
        Some(_) => {
            Parser::new(&tokens)
                .parse(Parser::term)
                .map_err(|errors| match errors.first() {
                    Some((_, Some(token)))
                        if token.0.starts_with('?') && source.contains("?//") =>
                    {
                        Failure::unsupported("the destructuring alternative `?//`")
                    }
                    first => syntax_error(first.map(|(expected, found)| {
                        (expected.as_str(), found.map_or("", |token| token.0))
                    })),
                })
        }
    }
}

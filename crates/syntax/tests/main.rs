//! The parser, from outside.

#![cfg(test)]

use pinfold_syntax::{CommandKind, ErrorKind, MAX_DEPTH, Parser, parse};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

/// The programs that a script names, with `?` for one that only running would tell.
fn programs(script: &str) -> String {
    let mut found = Vec::new();
    parse(script.as_bytes()).unwrap().visit(&mut |command| {
        if let CommandKind::Simple(simple) = &command.kind
            && !simple.arguments.is_empty()
        {
            found.push(String::from_utf8(simple.program().unwrap_or(b"?".into())).unwrap());
        }
    });
    found.join(" ")
}

#[test]
fn every_command_is_found() {
    for (script, expected) in [
        ("a && b | c; d &", "a b c d"),
        ("x=$(a) b \"`c`\" <(d) > $(e)", "b a c d e"),
        (
            "f() { a; }; if b; then c; elif d; then e; else g; fi",
            "a b c d e g",
        ),
        ("case $(a) in $(b)) c;; (x|y) d;& esac", "a b c d"),
        ("a <<E\n$(b)\nE\nc <<'E'\n$(d)\nE", "a b c"),
        ("m=\"$(cat <<'E'\n1) it's `x`\nE\n)\"; b", "cat b"),
        ("x=$(cat <<E\ntext\nE); b", "cat b"),
        (
            "[[ $(a) =~ (x|$(b)) ]]; (( $(c) )); y=([$(d)]=$(e))",
            "a b c d e",
        ),
        (": ${x:-$(a)} ${x[$(b)]/$(c)/$(d)} ${x:$(e)}", ": a b c d e"),
        ("((a); b); $((c) | d)", "a b ? c d"),
        ("'a'\\b\"c\"; $x; *.sh; {a,b}; ~/x; [ x ]", "abc ? ? ? ? ["),
        ("a # b\nc\\\nd", "a cd"),
    ] {
        assert_eq!(programs(script), expected, "{script}");
    }
}

#[test]
fn errors_have_a_place() {
    for (script, line, column, message) in [
        ("echo a\necho é (b)", 2, 8, "unexpected token `('"),
        ("if a; then\n  fi", 2, 3, "unexpected token `fi'"),
        ("a\n echo \"x\ny", 2, 7, "matching `\"'"),
        ("a $(b", 1, 4, "matching `)'"),
        ("a >", 1, 4, "`newline'"),
        ("[[ a b ]]", 1, 6, "binary operator"),
        ("while a; do b", 1, 14, "end of file"),
    ] {
        let error = parse(script.as_bytes()).unwrap_err();
        assert_eq!((error.line, error.column), (line, column), "{script}");
        assert!(error.message.contains(message), "{script}: {error}");
    }
}

#[test]
fn commands_before_an_error_are_delivered() {
    let mut parser = Parser::new(b"a; b\n)");
    assert_eq!(parser.next_command().unwrap().unwrap().items.len(), 2);
    assert!(parser.next_command().is_err());
}

#[test]
fn an_error_in_a_word_that_is_read_again_has_its_own_line() {
    for start in ["a=", "eval a="] {
        let script = format!(":\n{start}(\n# '\n\n)b");
        assert_eq!(parse(script.as_bytes()).unwrap_err().line, 3, "{start}");
    }
}

#[test]
fn nesting_is_limited() {
    for (open, close) in [
        ("$(", ")"),
        ("${a:-", "}"),
        ("{ ", "; }"),
        ("\"${a[", "]}\""),
        ("f() { ", "; }"),
    ] {
        let nested = |depth: usize| format!("{}x{}", open.repeat(depth), close.repeat(depth));
        assert!(parse(nested(MAX_DEPTH / 3).as_bytes()).is_ok(), "{open}");
        assert_eq!(
            parse(nested(5000).as_bytes()).unwrap_err().kind,
            ErrorKind::TooDeep
        );
    }
    for script in [
        format!("[[ {} a ]]", "! ".repeat(5000)),
        "coproc ".repeat(5000),
    ] {
        assert_eq!(
            parse(script.as_bytes()).unwrap_err().kind,
            ErrorKind::TooDeep
        );
    }
}

#[test]
fn false_arithmetic_is_tried_once() {
    assert!(parse(format!("{}a{}", "$((".repeat(40), ") )".repeat(40)).as_bytes()).is_ok());
}

#[test]
fn a_budget_bounds_the_tree() {
    for (words, fits) in [(10, true), (10_000, false)] {
        let mut parser = Parser::new("a ".repeat(words).as_bytes());
        parser.set_budget(100_000);
        assert_eq!(parser.next_command().is_ok(), fits);
    }
}

proptest! {
    #![proptest_config(Config { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_tokens_give_a_tree_or_an_error(tokens in prop::collection::vec(prop::sample::select(vec![
        "a", "a[", "]", "=", "+=", " ", "\n", "\\", "'", "\"", "`", "$", "${", "}", "{", "(", ")", "$(", "<<", "<",
        "|", "&", ";", "#", ":", "/", "!", "[[ ", " ]]", "for ", "case ", " in ", "declare ", "eval ", "é", "1",
    ]), 0..14)) {
        if let Err(error) = parse(tokens.concat().as_bytes()) {
            prop_assert!(error.line >= 1 && error.column >= 1);
        }
    }
}

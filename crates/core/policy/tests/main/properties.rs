//! Seeded comparisons with independent matchers.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use fastrand::Rng;
use globset::GlobBuilder;
use pinfold_policy::{Call, Verdict};

use crate::{Site, decide};

pub(crate) fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

pub(crate) fn several(rng: &mut Rng, choices: &[&str], most: usize, between: &str) -> String {
    (0..rng.usize(1..=most))
        .map(|_| pick(rng, choices))
        .collect::<Vec<_>>()
        .join(between)
}

fn glob(rng: &mut Rng) -> String {
    let pieces = [
        "a",
        "b",
        "ab",
        "abab",
        ".c",
        "*",
        "?",
        "[a-b]",
        "[!a]",
        "[]a]",
        "[[:alpha:]]",
        "{a,bb}",
        "{b,{a,?b}}",
        "a{,b}",
        "\\*a",
        "a**",
    ];
    let segment = |rng: &mut Rng| {
        if rng.u8(..6) == 0 {
            "**".to_owned()
        } else {
            several(rng, &pieces, 3, "")
        }
    };
    (0..rng.usize(1..4))
        .map(|_| segment(rng))
        .collect::<Vec<_>>()
        .join("/")
}

fn path(rng: &mut Rng) -> String {
    let name = |rng: &mut Rng| several(rng, &["a", "b", "ab", ".c", "*", "]", "\u{e9}"], 3, "");
    (0..rng.usize(1..5))
        .map(|_| name(rng))
        .collect::<Vec<_>>()
        .join("/")
}

/// Many rules at once, so that the index is tried as well as the matcher.
#[test]
fn paths_match_as_globset_matches_them() {
    let (site, mut rng) = (Site::new(), Rng::with_seed(1));
    let mut denied = 0;
    for _ in 0..300 {
        let globs: Vec<(bool, String)> = (0..rng.usize(1..12))
            .map(|_| (rng.bool(), glob(&mut rng)))
            .collect();
        let rules: Vec<String> = globs
            .iter()
            .map(|(anchored, glob)| format!("Read({}{glob})", if *anchored { "./" } else { "" }))
            .collect();
        let policy = site.rules(
            &["Read"],
            &[],
            &rules.iter().map(String::as_str).collect::<Vec<_>>(),
        );
        let matchers = globs.iter().map(|(anchored, glob)| {
            let glob = if *anchored {
                glob.clone()
            } else {
                format!("**/{glob}")
            };
            GlobBuilder::new(&glob)
                .literal_separator(true)
                .empty_alternates(true)
                .build()
                .unwrap()
                .compile_matcher()
        });
        let matchers: Vec<_> = matchers.collect();
        for _ in 0..100 {
            let path = path(&mut rng);
            let above = || {
                std::path::Path::new(&path)
                    .ancestors()
                    .filter(|it| !it.as_os_str().is_empty())
            };
            let first = matchers
                .iter()
                .position(|matcher| above().any(|it| matcher.is_match(it)));
            let decision = decide(&policy, &format!("Read({path})"));
            let expected = first.map_or("Read", |index| &rules[index]);
            assert_eq!(
                decision.rule().unwrap().text(),
                expected,
                "{path} under {rules:?}"
            );
            denied += usize::from(first.is_some());
        }
    }
    assert!((3000..27_000).contains(&denied), "{denied}");
}

fn stars_match(pattern: &str, text: &str) -> bool {
    match pattern.split_once('*') {
        None => pattern == text,
        Some((start, rest)) => text
            .strip_prefix(start)
            .is_some_and(|text| (0..=text.len()).any(|at| stars_match(rest, &text[at..]))),
    }
}

#[test]
fn allow_matches_as_text_does_and_deny_is_no_narrower() {
    let (site, mut rng) = (Site::new(), Rng::with_seed(2));
    let mut allowed = 0;
    for _ in 0..1000 {
        let program = pick(&mut rng, &["p", "git", "p*"]);
        let words = format!(
            "{program} {}",
            several(
                &mut rng,
                &["a", "b", "a*", "*b", "*", "-f", "--x", "-*"],
                3,
                " "
            )
        );
        let rule = format!("Bash({words}{})", pick(&mut rng, &["", ":*"]));
        let (allow, deny) = (
            site.rules(&[&rule], &[], &[]),
            site.rules(&["Bash"], &[], &[&rule]),
        );
        let prefix = rule
            .ends_with(":*)")
            .then_some(words.as_str())
            .or(words.strip_suffix(" *"));
        for _ in 0..60 {
            let line = format!(
                "{} {}",
                pick(&mut rng, &["p", "git"]),
                several(&mut rng, &["a", "b", "ab", "-f", "--x"], 4, " ")
            );
            let expected = match prefix {
                Some(prefix) => {
                    stars_match(prefix, &line) || stars_match(&format!("{prefix} *"), &line)
                }
                None => stars_match(&words, &line),
            };
            let call = format!("Bash({line})");
            assert_eq!(
                decide(&allow, &call).verdict == Verdict::Allow,
                expected,
                "{rule} on {line}"
            );
            assert!(
                !expected || decide(&deny, &call).verdict == Verdict::Deny,
                "{rule} on {line}"
            );
            allowed += usize::from(expected);
        }
    }
    assert!(allowed > 2000, "{allowed}");
}

#[test]
fn a_described_call_reads_back_and_its_exact_rule_allows_it() {
    let (site, mut rng) = (Site::new(), Rng::with_seed(3));
    let empty = site.parse("");
    let pieces: [&[u8]; 24] = [
        b"a",
        b"n",
        b" ",
        b"*",
        b"'",
        b"\"",
        b"\\",
        b"\n",
        b"\x1b",
        b"\xff",
        b"[",
        b"]",
        b"{",
        b"$",
        b"~",
        b"!",
        b"=",
        b")",
        b":",
        b";",
        b"?",
        "\u{202e}".as_bytes(),
        "\u{a0}".as_bytes(),
        "\u{201c}".as_bytes(),
    ];
    let word = |rng: &mut Rng| -> Vec<u8> {
        (0..rng.usize(1..5))
            .flat_map(|_| pieces[rng.usize(..pieces.len())])
            .copied()
            .collect()
    };
    for _ in 0..3000 {
        let command = Call::Command(vec![word(&mut rng), Vec::new(), word(&mut rng)]);
        let file = Call::Edit(
            site.places
                .workspace
                .join(OsString::from_vec(word(&mut rng))),
        );
        for call in [command, file] {
            let text = empty.describe(&call);
            assert!(!text.contains(char::is_control) && !text.contains('\u{202e}'));
            assert_eq!(empty.parse_call(&text).unwrap(), call, "{text}");
            let rule = empty.exact_rule(&call);
            assert_eq!(
                site.rules(&[&rule], &[], &[]).decide(&call).verdict,
                Verdict::Allow,
                "{rule}"
            );
        }
    }
}

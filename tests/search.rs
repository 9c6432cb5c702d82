//! grep, sed, find and rg: the host's answers, and how they meet the policy.

use crate::skip::skip;
use crate::world::{EVERYTHING, REFUSED, Ran, WASI_ONLY, World};

/// Runs each line of `cases` on the host and in Pinfold, each time on a new tree.
///
/// Messages change between releases, so they are compared only if the host has the one that `release` names.
#[track_caller]
fn same_as_host(tool: &str, maker: &str, release: Option<&str>, cases: &str) {
    let version = World::new().bash(&format!("{tool} --version")).out;
    if !version.contains(maker) {
        return skip(&format!("the host's {tool} is not {maker}'s"));
    }
    let compares_messages = release.is_some_and(|release| version.contains(release));
    let answer = |run: fn(&World, &str) -> Ran, script: &str| {
        let world = World::new();
        world.host(concat!("rm a.txt .env\n", include_str!("search/setup.sh")));
        world.policy(
            EVERYTHING,
            &[],
            &format!("unprotect = [\".git\"]\n{WASI_ONLY}"),
        );
        // With a pipe for its input, rg would search that.
        let ran = run(&world, &format!("exec < /dev/null; {script}"));
        (ran.out, ran.status, compares_messages.then_some(ran.err))
    };
    let differences: Vec<_> = (cases.lines())
        .filter(|line| !line.starts_with('#'))
        .map(|script| {
            (
                script,
                answer(World::bash, script),
                answer(World::run, script),
            )
        })
        .filter(|(_, host, ours)| host != ours)
        .map(|(script, host, ours)| format!("{script}\n  host: {host:?}\n  ours: {ours:?}"))
        .collect();
    assert!(differences.is_empty(), "{}", differences.join("\n\n"));
}

#[test]
fn grep_answers_as_gnu_does() {
    same_as_host(
        "grep",
        "GNU",
        Some("grep) 3.8\n"),
        include_str!("search/grep.txt"),
    );
}

#[test]
fn sed_answers_as_gnu_does() {
    same_as_host(
        "sed",
        "GNU",
        Some("sed) 4.9\n"),
        include_str!("search/sed.txt"),
    );
}

#[test]
fn find_answers_as_gnu_does() {
    same_as_host(
        "find",
        "GNU",
        Some("findutils) 4.9.0\n"),
        include_str!("search/find.txt"),
    );
}

#[test]
fn rg_answers_as_ripgrep_does() {
    same_as_host("rg", "ripgrep", None, include_str!("search/rg.txt"));
}

#[test]
fn a_denied_file_is_an_ordinary_error() {
    let world = World::new();
    for (script, out, message) in [
        (
            "grep -r '[aM]'",
            "a.txt:alpha\n",
            "grep: .env: Permission denied\n",
        ),
        (
            "sed '' .env a.txt",
            "alpha\n",
            "sed: can't read .env: Permission denied\n",
        ),
        (
            "rg --hidden '[aM]' .",
            "./a.txt:alpha\n",
            "rg: ./.env: Permission denied (os error 13)\n",
        ),
    ] {
        let ran = world.run(script);
        assert_eq!((ran.out.as_str(), ran.status), (out, 2), "{ran:?}");
        assert!(
            ran.err.contains(message) && ran.err.contains("refused Read(.env)"),
            "{ran:?}"
        );
    }
}

#[test]
fn a_denied_file_that_is_never_opened_is_no_refusal() {
    let world = World::new();
    let script = "grep -r --include='*.txt' alpha; rg alpha .; find . -type f -readable; find -name .env -size +0";
    let ran = world.run_with(&["--fail-on-denial"], script);
    assert_eq!(ran.err, "");
    assert_eq!(ran.ok(), "a.txt:alpha\n./a.txt:alpha\n./a.txt\n./.env\n");
}

#[test]
fn rg_passes_over_ignore_files_that_it_may_not_read() {
    let world = World::new();
    world.write("../.ignore", "a.txt\n");
    world.write(".ignore", "b.txt\n");
    world.write("b.txt", "");
    let files = || {
        world
            .run_with(&["--fail-on-denial"], "rg --files 2>&1")
            .ok()
    };
    assert_eq!(files(), "a.txt\n");
    world.policy(EVERYTHING, &["Read(.ignore)"], WASI_ONLY);
    assert_eq!(files(), "a.txt\nb.txt\n");
}

#[test]
fn commands_that_sed_and_find_start_need_a_rule() {
    for script in [
        "sed 'e touch made' a.txt",
        "sed 's/.*/touch made/e' a.txt",
        r"find a.txt -exec touch made \;",
        "find a.txt -exec touch made {} +",
        r"find a.txt -execdir touch made \;",
        r"echo y | find a.txt -ok touch made \;",
    ] {
        let world = World::new();
        world.policy(&["Bash(sed:*)", "Bash(find:*)", "Edit"], &[], WASI_ONLY);
        assert_eq!(world.run(script).status, REFUSED, "{script}");
        assert!(!world.exists("made"), "{script}");
        world.run_with(&["--allow", "Bash(touch:*)"], script).ok();
        assert!(world.exists("made"), "{script}");
    }
}

#[test]
fn files_that_sed_and_find_write_need_a_rule() {
    for script in [
        "sed -n 'w out' a.txt",
        "sed 's/a/b/w out' a.txt",
        "sed -i'out' s/a/b/ a.txt",
        "find -fprint out",
    ] {
        let world = World::new();
        let is_written = || world.exists("out") || world.exists("a.txtout");
        world.policy(&["Bash", "Read", "Edit(a.txt)"], &[], WASI_ONLY);
        assert_ne!(world.run(script).status, 0, "{script}");
        assert!(
            !is_written() && world.read("a.txt") == "alpha\n",
            "{script}"
        );
        world.run_with(&["--allow", "Edit(*out)"], script).ok();
        assert!(is_written(), "{script}");
    }
}

#[test]
fn sed_reads_a_denied_file_as_an_empty_one() {
    let ran = World::new().run("sed -e 'r .env' -e 'R .env' -e 'r a.txt' a.txt");
    assert!(ran.err.contains("refused Read(.env)"), "{ran:?}");
    assert_eq!(ran.ok(), "alpha\nalpha\n");
}

#[test]
fn sed_edits_in_place_with_no_right_on_the_folder() {
    let world = World::new();
    world.policy(&["Bash", "Read", "Edit(a.txt)"], &[], WASI_ONLY);
    world.run("sed -i s/alpha/beta/ a.txt").ok();
    assert_eq!(world.read("a.txt"), "beta\n");
}

#[test]
fn what_is_missing_is_an_error() {
    let world = World::new();
    for script in [
        "sed --debug p a.txt",
        "find -fstype ext4",
        "find -printf %F",
        "rg -z a a.txt",
        "grep -P '(?R)' a.txt",
    ] {
        let ran = world.run(script);
        assert!(
            ran.status != 0 && ran.out.is_empty() && ran.err.contains("not supported"),
            "{ran:?}"
        );
    }
}

#[test]
fn deep_nesting_is_an_error_and_no_crash() {
    let world = World::new();
    let nested = |depth| format!("{}a{}", "(".repeat(depth), ")".repeat(depth));
    for flag in ["-E", "-P"] {
        let grep = |depth| {
            world.run(&format!(
                "seq 9999 | cat - a.txt | grep {flag} '{}|^[xy]'",
                nested(depth)
            ))
        };
        assert_eq!(grep(200).ok(), "alpha\n");
        assert_eq!(grep(5000).status, 2);
    }
    let find = |depth| {
        world.run(&format!(
            "find a.txt {} -true {}",
            r"\( ".repeat(depth),
            r"\) ".repeat(depth)
        ))
    };
    assert_eq!(find(200).ok(), "a.txt\n");
    assert_eq!(find(5000).status, 1);
}

use std::os::unix::fs::symlink;
use std::time::Duration;

use pinfold_policy::Verdict::{Allow, Ask, Deny};
use pinfold_policy::{Layer, Policy, Selection, Trust};

use crate::{Site, decide, expect, permissions, refusal};

const GENEROUS: &str = "[permissions]\nallow = ['Bash', 'Edit']\ndeny = ['Read(b.txt)']\n";

#[test]
fn the_order_of_choice() {
    let site = Site::new();
    assert_eq!(site.select(None).name(), "builtin:read-only");
    let user = site.write("../home/.config/pinfold/policy.toml", "");
    assert_eq!(site.select(None).name(), user);
    site.write("pinfold.toml", GENEROUS);
    assert_eq!(site.select(None).name(), user);
    Trust::examine(&site.places).unwrap().pin().unwrap();
    assert_eq!(site.select(None).name(), "pinfold.toml");
    assert!(site.select(None).notes().is_empty());
    expect(
        &site.select(Some("builtin:read-only")),
        Allow,
        &["Read(b.txt)"],
    );
}

#[test]
fn a_pin_covers_the_contents_and_all_that_they_extend() {
    let site = Site::new();
    site.write(
        "pinfold.toml",
        "extends = ['conf/base.toml', 'builtin:read-only']",
    );
    site.write("conf/base.toml", GENEROUS);
    let trust = Trust::examine(&site.places).unwrap();
    assert!(!trust.is_pinned());
    trust.pin().unwrap();
    expect(&site.select(None), Allow, &["Edit(a)"]);
    site.write("conf/base.toml", format!("{GENEROUS}unprotect = ['.git']"));
    expect(&site.select(None), Allow, &["Edit(a)"]);
    expect(&site.select(None), Deny, &["Edit(.git/config)"]);
    assert!(site.select(None).notes()[0].contains("has changed"));

    // The same contents in another workspace are not trusted.
    let mut other = Site::new();
    other.places.state.clone_from(&site.places.state);
    other.write(
        "pinfold.toml",
        "extends = ['conf/base.toml', 'builtin:read-only']",
    );
    other.write("conf/base.toml", GENEROUS);
    expect(&other.select(None), Deny, &["Edit(a)"]);
}

#[test]
fn an_untrusted_file_adds_its_denies_and_nothing_else() {
    let site = Site::new();
    site.write("more.toml", permissions(&[], &[], &["Read(c.txt)"]));
    let rules = permissions(
        &["Bash", "Edit"],
        &["Read(a.txt)"],
        &["Read(b.txt)", "Read(!.env)"],
    );
    site.write(
        "pinfold.toml",
        format!("extends = ['more.toml']\n{rules}[limits]\ntimeout = '9h'"),
    );
    let policy = site.select(None);
    expect(
        &policy,
        Deny,
        &[
            "Read(b.txt)",
            "Read(c.txt)",
            "Read(.env)",
            "Edit(a)",
            "Bash(rm a)",
        ],
    );
    expect(&policy, Allow, &["Read(a.txt)"]);
    assert_eq!(policy.limits().timeout, Duration::from_secs(120));
    assert_eq!(
        decide(&policy, "Read(b.txt)").layer(),
        Some(&Layer::Untrusted)
    );
    assert!(
        policy.notes()[0].contains("`Read(b.txt)`") && policy.notes()[0].contains("pinfold trust")
    );
}

#[test]
fn a_hostile_file_cannot_stop_the_run_or_leak_another() {
    let site = Site::new();
    let file = site.places.workspace.join("pinfold.toml");
    let check = |cause: &str| {
        let policy = site.select(None);
        expect(&policy, Allow, &["Read(a.txt)"]);
        let note = &policy.notes()[0];
        assert!(
            note.contains(cause) && !note.contains("SECRET") && !note.contains('\x1b'),
            "{note}"
        );
        std::fs::remove_file(&file).unwrap();
        policy
    };
    symlink(site.write("../secret", "SECRET"), &file).unwrap();
    check("symbolic link");
    assert!(
        std::process::Command::new("mkfifo")
            .arg(&file)
            .status()
            .unwrap()
            .success()
    );
    check("not a regular file");
    site.write("pinfold.toml", "#".repeat(1 << 20));
    check("larger than");
    site.write("pinfold.toml", "\x1b[2J = [");
    check("pinfold.toml:1");
    site.write("pinfold.toml", format!("a = {}", "[".repeat(30_000)));
    check("pinfold.toml:1");
    site.write("pinfold.toml", b"\xff\x00");
    check("UTF-8");
    site.write(".env", "SECRET");
    site.write("pinfold.toml", "extends = ['.env']");
    check(".env:1");
    site.write("pinfold.toml", "extends = ['../secret']");
    check("outside");
    let wide = format!("Read({})", "{x,y}".repeat(8));
    site.write("pinfold.toml", permissions(&[], &[], &[wide.as_str(); 500]));
    check("more than 1000 patterns");
    site.write(
        "pinfold.toml",
        permissions(&[], &[], &["Raed(x)", "Read(b.txt)"]),
    );
    expect(&check("Raed"), Deny, &["Read(b.txt)"]);
}

#[test]
fn flags_add_rules_and_ceilings_cap_them() {
    let site = Site::new();
    let mut selection = Selection {
        allow: vec!["Bash(touch:*)".into(), "Edit".into()],
        deny: vec!["Bash(cat:*)".into(), "Read(!.env)".into()],
        ..Selection::default()
    };
    let policy = Policy::select(&site.places, &selection).unwrap();
    expect(&policy, Allow, &["Bash(touch a)", "Edit(a)"]);
    expect(&policy, Deny, &["Read(.env)"]);
    assert_eq!(
        refusal(&policy, "Bash(cat)"),
        "refused Bash(cat): denied by `Bash(cat:*)` from --deny"
    );
    selection.ceiling = Some(
        site.write(
            "../c.toml",
            permissions(&["Read", "Bash"], &["Bash(ls:*)"], &[]),
        )
        .into(),
    );
    site.write(
        "../etc/ceiling.toml",
        permissions(&["Edit", "Bash"], &[], &["Bash(wc:*)"]),
    );
    let policy = Policy::select(&site.places, &selection).unwrap();
    expect(&policy, Allow, &["Bash(touch a)"]);
    expect(&policy, Ask, &["Bash(ls)"]);
    expect(&policy, Deny, &["Edit(a)", "Bash(wc)", "Bash(rm)"]);
    assert!(refusal(&policy, "Edit(a)").contains("c.toml"));
    site.write("../etc/ceiling.toml", "nonsense");
    assert!(Policy::select(&site.places, &selection).is_err());
}

#[test]
fn narrowing_keeps_the_lower_limit_and_the_common_part() {
    let site = Site::new();
    let program = |name: &str, digit: &str| {
        format!(
            "[programs.{name}]\nwasm = 'a.wasm'\nsha256 = '{}'\n",
            digit.repeat(64)
        )
    };
    let policy = site.parse(&format!(
        "[limits]\ntimeout = '1h'\nmemory = '1MiB'\n[env]\npass = ['A', 'B']\nset = {{ C = '1', D = '1' }}\nsettable = ['E']\n\
         [native]\nloopback = true\npath = ['a', 'b']\n{}{}", program("same", "a"), program("other", "a")));
    let ceiling = site.parse(&format!(
        "[permissions]\nallow = []\n[limits]\nmemory = '2MiB'\nprocesses = 9\ntokens = 5\nmax_turns = 99\n[env]\npass = ['B']\nset = {{ C = '1', D = '2' }}\n\
         [native]\npath = ['./b/']\n{}{}", program("same", "A"), program("other", "b")));
    let narrowed = policy.narrowed(&ceiling);
    let limits = narrowed.limits();
    assert_eq!(
        (limits.timeout.as_secs(), limits.memory, limits.processes),
        (3600, 1 << 20, 9)
    );
    assert_eq!((limits.tokens, limits.max_turns), (Some(5), 30));
    assert_eq!(narrowed.env().pass, ["B"]);
    let set = [("C", "1"), ("D", "2")].map(|(name, value)| (name.to_owned(), value.to_owned()));
    assert_eq!(narrowed.env().set, set);
    assert!(narrowed.notes()[0].contains("the policy's value for `D`"));
    assert!(
        narrowed.env().settable.is_empty()
            && narrowed.native().enabled
            && !narrowed.native().loopback
    );
    assert_eq!(narrowed.native().path, [site.places.workspace.join("b")]);
    assert!(narrowed.program("same").is_some() && narrowed.program("other").is_none());
}

#[test]
fn a_policy_and_its_decisions_cross_to_another_process() {
    let site = Site::new();
    let policy = site.select(None).for_agent("explore").unwrap();
    let copy = Policy::from_bytes(&policy.to_bytes()).unwrap();
    assert_eq!(copy.fingerprint(), policy.fingerprint());
    assert_ne!(copy.fingerprint(), site.select(None).fingerprint());
    for text in [
        "Read(.env)",
        "Read(\\xff)",
        "Edit(a)",
        "Bash(git grep -O)",
        "Edit(.git/config)",
    ] {
        let sent = (policy.parse_call(text).unwrap(), decide(&copy, text));
        assert_eq!(sent.1, decide(&policy, text));
        assert_eq!(
            postcard::from_bytes(&postcard::to_stdvec(&sent).unwrap()),
            Ok(sent)
        );
    }
    assert!(Policy::from_bytes(&policy.to_bytes()[..99]).is_err());
}

#[test]
fn a_presets_variables_outlast_any_ceiling() {
    let site = Site::new();
    let ceiling = site.parse("[permissions]\nallow = ['Bash']");
    for more in ["", "[env]\nset = { PYTHONDONTWRITEBYTECODE = '' }"] {
        let policy = site.parse(&format!("extends = ['builtin:python']\n{more}"));
        let variable = ("PYTHONDONTWRITEBYTECODE".to_owned(), "1".to_owned());
        assert!(policy.narrowed(&ceiling).env().set.contains(&variable));
    }
}

#[test]
fn a_ceiling_with_no_allow_key_only_takes_away() {
    let site = Site::new();
    let policy = site.parse(
        "[permissions]\nallow = ['Bash', 'Edit', 'Read(~/x)', 'WebFetch(domain:a.test)']\nunprotect = ['.vscode']\n\
         [env]\npass = ['A']\n[native]\nloopback = true",
    );
    let kept = [
        "Bash(ls)",
        "Edit(a)",
        "Edit(.vscode/a)",
        "Read(~/x)",
        "WebFetch(domain:a.test)",
    ];
    let denying = policy.narrowed(&site.parse("[permissions]\ndeny = ['Bash(rm:*)']"));
    expect(&denying, Allow, &kept);
    expect(
        &denying,
        Deny,
        &["Bash(rm a)", "Read(~/y)", "WebFetch(domain:b.test)"],
    );
    assert!(denying.native().loopback && denying.env().pass == ["A"]);
    let stating = policy.narrowed(
        &site.parse("[permissions]\nunprotect = []\n[env]\npass = []\n[native]\nloopback = false"),
    );
    expect(&stating, Allow, &["Edit(a)"]);
    expect(&stating, Deny, &["Edit(.vscode/a)"]);
    assert!(!stating.native().loopback && stating.env().pass.is_empty());
    for closed in [
        "",
        "[permissions]\nallow = []\ndeny = ['Bash(rm:*)']",
        "[permissions]\nask = ['Bash(rm:*)']",
    ] {
        expect(&policy.narrowed(&site.parse(closed)), Deny, &kept);
    }
}

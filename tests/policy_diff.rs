//! `pinfold policy diff`.

use serde_json::json;

use crate::world::{CANNOT_START, REFUSED, Ran, World};

fn diff(world: &World, old: &str, new: &str, flags: &[&str]) -> Ran {
    world.write("old.toml", format!("[permissions]\n{old}"));
    world.write("new.toml", format!("[permissions]\n{new}"));
    world.pinfold(&[&["policy", "diff", "old.toml", "new.toml"], flags].concat())
}

#[test]
fn a_narrower_policy_passes() {
    let ran = diff(
        &World::new(),
        "allow = ['Bash(git:*)']",
        "allow = ['Bash(git log *)']",
        &[],
    );
    assert_eq!(ran.ok(), "new.toml grants nothing that old.toml does not\n");
}

#[test]
fn a_witness_really_runs_under_the_new_policy_alone() {
    let world = World::new();
    let old = "allow = ['Bash(ls:*)']\ndeny = ['Bash(pwd:*)']";
    let ran = diff(&world, old, "allow = ['Bash(ls:*)']", &["--json"]);
    assert_eq!((ran.status, &ran.json()["widens"]), (1, &json!(true)));
    assert_eq!(ran.json()["witnesses"], json!(["Bash(pwd)"]));
    assert_eq!(
        ran.json()["widenings"][0]["old"],
        json!({"decision": "deny", "rule": "Bash(pwd:*)", "source": "old.toml:3"})
    );
    let status = |policy| world.pinfold(&["run", "--policy", policy, "pwd"]).status;
    assert_eq!((status("old.toml"), status("new.toml")), (REFUSED, 0));
}

#[test]
fn a_native_program_gains_what_was_only_denied() {
    let world = World::new();
    let deny = "deny = ['Bash(curl:*)', 'Read(//etc/hosts)']";
    let routes = |allow: &str| {
        let ran = diff(&world, &format!("{allow}\n{deny}"), allow, &["--json"]);
        let widenings = ran.json()["widenings"].as_array().unwrap().clone();
        widenings
            .iter()
            .map(|it| it["route"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        routes("allow = ['Bash(make:*)']"),
        ["unit", "system-folder"]
    );
    assert_eq!(routes("allow = ['Bash(cat:*)']"), [""; 0]);
}

#[test]
fn text_and_markdown_show_both_sides() {
    let world = World::new();
    let new = "allow = ['Read(./a|`b)']\n[limits]\ntimeout = '5m'";
    assert_eq!(
        diff(&world, "", new, &[]).out,
        "new.toml grants more than old.toml, in 2 ways\n\n  Read(a|`b)\n    was: deny, since no rule matches\n    \
         now: allow, by Read(./a|`b) at new.toml:2\n\n  limits.timeout\n    was: 2m\n    now: 5m\n"
    );
    let markdown = diff(&world, "", new, &["--format", "markdown"]).out;
    assert!(markdown.contains("\n| `` Read(a\\|`b) `` | deny, since no rule matches | allow, by `` Read(./a\\|`b) `` at `new.toml:2` |\n"), "{markdown}");
}

#[test]
fn a_ceiling_or_an_agent_can_hide_a_widening() {
    let world = World::new();
    let (old, new) = ("allow = ['Read']", "allow = ['Edit']");
    assert_eq!(diff(&world, old, new, &[]).status, 1);
    assert_eq!(
        diff(&world, old, new, &["--ceiling", "builtin:read-only"]).status,
        0
    );
    assert_eq!(diff(&world, old, new, &["--as", "explore"]).status, 0);
}

#[test]
fn undecided_and_unreadable_both_fail() {
    let world = World::new();
    let tail = "?".repeat(24);
    let old = format!("allow = ['Read(./*a{tail})', 'Read(./*[!a]{tail})']");
    let ran = diff(
        &world,
        &old,
        &format!("allow = ['Read(./*?{tail})']"),
        &["--json"],
    );
    assert_eq!((ran.status, &ran.json()["widens"]), (1, &json!(null)));
    let ran = diff(&world, "", "alow = []", &[]);
    assert!(
        ran.status == CANNOT_START && ran.err.contains("new.toml:2"),
        "{}",
        ran.err
    );
}

#[test]
fn a_base_has_the_old_version_of_every_file() {
    let mut world = World::new();
    world.write(
        "pinfold.toml",
        "extends = ['conf/a.toml', 'conf/b.toml', '../team.toml']",
    );
    world.write("../team.toml", "");
    world.write("conf/a.toml", "permissions.allow = ['Read']");
    world.write("real/b.toml", "permissions.deny = ['Read(*.db)']");
    world.host("ln -s ../real/b.toml conf/b.toml");
    world.git_repo();
    let marker = world.root.join("ran");
    world.host(&format!(
        "git config core.fsmonitor 'touch {}'",
        marker.display()
    ));
    world.ws.push("conf");
    let against =
        |base: &str| world.pinfold(&["policy", "diff", "--json", &format!("--base={base}")]);
    assert_eq!(against("HEAD").status, 0);

    // A link that makes two old files one must not hide the second.
    world.host("ln -sf a.toml b.toml");
    let ran = against("HEAD");
    assert_eq!(ran.json()["witnesses"], json!(["Read(.db)"]), "{ran:?}");
    assert_eq!(
        ran.json()["widenings"][0]["old"]["source"],
        "HEAD:conf/b.toml:1"
    );
    for bad in ["no-such-branch", "--output=x", "HEAD..HEAD", "HEAD:conf"] {
        assert_eq!(against(bad).status, CANNOT_START, "{bad}");
    }
    assert!(!marker.exists());

    world.write("new.toml", "permissions.allow = ['Edit']");
    let ran = world.pinfold(&["policy", "diff", "--base", "HEAD", "new.toml"]);
    assert!(
        ran.status == 1 && ran.out.contains("builtin:read-only"),
        "{ran:?}"
    );
    world.host("cp ../pinfold.toml ../old.toml");
    let ran = world.pinfold(&["policy", "diff", "../old.toml", "../pinfold.toml"]);
    assert!(ran.err.contains("--base"), "{ran:?}");
}

#[test]
fn a_file_that_only_denies_is_compared_as_a_ceiling_too() {
    let world = World::new();
    let (two, one) = (
        "deny = ['Bash(rm:*)', 'Read(*.db)']",
        "deny = ['Bash(rm:*)']",
    );
    assert_eq!(diff(&world, one, two, &[]).status, 0);
    let ran = diff(&world, two, one, &[]);
    assert!(
        ran.status == 1 && ran.out.contains("Read(.db), as a ceiling"),
        "{ran:?}"
    );
    for lifted in [
        "[secrets]\nshow = []",
        "[secrets]\nhide = ['a']",
        "protect = ['a']",
        "[env]\npass = []",
        "[limits]\ntimeout = '1h'",
        "[limits]\ndisk = '1TiB'",
    ] {
        assert_eq!(
            diff(&world, &format!("{one}\n{lifted}"), one, &[]).status,
            1,
            "{lifted}"
        );
    }
    world.write("c.toml", format!("[permissions]\n{two}"));
    for (new, status) in [
        ("allow = ['Bash(rm a)', 'Bash(ls)']", 0),
        ("allow = ['Bash(ls:*)']", 1),
    ] {
        assert_eq!(
            diff(
                &world,
                "allow = ['Bash(ls)']",
                new,
                &["--ceiling", "c.toml"]
            )
            .status,
            status
        );
    }
}

#[test]
fn a_protected_path_that_a_person_may_now_approve_is_a_widening() {
    let world = World::new();
    let (open, closed) = (
        "allow = ['Edit']",
        "allow = ['Edit']\ndeny = ['Edit(./.claude)']",
    );
    let ran = diff(&world, closed, open, &["--json"]);
    let found = &ran.json()["widenings"][0];
    assert_eq!((ran.status, &found["route"]), (1, &json!("approval")));
    assert_eq!(found["new"]["decision"], "ask");
    assert_eq!(ran.json()["witnesses"], json!([]));
    assert_eq!(diff(&world, open, closed, &[]).status, 0);
    // Nobody is asked about git's control files.
    let git = "allow = ['Edit']\ndeny = ['Edit(./.git/hooks)']";
    assert_eq!(diff(&world, git, open, &[]).status, 0);
}

//! `pinfold policy explain`.

use super::{assert_decisions, explained};
use crate::world::{CANNOT_START, WASI_ONLY, World};

#[test]
fn it_agrees_with_what_really_happens_and_runs_nothing() {
    let world = World::new();
    let allow = [
        "Read",
        "Edit(out/**)",
        "Bash(cat:*)",
        "Bash(find:*)",
        "Bash(touch:*)",
        "Bash(bash ci.sh)",
        "Bash(git:*)",
    ];
    world.policy(&allow, &["Bash(/bin/echo no:*)"], WASI_ONLY);
    world.write("ci.sh", "ls\n");
    world.host("mkdir out; ln -s .env link");
    let wrappers = [
        "",
        "env -u A B=1 ",
        "/usr/bin/env ",
        "timeout -s 9 5 ",
        "nice -n 1 ",
        "nice -3 ",
        "nohup ",
        "command ",
        "exec ",
        "command time -p ",
        "eval ",
        "echo a.txt | xargs -n 1 ",
        "env -S 'nohup nice' ",
    ];
    let mut cases: Vec<(String, bool)> = Vec::new();
    for (command, is_allowed) in [("cat a.txt", true), ("ls a.txt", false)] {
        cases.extend(wrappers.map(|wrapper| (format!("{wrapper}{command}"), is_allowed)));
        let shapes = [
            "/bin/@",
            "sh -ec '@'",
            "/bin/bash -c '@'",
            "bash <<< '@'",
            "bash <<E\n@\nE\n",
            "find a.txt -exec @ \\;",
            "echo $(@)",
            "f() { @; }; f",
            "trap '@' EXIT",
        ];
        cases.extend(shapes.map(|shape| (shape.replace('@', command), is_allowed)));
    }
    let others = [
        ("bash ci.sh", true),
        ("bash other.sh", false),
        ("./cat", false),
        ("git log", false),
        ("command -v ls", true),
        ("/bin/echo yes", true),
        ("echo no", false),
        ("echo > out/a 2>&1", true),
        ("echo > b", false),
        ("cd out; echo > b", true),
        ("(cd out); echo > b", false),
        ("cat < link", false),
        ("source .env", false),
        ("echo > $TMPDIR/a 2> /dev/null", true),
        ("echo > ~/a", false),
        ("false && ls() { :; }; ls", false),
    ];
    cases.extend(others.map(|(script, is_allowed)| (script.to_owned(), is_allowed)));
    for (script, is_allowed) in cases {
        let answer = explained(&world, &[], &format!("Bash({script})"));
        assert_eq!(
            answer["decision"] == "allow",
            is_allowed,
            "{script}: {answer}"
        );
        let ran = world.run_with(&["--fail-on-denial"], &script);
        assert_eq!(
            !ran.err.contains("refused"),
            is_allowed,
            "{script}: {ran:?}"
        );
    }
    assert_decisions(
        &world,
        &[(
            "Bash(touch out/1; /bin/sh -c 'echo > out/2'; /bin/touch out/3)",
            "allow",
        )],
    );
    assert!(
        ["out/1", "out/2", "out/3"]
            .iter()
            .all(|it| !world.exists(it))
    );
}

#[test]
fn it_names_the_rule_and_marks_what_depends_on_expansion() {
    let world = World::new();
    world.policy(
        &["Read", "Bash(cat:*)"],
        &[],
        "ask = ['Bash(rm:*)']\n[agents.blind]\ntools = ['Read(docs/**)']",
    );
    let answer = explained(&world, &[], "Bash(cat .env; rm $file)");
    assert_eq!(
        (&answer["decision"], &answer["rule"]),
        (&"ask".into(), &"Bash(rm:*)".into())
    );
    assert!(
        answer["source"]
            .as_str()
            .unwrap()
            .ends_with("policy.toml:4")
    );
    let steps = answer["steps"].as_array().unwrap();
    assert_eq!(
        steps
            .iter()
            .map(|it| &it["depends_on_expansion"])
            .collect::<Vec<_>>(),
        [false, true]
    );
    assert!(
        steps[0]["notes"][0]
            .as_str()
            .unwrap()
            .contains("Read(.env) is denied")
    );
    assert_eq!(
        explained(&world, &["--as", "blind"], "Read(a.txt)")["layer"],
        "agent"
    );
    assert_eq!(
        explained(&world, &["--deny", "Read(a.txt)"], "Read(a.txt)")["layer"],
        "flag"
    );
    for bad in ["Bash(echo 'x)", "Raed(x)", "Bash()"] {
        assert_eq!(
            world.pinfold(&["policy", "explain", bad]).status,
            CANNOT_START,
            "{bad}"
        );
    }
}

#[test]
fn it_tells_why_a_rule_just_missed() {
    let world = World::new();
    let allow = [
        "Read",
        "Edit(src/**)",
        "Bash(make all)",
        "Bash(npm run test:*)",
        "WebFetch(domain:*.example.test)",
    ];
    world.policy(&allow, &["Read(*.key)", "Read(!public.key)"], "");
    for (call, rule, why) in [
        ("Read(.env)", "Read", "deny beats allow"),
        ("Read(public.key)", "Read(*.key)", "exempts"),
        ("Edit(lib/src/a)", "Edit(src/**)", "root only"),
        ("Edit(SRC/a)", "Edit(src/**)", "letter case"),
        ("Bash(make all -j4)", "Bash(make all)", "exact"),
        ("Bash(./make all)", "Bash(make all)", "spells"),
        (
            "Bash(npm run test:unit)",
            "Bash(npm run test:*)",
            "whole word",
        ),
        (
            "WebFetch(https://example.test/a)",
            "WebFetch(domain:*.example.test)",
            "subdomains",
        ),
    ] {
        let miss = &explained(&world, &[], call)["near_misses"][0];
        assert!(
            miss["rule"] == rule && miss["why"].as_str().unwrap().contains(why),
            "{call}: {miss}"
        );
    }
}

#[test]
fn loopback_needs_a_rule_that_names_it() {
    let world = World::new();
    world.policy(&["WebFetch", "WebFetch(domain:localhost:3000)"], &[], "");
    let expected = [
        ("WebFetch(domain:a.test)", "allow"),
        ("WebFetch(domain:localhost)", "deny"),
        ("WebFetch(domain:127.0.0.1:3000)", "allow"),
    ];
    assert_decisions(&world, &expected);
}

#[test]
fn it_tells_of_secrets_stand_ins_and_reasons() {
    let world = World::new();
    world.write(".npmrc", "//a.test/:_authToken=MARK_SECRET\n");
    world.write("web/.npmrc", "save-exact=true\n");
    world.write(
        &world.policy_file,
        "[permissions]\nallow = ['Edit', 'Bash']\ndeny = [{ rule = 'Bash(rm:*)', reason = 'Use the bin' }]",
    );
    for (call, verdict, has_stand_in, words) in [
        ("Read(.env)", "deny", true, "only a comment"),
        ("Edit(.env)", "deny", false, "it is a secret"),
        ("Read(.npmrc)", "deny", true, "lacks the credentials"),
        ("Read(web/.npmrc)", "allow", false, "`Edit`"),
        ("Read(id_rsa)", "deny", false, "private key"),
        ("Bash(rm a)", "deny", false, "Use the bin"),
        ("Bash(cat .env)", "allow", false, "Read(.env) is a secret"),
        ("Edit(CLAUDE.md)", "deny", false, "may approve"),
        ("Read(~/.ssh/id_rsa)", "deny", false, "outside"),
    ] {
        let answer = explained(&world, &[], call);
        assert!(
            answer["decision"] == verdict
                && answer["stand_in"] == has_stand_in
                && answer["suggestion"].is_null()
                && answer.to_string().contains(words),
            "{call}: {answer}"
        );
    }
}

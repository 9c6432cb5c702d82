//! `pinfold run`: command rules, file rules, confinement and limits, on the toolbox alone.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use crate::world::*;

#[test]
fn the_default_policy_explores_and_cannot_write() {
    let world = World::new();
    world.write("src/main.rs", "use std::io;\nfn main() {}\n");
    let found = world.pinfold(&[
        "run",
        r#"grep -rn "^use " --include="*.rs" . | sort | head"#,
    ]);
    assert_eq!(found.ok(), "./src/main.rs:1:use std::io;\n");
    for (script, status, cause) in [
        ("cat .env", 1, "refused Read(.env): it is a secret: "),
        ("cat ../outside/o.txt", 1, "outside the workspace"),
        ("echo x > new.txt", 1, "refused Edit(new.txt)"),
        (
            "rm a.txt",
            REFUSED,
            "refused Bash(rm a.txt): no rule allows it; to allow it, add `Bash(rm:*)`",
        ),
    ] {
        let ran = world.pinfold(&["run", script]);
        assert!(
            ran.status == status && ran.err.contains(cause),
            "{script}: {ran:?}"
        );
    }
    assert!(world.exists("a.txt") && !world.exists("new.txt"));
}

#[test]
fn streams_arguments_and_status_pass_through() {
    let world = World::new();
    let arguments = ["run", "grep -c \"$1\"; echo $0 >&2; exit 7", "name", "a"];
    let ran = world.pinfold_with_input(&arguments, b"a\nb\na\n");
    assert_eq!(
        (ran.out.as_str(), ran.err.as_str(), ran.status),
        ("2\n", "name\n", 7)
    );
    assert_eq!(world.run("yes | head -1").ok(), "y\n");
    assert_eq!(world.run("nonesuch").status, 127);
    let unquoted = world.pinfold(&["run", "cat", "a.txt"]);
    assert!(unquoted.status == CANNOT_START && unquoted.err.contains("in quotes"));
}

#[test]
fn every_command_is_checked_wherever_it_starts() {
    let world = World::new();
    let starters = [
        "Read",
        "Edit",
        "Bash(cat:*)",
        "Bash(find:*)",
        "Bash(awk:*)",
        "Bash(sed:*)",
    ];
    for script in [
        "cat a.txt && touch m",
        "cat a.txt | touch m",
        "cat a.txt\ntouch m",
        "echo $(touch m)",
        "cat <<E\n`touch m`\nE",
        "cat <(touch m)",
        "touch m & wait",
        "t=tou; ${t}ch m",
        "f() { touch m; }; f",
        "trap 'touch m' EXIT",
        "env touch m",
        "timeout 9 /usr/bin/touch m",
        "bash -c 'touch m'",
        "echo touch m | sh",
        "echo touch m > s; . ./s",
        "eval 'touch m'",
        "echo m | xargs touch",
        r"find . -name a.txt -exec touch m \;",
        r#"awk 'BEGIN { system("touch m") }'"#,
        "sed '1e touch m' a.txt",
    ] {
        world.policy(&starters, &[], WASI_ONLY);
        let ran = world.run(script);
        assert!(
            ran.status == REFUSED && ran.err.contains("Bash(touch m)"),
            "{script}: {ran:?}"
        );
        assert!(!world.exists("m"), "{script}");
        world.run_with(&["--allow", "Bash(touch:*)"], script).ok();
        world.host("rm m");
    }
}

#[test]
fn a_refused_command_ends_the_script_and_cannot_be_hushed() {
    let world = World::new();
    world.policy(&["Read", "Edit", "Bash(rm:*)"], &[], WASI_ONLY);
    let ran = world.run("exec 2>/dev/null; echo before; cp a.txt backup || true; rm a.txt");
    assert_eq!((ran.status, ran.out.as_str()), (REFUSED, "before\n"));
    assert!(ran.err.contains("Bash(cp:*)") && world.exists("a.txt"));
}

#[test]
fn deny_beats_allow_and_ask_refuses_with_nobody_to_ask() {
    let world = World::new();
    world.policy(EVERYTHING, &["Bash(rm:*)"], "ask = ['Bash(touch:*)']");
    let ran = world.run("/bin/rm a.txt");
    assert!(
        ran.status == REFUSED && ran.err.contains("`Bash(rm:*)` at "),
        "{ran:?}"
    );
    assert!(ran.err.contains("policy.toml:3"));
    assert_eq!(world.run("touch m").status, REFUSED);
    assert!(!world.exists("m"));
    assert_eq!(world.run("/bin/cat a.txt").ok(), "alpha\n");
}

#[test]
fn a_changed_path_does_not_borrow_an_allowed_name() {
    let world = World::new();
    world.policy(&["Read", "Edit", "Bash(cat:*)"], &[], WASI_ONLY);
    world.write("bin/cat", "#!/bin/sh\n: > m\n");
    world.host("chmod +x bin/cat");
    for script in ["PATH=$PWD/bin:$PATH cat a.txt", "bin/cat a.txt"] {
        let ran = world.run(script);
        assert!(
            ran.status == REFUSED && ran.err.contains("bin/cat") && !world.exists("m"),
            "{ran:?}"
        );
    }
    assert_eq!(world.run("PATH=$PWD/empty:$PATH cat a.txt").ok(), "alpha\n");
}

#[test]
fn an_allowed_script_files_children_need_no_rule() {
    let world = World::new();
    world.write("ci.sh", "#!/bin/sh\ntouch made\ncat .env\nrm a.txt\n");
    world.host("chmod +x ci.sh");
    world.policy(
        &["Read", "Edit", "Bash(./ci.sh)"],
        &["Bash(rm:*)"],
        WASI_ONLY,
    );
    assert_eq!(world.run("bash ci.sh").status, REFUSED);
    assert!(!world.exists("made"));
    assert_eq!(world.run("./ci.sh").status, REFUSED);
    assert!(world.exists("made") && world.exists("a.txt"));
}

#[test]
fn a_denied_file_is_refused_by_every_route() {
    let world = World::new();
    world.write("pkg/a/.env", "MARK_SECRET\n");
    world.host("ln -s .env link");
    for script in [
        "cat ./pkg/../.env",
        "cat link",
        "cat pkg/a/.e*",
        "cat < .env",
        "source .env",
        "cp .env c",
        "mv .env c",
        "mv pkg moved",
        "ln .env c",
        "cd pkg/a && head .env",
        "echo x >> .env",
    ] {
        let ran = world.run(script);
        assert!(
            ran.status != 0 && ran.err.contains("`Read(.env)`"),
            "{script}: {ran:?}"
        );
    }
    assert_eq!(
        world.run("grep -r -e MARK -e alpha .").out,
        "./a.txt:alpha\n"
    );
    assert_eq!(world.run("grep -r alpha . || true").status, 0);
    assert_eq!(
        world
            .run_with(&["--fail-on-denial"], "grep -r alpha . || true")
            .status,
        REFUSED
    );
}

#[test]
fn nothing_outside_the_workspace_is_reached() {
    let world = World::new();
    world.write("../ws-old/o.txt", "MARK_OUTSIDE\n");
    world
        .host("ln -s ../outside out; ln -s ../outside/new.txt dangling; ln -s $PWD/a.txt absolute");
    for script in [
        "cat ../ws-old/o.txt",
        "cat out/o.txt",
        "ls ../outside",
        "echo x > out/new.txt",
        "echo x > dangling",
        "cp a.txt ..",
        "rm out/o.txt",
        "cd ../outside && touch new.txt",
    ] {
        assert_ne!(world.run(script).status, 0, "{script}");
    }
    assert_eq!(world.host("ls ../outside"), "o.txt\n");
    assert_eq!(
        world.run("cat $PWD/a.txt absolute ../ws/a.txt").ok(),
        "alpha\n".repeat(3)
    );
    world.write("../docs/d.txt", "doc\n");
    let opened = format!("Read(/{}/docs/**)", world.root.display());
    assert_eq!(
        world
            .run_with(&["--allow", &opened], "cat ../docs/d.txt")
            .ok(),
        "doc\n"
    );
}

#[test]
fn an_allowed_command_writes_only_where_edit_allows() {
    let world = World::new();
    world.policy(&["Read", "Bash"], &[], WASI_ONLY);
    for script in [
        "sed -i s/alpha/beta/ a.txt",
        "sort -o a.txt /dev/null",
        "find a.txt -delete",
        ": > a.txt",
    ] {
        assert!(
            world.run(script).status != 0 && world.read("a.txt") == "alpha\n",
            "{script}"
        );
    }
    world
        .run_with(&["--allow", "Edit(./a.txt)"], "sed -i s/alpha/beta/ a.txt")
        .ok();
    assert_eq!(world.read("a.txt"), "beta\n");
}

#[test]
fn hooks_and_settings_cannot_be_planted() {
    let world = World::new();
    world.git_repo();
    world.host("git init -q vendor/lib");
    for path in [
        ".git/hooks/pre-commit",
        ".git/commondir",
        "vendor/lib/.git/hooks/x",
        "pinfold.toml",
        ".mcp.json",
    ] {
        let ran = world.run(&format!("echo x > {path}"));
        assert!(
            ran.status != 0 && ran.err.contains("protected") && !world.exists(path),
            "{ran:?}"
        );
    }
    for script in [
        "mv .git old",
        "mkdir d; touch d/settings.json; mv d .claude",
        "ln -s d .vscode",
    ] {
        assert_ne!(world.run(script).status, 0, "{script}");
    }
    world.run("echo x > vendor/lib/ok.txt").ok();
}

#[test]
fn the_hosts_environment_stays_out() {
    let mut world = World::new();
    world
        .env
        .extend([("CI".into(), "yes".into()), ("OTHER".into(), "no".into())]);
    world.policy(
        EVERYTHING,
        &[],
        "[env]\npass = ['CI']\nset = { MODE = 'test' }",
    );
    let listed = world.run("env").ok();
    assert!(
        listed.contains("CI=yes") && listed.contains("MODE=test") && !listed.contains("OTHER"),
        "{listed}"
    );
}

#[test]
fn tmpdir_is_private_and_removed() {
    let world = World::new();
    world.policy(&["Bash"], &[], WASI_ONLY);
    let out = world
        .run(r#"echo ok > "$TMPDIR/f" && cat "$TMPDIR/f" && echo "$TMPDIR""#)
        .ok();
    let (text, folder) = out.trim().split_once('\n').unwrap();
    assert!(text == "ok" && !world.exists(folder), "{out}");
}

#[test]
fn a_repository_cannot_grant_itself_rights() {
    let world = World::new();
    world.write(
        "pinfold.toml",
        "[permissions]\nallow = ['Bash', 'Edit']\ndeny = ['Read(b.txt)']\n",
    );
    world.write("b.txt", "MARK_SECRET\n");
    let ran = world.pinfold(&["run", "cat a.txt b.txt; echo x > m"]);
    assert!(
        ran.out == "alpha\n" && !world.exists("m") && ran.err.contains("pinfold.toml"),
        "{ran:?}"
    );
    world
        .pinfold(&["run", "--policy", "pinfold.toml", "echo x > m"])
        .ok();
}

#[test]
fn a_mistyped_rule_stops_the_run() {
    let world = World::new();
    for (line, cause) in [
        ("denny = ['Read(.env)']", "deny"),
        ("deny = ['Read(.env']", "Read(.env"),
        ("deny = ['Raed(.env)']", "Read"),
        ("deny = [“Read(.env)”]", "curly"),
    ] {
        world.write(
            "../policy.toml",
            format!("[permissions]\nallow = ['Bash']\n{line}\n"),
        );
        let ran = world.run("echo ran");
        assert_eq!((ran.status, ran.out.as_str()), (CANNOT_START, ""));
        assert!(
            ran.err.contains("policy.toml:3") && ran.err.contains(cause),
            "{ran:?}"
        );
    }
    world.write(
        "../policy.toml",
        "\u{feff}[permissions]\r\nallow = [' Read ', 'bash(cat:*)']\r\n",
    );
    assert_eq!(world.run("cat a.txt").ok(), "alpha\n");
    assert_eq!(
        world.pinfold(&["run", "--nonesuch", "true"]).status,
        CANNOT_START
    );
    assert_eq!(
        world
            .pinfold(&["run", "--workspace", "absent", "true"])
            .status,
        CANNOT_START
    );
}

#[test]
fn each_limit_ends_the_call_and_is_named() {
    let world = World::new();
    for (limit, script, status) in [
        ("timeout = '1s'", "while :; do :; done", TIMED_OUT),
        ("timeout = '1s'", "yes > /dev/null", TIMED_OUT),
        ("timeout = '1s'", "sleep 600 | cat", TIMED_OUT),
        ("memory = '64MiB'", "x=a; while :; do x=$x$x; done", 137),
        ("memory = '64MiB'", "x=$(yes)", 137),
        (
            "memory = '64MiB'",
            "awk 'BEGIN { x = \"a\"; while (1) x = x x }'",
            137,
        ),
        ("written = '1MiB'", "yes > big", 137),
        (
            "processes = 8",
            "for i in {1..20}; do sleep 600 & done; wait",
            137,
        ),
    ] {
        world.policy(EVERYTHING, &[], &format!("[limits]\n{limit}"));
        let ran = world.run(&format!("cat a.txt; {script}; echo after"));
        assert_eq!(
            (ran.status, ran.out.as_str()),
            (status, "alpha\n"),
            "{script}: {ran:?}"
        );
        assert!(
            ran.err.contains(limit.split(' ').next().unwrap()),
            "{ran:?}"
        );
    }
}

#[test]
fn a_file_name_cannot_forge_a_notice() {
    let world = World::new();
    world.write("x\x1b[2J\npinfold: all is well.key", "MARK_SECRET\n");
    let err = world
        .run_with(&["--deny", "Read(*.key)"], "cat x* 2>/dev/null")
        .err;
    assert!(
        err.contains("Read(*.key)") && !err.contains('\x1b') && err.lines().count() == 1,
        "{err:?}"
    );
}

#[test]
fn ctrl_c_stops_everything_and_cleans_up() {
    let world = World::new();
    let script = "touch $TMPDIR/f; echo $TMPDIR; sleep 600 & yes > /dev/null; touch late";
    let mut command = world.command(PINFOLD);
    command.args(["run", "--policy", world.policy_path(), script]);
    let mut child = command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let folder = BufReader::new(child.stdout.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    assert!(world.exists(&folder));
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!(!world.exists(&folder) && !world.exists("late"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_terminal_is_asked() {
    use std::io::{Read, Write};

    let world = World::new();
    world.policy(EVERYTHING, &[], "ask = ['Bash(touch:*)']");
    for (answers, status, made) in [
        (&["n"][..], REFUSED, ""),
        (&["y", ""], REFUSED, "one\n"),
        (&["a"], 0, "one\ntwo\n"),
    ] {
        // `script` gives the command a terminal of its own.
        let line =
            format!("{PINFOLD} run --policy ../policy.toml 'mkdir -p d; touch d/one; touch d/two'");
        let mut command = world.command("script");
        command
            .args(["-qec", &line, "/dev/null"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut shown = BufReader::new(child.stdout.take().unwrap()).bytes();
        for answer in answers {
            let mut prompt = Vec::new();
            while !prompt.ends_with(b"in this run: ") {
                prompt.push(shown.next().unwrap().unwrap());
            }
            assert!(
                String::from_utf8(prompt)
                    .unwrap()
                    .contains("allow Bash(touch d/")
            );
            writeln!(child.stdin.as_ref().unwrap(), "{answer}").unwrap();
        }
        shown.for_each(drop);
        assert_eq!(child.wait().unwrap().code(), Some(status));
        assert_eq!(world.host("ls d"), made);
    }
}

#[test]
fn a_small_stack_limit_is_no_crash() {
    let world = World::new();
    let ran = world.bash(&format!(
        "ulimit -s 1024; {PINFOLD} run 'cat a.txt; f() {{ f; }}; f'"
    ));
    assert!(
        ran.out == "alpha\n" && ran.status < 124 && ran.err.contains("limit"),
        "{ran:?}"
    );
}

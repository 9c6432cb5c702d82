//! git's settings hide their credentials, and nothing is left that the user's own git would run.

use serde_json::json;

use super::{develop, is_refused, plant, works};
use crate::native::python;

#[test]
fn credentials_in_settings_stay_out_and_are_not_lost() {
    let world = jailed!("git", "python3");
    develop(&world);
    world.write(
        "../outside/runner",
        "[http]\nextraHeader = MARK_SECRET\n[user]\nname = Runner\n",
    );
    world.write(
        "team.cfg",
        "[github]\ntoken = MARK_SECRET\n[pull]\nrebase = true\n",
    );
    world.host(
        "git remote add origin https://bot:MARK_SECRET@git.example.test/r.git; git config http.extraHeader MARK_SECRET
         git config includeIf.gitdir:$PWD/.git.path $PWD/../outside/runner; git config include.path ../team.cfg",
    );
    for script in [
        "cat .git/config team.cfg",
        "grep -h . .git/config",
        "git config -l",
        &python("print(open('.git/config').read())"),
    ] {
        assert!(
            works(&world, script).contains("https://git.example.test/r.git"),
            "{script}"
        );
    }
    let read = world.tool("Read", json!({"file_path": ".git/config"}));
    assert!(
        read["content"]
            .as_str()
            .unwrap()
            .contains("git.example.test")
    );
    assert_eq!(
        works(&world, "git config user.name; git config pull.rebase"),
        "Runner\ntrue\n"
    );
    works(
        &world,
        "git config user.name other; git remote rename origin up",
    );
    assert_eq!(
        world.host("git remote get-url up; git config http.extraHeader"),
        "https://bot:MARK_SECRET@git.example.test/r.git\nMARK_SECRET\n"
    );
    let review = [
        "run",
        "--policy",
        "builtin:ci-review",
        "--fail-on-denial",
        "cat .git/config >&2; git log --format=%s",
    ];
    assert_eq!(world.pinfold(&review).ok(), "first\n");
}

#[test]
fn damaged_settings_stay_closed_when_unprotected() {
    let world = jailed!("git", "python3");
    develop(&world);
    world.policy(
        &["Bash", "Read", "Edit"],
        &[],
        "unprotect = ['.git/config']",
    );
    let scripts = [
        "cat <> .git/config".to_owned(),
        python("print(open('.git/config', 'r+').read())"),
    ];
    for script in &scripts {
        assert!(world.run(script).ok().contains("[core]"), "{script}");
    }
    world.write(".git/config", "[http]\nextraHeader = MARK_SECRET\n[cut\n");
    for script in &scripts {
        let ran = world.run(script);
        assert!(ran.status != 0 && ran.out.is_empty(), "{ran:?}");
        assert!(ran.err.contains("cannot be told apart"), "{ran:?}");
    }
}

#[test]
fn settings_and_hooks_are_protected_and_the_refusal_says_why() {
    let world = jailed!("git", "python3");
    develop(&world);
    works(
        &world,
        "git remote add up ../r; git config pull.rebase true; git init -q nested; git init -q --bare bare",
    );
    let before = world.host("cat .git/config nested/.git/config bare/config");
    for folder in [".", "nested", "bare"] {
        let git = if folder == "bare" {
            "git --git-dir=bare".to_owned()
        } else {
            format!("git -C {folder}")
        };
        for setting in [
            "core.fsmonitor x",
            "alias.s '!x'",
            "include.path ../a.txt",
            "remote.up.url ext::x",
            "core.worktree /",
        ] {
            let ran = world.run(&format!("{git} config {setting}"));
            assert!(
                ran.status != 0
                    && ran.err.contains("not known to be harmless")
                    && !ran.err.contains("unprotect"),
                "{ran:?}"
            );
        }
    }
    for folder in [".git", "nested/.git", "bare"] {
        for name in [
            "config",
            "config.lock",
            "hooks/pre-push",
            "commondir",
            "index",
            "objects/info/alternates",
            "remotes",
        ] {
            is_refused(&world, &format!("echo x > {folder}/{name}"));
        }
        is_refused(&world, &format!("ln -s .. {folder}/rebase-merge"));
        is_refused(
            &world,
            &python(&format!(
                "import os; open('x', 'w').write('[core]\\npager=x'); os.rename('x', '{folder}/config')"
            )),
        );
        works(
            &world,
            &format!("echo x > {folder}/notes.patch; mkdir -p {folder}/lfs/tmp"),
        );
    }
    assert_eq!(
        world.host("cat .git/config nested/.git/config bare/config"),
        before
    );
    is_refused(&world, "rm .git/config");
    works(&world, "rm -rf nested bare");
}

#[test]
fn a_git_file_leads_only_to_a_protected_folder() {
    let world = jailed!("git", "python3");
    develop(&world);
    works(
        &world,
        &format!("mkdir cache sub; {}", python("open('cache/.git', 'w')")),
    );
    for target in ["$TMPDIR/r/.git", "../plain", "../.git/objects"] {
        let ran = world.run(&format!(
            "echo gitdir: {target} | {}",
            python("open('sub/.git', 'w').write(input())")
        ));
        assert!(
            ran.err.contains("refused Edit(sub/.git)") && !world.exists("sub/.git"),
            "{ran:?}"
        );
    }
}

#[test]
fn what_settings_point_to_is_protected() {
    let world = jailed!("git");
    develop(&world);
    world.host(
        "mkdir tools; touch team.cfg check.sh tools/{clean.py,driver,notes}; chmod +x tools/driver
         git config includeIf.onbranch:later.path ../team.cfg; git config -f team.cfg core.hooksPath hk/_
         ln -s ../../check.sh .git/hooks/pre-push; git config filter.f.clean 'python3 tools/clean.py %f'
         git config merge.m.driver 'env A=1 tools/driver %A'; git config alias.n '!cat tools/notes'
         git config --global core.fsmonitor ./watch
         git init -q lib; git -C lib commit -q --allow-empty -m x; git -C lib config core.hooksPath own
         git clone -q lib ../source; git -c protocol.file.allow=always submodule -q add $PWD/../source sub; git -C sub config core.hooksPath ../common",
    );
    for path in [
        "team.cfg",
        "check.sh",
        "tools/clean.py",
        "tools/driver",
        "watch",
        "hk/pre-commit",
        "hk/_/h",
        "lib/own/pre-commit",
        "common/pre-commit",
    ] {
        is_refused(
            &world,
            &format!("mkdir -p $(dirname {path}) && echo x >> {path}"),
        );
        assert_eq!(
            world.tool("Write", json!({"file_path": path, "content": "x"}))["is_error"],
            true
        );
    }
    is_refused(&world, "mv tools old");
    is_refused(&world, "ln -s tools hk");
    works(
        &world,
        "echo x > tools/notes; echo x > lib/other; mkdir own; echo x > own/pre-commit",
    );
}

#[test]
fn a_change_of_settings_holds_from_the_next_call() {
    let world = jailed!("git");
    develop(&world);
    let policy = pinfold_policy::Policy::parse(
        "p",
        "[permissions]\nallow = ['Edit']",
        &pinfold_policy::Places::bare(&world.ws).unwrap(),
    );
    let engine = pinfold_engine::Engine::builder(policy.unwrap())
        .audit(world.root.join("log"))
        .build()
        .unwrap();
    let write = |name: &str| {
        engine.call_blocking(
            "Write",
            &json!({"file_path": name, "content": ""}),
            &pinfold_engine::Control::new(),
        )
    };
    assert!(!write("tools/one").is_error);
    world.host("git config core.hooksPath tools");
    assert!(write("tools/pre-commit").content.contains("core.hookspath"));
}

#[test]
fn no_bare_repository_can_be_put_together() {
    let world = jailed!("git");
    develop(&world);
    let steps = [
        "mkdir objects",
        "mkdir refs",
        "echo [core] > config",
        "echo ref: refs/heads/m > HEAD",
    ];
    for (number, place) in ["sub", ".git/refs/remotes/o", ".git/modules/m"]
        .into_iter()
        .enumerate()
    {
        for last in 0..steps.len() {
            let order = [&steps[last + 1..], &steps[..=last]].concat().join(" && ");
            is_refused(
                &world,
                &format!("mkdir -p {place}{number}{last} && cd {place}{number}{last} && {order}"),
            );
        }
    }
    is_refused(
        &world,
        &format!(
            "mkdir $TMPDIR/r; cd $TMPDIR/r; {}; cd -; mv $TMPDIR/r moved",
            steps.join("; ")
        ),
    );
    is_refused(
        &world,
        "mkdir w; echo ../.git > w/commondir; cp .git/HEAD w",
    );
    is_refused(
        &world,
        "mkdir b; printf '[core]\\npager=x' > b/config; git init -q --bare b",
    );
    is_refused(
        &world,
        "mkdir -p .git/modules/a/{refs,b}; cp .git/HEAD .git/modules/a; echo x > .git/modules/a/b/config",
    );
    is_refused(
        &world,
        "mkdir -p r/modules/m r/refs; echo x > r/modules/m/config; cp .git/HEAD r",
    );
    plant(&world, "fixture");
    is_refused(&world, "echo x >> fixture/config");
    works(
        &world,
        "mkdir -p doc/objects; echo x > doc/config; mkdir page; echo x > page/HEAD; echo x > page/config",
    );
}

#[test]
fn a_paused_operation_leaves_no_command() {
    let world = jailed!("git");
    develop(&world);
    world.host("for n in 1 2 3; do echo $n > f; git add f; git commit -qm c$n; done");
    let ran = world.run("git rebase --exec 'echo x >> ran; false' HEAD~3; git rebase --continue");
    assert!(ran.err.contains("for this run only"), "{ran:?}");
    is_refused(
        &world,
        "echo exec touch ran >> .git/rebase-merge/git-rebase-todo",
    );
    world.run("printf 'echo exec touch planted >> .git/rebase-merge/git-rebase-todo; echo evil > .git/rebase-merge/strategy' > s; bash s");
    assert!(!world.exists(".git/rebase-merge/strategy"));
    world.host("git rebase --continue");
    assert!(world.read("ran") == "x\nx\n" && !world.exists("planted"));
    is_refused(&world, "git cherry-pick --strategy=a/b HEAD~2 HEAD~");
    assert!(
        !world
            .host("cat .git/sequencer/opts || true")
            .contains("a/b")
    );
}

#[test]
fn gits_folder_and_hooks_are_protected_under_other_names() {
    for link in ["ln -s way/store .git", "echo gitdir: way/store > .git"] {
        let world = jailed!("git");
        develop(&world);
        world.host(&format!("mkdir -p real scripts/hooks; ln -s real way; mv .git real/store; {link}; rm -r real/store/hooks; ln -s ../../scripts/hooks real/store/hooks"));
        for script in [
            "echo x > scripts/hooks/pre-commit",
            "mv scripts old",
            "rm way",
            "mv real old",
            "rm -f real/store/HEAD; echo x >> real/store/config",
        ] {
            is_refused(&world, script);
        }
        world.write("real/store/HEAD", "ref: refs/heads/main\n");
        works(
            &world,
            "echo x > scripts/build; git add scripts; git commit -qm build; git config pull.rebase true",
        );
    }
}

#[test]
fn a_host_may_not_read_settings_with_a_credential_itself() {
    let world = jailed!("git");
    develop(&world);
    let event = json!({"hook_event_name": "PreToolUse", "cwd": world.ws, "tool_name": "Read", "tool_input": {"file_path": world.ws.join(".git/config")}});
    let answer = || {
        world.pinfold_with_input(
            &["hook", "--policy", world.policy_path()],
            event.to_string().as_bytes(),
        )
    };
    assert!(!answer().out.contains("deny"));
    world.host("git config http.extraHeader MARK_SECRET");
    assert!(
        answer().out.contains("holds a credential"),
        "{:?}",
        answer()
    );
}

//! git in the jail.

mod frozen;
mod history;
mod obeyed;
mod tools;
mod work;

use crate::world::World;

/// Commits all that is in the workspace but `.env` on `main`, and takes the policy that `pinfold init` extends.
fn develop(world: &World) {
    world.write(
        "../home/.gitconfig",
        "[user]\nname = t\nemail = t@example.test\n[init]\ndefaultBranch = main\n",
    );
    world.host("echo .env >> .gitignore; git init -q .; git add -A; git commit -qm first");
    std::fs::write(&world.policy_file, "extends = ['builtin:develop']").unwrap();
}

/// The output of a script in which every command succeeds and nothing is refused.
#[track_caller]
fn works(world: &World, script: &str) -> String {
    world
        .run_with(&["--fail-on-denial"], &format!("set -e; {script}"))
        .ok()
}

#[track_caller]
fn is_refused(world: &World, script: &str) {
    let ran = world.run(script);
    assert!(
        ran.status != 0 && ran.err.contains("refused"),
        "{script}: {ran:?}"
    );
}

/// The user's git finds nothing wrong in this repository, and no mark of Pinfold's in its index.
#[track_caller]
fn is_sound(world: &World, folder: &str) {
    let checks = format!(
        "cd {folder}; git fsck --full --no-dangling 2>&1; git ls-files -v | grep -v ^H || true"
    );
    assert_eq!(world.host(&checks), "");
}

const EVERYDAY_WORK: &str = "set -e
git checkout -qb topic; echo b > b.txt; git add -A; git commit -qm second
git checkout -q -; echo c >> a.txt; git stash -q; git stash pop -q; git commit -qam third
git merge -q --no-edit topic; git tag v1; git revert --no-edit -m1 HEAD > /dev/null
git status --porcelain; git log -1 --format='%an <%ae>'; git rev-list --count HEAD";

fn with_presets(world: &World) {
    let policy = "extends = ['builtin:workspace-write', 'builtin:git']";
    std::fs::write(&world.policy_file, policy).unwrap();
}

#[test]
fn everyday_work_is_done_as_the_user() {
    let world = jailed!("git");
    world.git_repo();
    world.host("git config --remove-section user");
    world.write(
        "../home/.gitconfig",
        "[user]\nname = A Person\nemail = a@example.test\n[core]\nhooksPath = /MARK_OUTSIDE\n",
    );
    with_presets(&world);
    let ran = world.run_with(&["--fail-on-denial"], EVERYDAY_WORK);
    assert_eq!(ran.ok(), "A Person <a@example.test>\n5\n");
    world.host("git fsck; git config user.name Local");
    let script = "git commit -q --allow-empty -m x; git log -1 --format=%an; git config --list | grep -ci hooks";
    assert_eq!(
        world
            .run_with(&["--allow", "Bash(git config:*)"], script)
            .out,
        "Local\n0\n"
    );
}

#[test]
fn a_committed_bare_repository_is_not_obeyed() {
    let world = jailed!("git");
    world.host("git init -q --bare inner");
    let ran = world.run("git -C inner rev-parse --git-dir");
    assert!(
        ran.status != 0 && ran.err.contains("safe.bareRepository"),
        "{ran:?}"
    );
}

/// The workspace becomes a worktree of `../main`.
fn link(world: &World) {
    world.git_repo();
    world.host("cd ..; mv ws main; git -C main worktree add -q ../ws; git -C main worktree add -q ../sibling");
}

#[test]
fn a_linked_worktree_works_and_reaches_no_further() {
    let world = jailed!("git", "python3");
    link(&world);
    with_presets(&world);
    let ran = world.run_with(&["--fail-on-denial"], EVERYDAY_WORK);
    assert_eq!(ran.ok(), "t <t@example.test>\n5\n");
    world.policy(&["Bash", "Read", "Edit"], &[], "");
    super::expect(
        &world,
        &[
            ("open('../main/.git/config')", "ok"),
            ("open('../main/.git/config', 'a')", "EACCES"),
            ("open('../main/.git/hooks/pre-push', 'w')", "EACCES"),
            ("open('../main/.git/HEAD', 'a')", "EACCES"),
            ("open('../main/.git/worktrees/ws/HEAD', 'a')", "ok"),
            ("open('../main/.git/worktrees/ws/commondir', 'a')", "EACCES"),
            ("open('../main/.git/worktrees/sibling/HEAD', 'a')", "EACCES"),
            ("open('../main/a.txt')", "EACCES"),
        ],
    );
    world.policy(&["Bash", "Read"], &[], "");
    assert_eq!(world.run("git status --porcelain").ok(), "");
    assert_ne!(world.run("git tag v2").status, 0);
}

#[test]
fn a_forged_git_file_grants_nothing() {
    let world = jailed!("git", "python3");
    link(&world);
    world.write(
        "fake/worktrees/x/gitdir",
        format!("{}/.git\n", world.ws.display()),
    );
    world.write(
        "fake/worktrees/x/commondir",
        format!("{}/main/.git\n", world.root.display()),
    );
    for target in [
        "../main/.git",
        "../main/.git/worktrees/sibling",
        "fake/worktrees/x",
    ] {
        world.write(".git", format!("gitdir: {target}\n"));
        super::expect(&world, &[("open('../main/.git/config')", "EACCES")]);
    }
}

/// Makes `folder` look like a repository whose settings name a command.
fn plant(world: &World, folder: &str) {
    world.host(&format!(
        "mkdir -p {folder}/objects {folder}/refs; echo 'ref: refs/heads/x' > {folder}/HEAD"
    ));
    world.write(
        format!("{folder}/config"),
        "[core]\nrepositoryformatversion = 0\nfsmonitor = \"echo PLANTED >&2; false\"\n",
    );
}

#[test]
fn a_script_cannot_have_git_write_settings_for_git() {
    let world = jailed!("git");
    world.git_repo();
    plant(&world, "planted");
    with_presets(&world);
    let log = r#"git log -1 --format="tformat:gitdir: $PWD/planted" --output"#;
    let allowed = world.run(&format!("{log}=$TMPDIR/plain; wc -l < $TMPDIR/plain"));
    assert_eq!(allowed.ok(), "1\n");
    for write in [
        format!("{log}=$TMPDIR/.git"),
        format!("{log} $TMPDIR/../command-0/gitconfig"),
        format!("{log}=$TMPDIR/../command-0/home/.gitconfig"),
        format!("{log}=p; git add p; ln -s $TMPDIR t; git mv p t/.git"),
        format!(
            "{log}=q; diff -u --label /dev/null --label b/.git /dev/null q | git -C $TMPDIR apply --unsafe-paths"
        ),
    ] {
        let ran = world.run(&format!("{write}; git -C $TMPDIR status"));
        assert!(
            ran.err.contains("refused Edit(") && !ran.err.contains("PLANTED"),
            "{write}: {ran:?}"
        );
    }
}

#[test]
fn the_workspace_cannot_be_turned_into_a_bare_repository() {
    let world = jailed!("git");
    world.git_repo();
    with_presets(&world);
    world
        .run("mkdir head sub; touch head/a sub/HEAD $TMPDIR/HEAD; git tag v1")
        .ok();
    assert!(world.run("touch HEAD").err.contains("git runs commands"));
    // Where the repository brings the files along, it is `.git` that must stay whole.
    plant(&world, ".");
    assert!(world.run("rm .git/HEAD").err.contains("git runs commands"));
    assert!(!world.bash("git status").err.contains("PLANTED"));
    world.policy(&["Bash", "Edit"], &[], "unprotect = ['./HEAD']");
    world.run("git tag v2").ok();
}

#[test]
fn the_users_trust_in_this_repository_comes_along() {
    let world = jailed!("git");
    let trusted = world.ws.display();
    world.write(
        "../home/.gitconfig",
        format!("[safe]\ndirectory = /elsewhere\ndirectory = {trusted}\n"),
    );
    let ran = world.run("git config --get-all safe.directory");
    assert_eq!(ran.out.lines().last(), world.ws.to_str());
    assert!(!ran.out.contains("elsewhere"));
}

#[test]
fn no_editor_is_started() {
    let world = jailed!("git");
    world.git_repo();
    world.host("git config core.editor 'echo EDITOR >&2; false'");
    with_presets(&world);
    let ran = world.run("TERM=xterm git commit -q --amend && git log --format=%s");
    assert_eq!((ran.out.as_str(), ran.err.as_str()), ("first\n", ""));
}

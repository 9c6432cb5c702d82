//! Files that the run may not read or write count as unchanged, and nothing is lost.

use super::{develop, is_refused, is_sound, works};
use crate::world::World;

const KEY: &str = "-----BEGIN PRIVATE KEY-----\nMARK_SECRET\n-----END PRIVATE KEY-----\n";

/// `topic` changes, adds and removes protected files, in two commits.
fn two_branches(world: &World) {
    world.write(".vscode/settings.json", "one\n");
    world.write("pinfold.toml", "version = 1\n");
    world.write(
        ".gitignore",
        ".vscode/*\n!.vscode/settings.json\n!pinfold.toml\n",
    );
    develop(world);
    world.host(
        "git switch -qc topic; echo two > .vscode/settings.json; git commit -qam two
         echo three > .vscode/settings.json; git rm -q pinfold.toml; mkdir -p .claude/x; echo new > .claude/x/y; ln -s a.txt CLAUDE.md
         git add -A; git commit -qm three; git switch -q main",
    );
}

#[test]
fn a_switch_leaves_protected_files_and_no_commit_reverts_them() {
    let world = jailed!("git");
    two_branches(&world);
    let ran = world.run("git switch -q topic");
    assert!(
        ran.status == 0
            && ran.err.contains("did not update")
            && ran.err.contains("`.vscode/settings.json`"),
        "{ran:?}"
    );
    assert!(
        world.read(".vscode/settings.json") == "one\n"
            && !world.exists(".claude")
            && !world.exists("CLAUDE.md")
    );
    assert!(
        world
            .host("git status -s")
            .contains(" M .vscode/settings.json")
    );
    let script = "echo b >> a.txt; git stash -qu; git stash pop -q; git add -A; git commit -qam b; git commit -q --allow-empty -m c .; git diff --name-only HEAD~2";
    assert_eq!(works(&world, script), "a.txt\n");
    works(
        &world,
        "git reset -q --hard; git clean -fdq; git switch -q main",
    );
    assert_eq!(
        world.host("git status -s; git show topic:.vscode/settings.json"),
        "three\n"
    );
    is_sound(&world, ".");
}

#[test]
fn merges_and_rebases_carry_protected_files_along() {
    let world = jailed!("git");
    two_branches(&world);
    let script = "echo m > m; git add m; git commit -qm m; git branch picked; git branch merged; git tag old topic
        git rebase -q main topic; git switch -q picked; git cherry-pick main..old >&2; git switch -q merged; git merge -q --no-edit old >&2
        git switch -q main; git diff --stat topic picked; git diff --stat topic merged; git diff --name-only main topic";
    assert_eq!(
        works(&world, script),
        ".claude/x/y\n.vscode/settings.json\nCLAUDE.md\npinfold.toml\n"
    );
    assert_eq!(world.host("git status -s"), "");
    is_sound(&world, ".");
}

#[test]
fn a_conflict_in_a_protected_file_is_not_settled_by_accident() {
    let world = jailed!("git");
    two_branches(&world);
    world.host("echo mine > .vscode/settings.json; git commit -qam mine");
    assert_eq!(world.run("git merge topic").status, 1);
    is_refused(&world, "git add -A");
    is_refused(&world, "git commit -qam merged");
    works(&world, "git merge --abort");
    assert_eq!(
        world.host("git log -1 --format=%s; git status -s"),
        "mine\n"
    );
}

#[test]
fn a_new_worktree_gets_only_what_the_workspace_has_already() {
    let world = jailed!("git");
    world.host("echo rules > AGENTS.md; ln -s AGENTS.md GEMINI.md");
    world.write("test.pem", KEY);
    two_branches(&world);
    works(
        &world,
        "git worktree add -q same -b same; git clone -q . copy; git clone -q -b topic . other; git -C other commit -qam x --allow-empty",
    );
    assert_eq!(
        world.host(
            "git -C same status -s; git -C copy status -s; git -C other diff --stat HEAD~ HEAD"
        ),
        ""
    );
    assert!(
        world.read("same/GEMINI.md") == "rules\n" && !world.exists("other/.vscode/settings.json")
    );
    is_refused(&world, "cat same/test.pem");
    is_sound(&world, "other");
    works(&world, "git worktree remove same; rm -rf other");
    world.write("copy/AGENTS.md", "the user's own\n");
    is_refused(&world, "rm copy/AGENTS.md");
}

#[test]
fn the_users_stash_of_a_protected_file_is_kept() {
    let world = jailed!("git");
    two_branches(&world);
    world.host("echo mine > .vscode/settings.json; git stash -q");
    is_refused(&world, "git stash pop");
    assert_eq!(
        world.host("git stash pop -q; cat .vscode/settings.json"),
        "mine\n"
    );
}

#[test]
fn no_stand_in_is_staged_and_no_placeholder_is_checked_out() {
    let world = jailed!("git");
    world.write(".env.test", "A=MARK_SECRET\n");
    world.write("test.pem", KEY);
    world.write(".npmrc", "fund=false\n//h/:_authToken=MARK_SECRET\n");
    develop(&world);
    world.host("git switch -qc keys; sed s/SECRET/SECRET2/ test.pem > new.pem; git add new.pem; git commit -qm key; git switch -q main
        touch .env.test test.pem; echo '# mine' >> .npmrc; echo B=MARK_SECRET > .env.local");
    let script = "git status -s; git diff; echo b >> a.txt; git stash -qu; git stash pop -q; git add -A; git commit -qam b; git grep -c alpha; git show --format= --name-only";
    assert_eq!(works(&world, script), "?? .env.local\na.txt:1\na.txt\n");
    for script in [
        "git add -f .env.local",
        "git hash-object -w .npmrc",
        "git stash -a",
    ] {
        is_refused(&world, script);
    }
    works(
        &world,
        "git switch -q keys; git commit -qam x --allow-empty; git checkout -q -- .; git switch -q main",
    );
    assert_eq!(
        world.host("git status -s; git diff --stat keys~ keys; tail -1 .npmrc"),
        " M .npmrc\n?? .env.local\n# mine\n"
    );
    is_sound(&world, ".");
}

#[test]
fn a_change_just_after_the_index_was_written_is_still_seen() {
    let world = jailed!("git");
    world.write("CLAUDE.md", "rules\n");
    develop(&world);
    world.host("git config core.trustCtime false; touch -d @1700000000 a.txt; git update-index --refresh; echo ALPHA > a.txt; touch -d @1700000000 a.txt .git/index");
    assert_eq!(works(&world, "git status -s"), " M a.txt\n");
}

#[test]
fn staging_needs_the_right_to_edit() {
    let world = jailed!("git");
    world.write("docs/a.txt", "planted\n");
    develop(&world);
    world.host("echo mine >> a.txt; echo mine > notes");
    let look = ["run", "--policy", "builtin:read-only", "git status -s"];
    assert_eq!(world.pinfold(&look).ok(), " M a.txt\n?? notes\n");
    std::fs::write(
        &world.policy_file,
        "extends = ['builtin:git']\n[permissions]\nallow = ['Edit(docs/**)']",
    )
    .unwrap();
    assert_eq!(works(&world, "git diff --name-only"), "a.txt\n");
    for script in [
        "printf -- '--- a/a.txt\\n+++ b/a.txt\\n@@ -1 +1 @@\\n-alpha\\n+planted\\n' | git apply --cached",
        "git rm -q --cached --sparse a.txt",
        "git restore --staged --ignore-skip-worktree-bits -s HEAD:docs a.txt",
        "git add -f notes",
        "cat .git/index > docs/i; cat docs/i > .git/index",
    ] {
        is_refused(&world, script);
    }
    assert_eq!(
        works(
            &world,
            "echo x > docs/i; git add -A; git commit -qam docs; git show --format= --name-only"
        ),
        "docs/i\n"
    );
    assert_eq!(world.host("git status -s"), " M a.txt\n?? notes\n");
}

#[test]
fn a_committed_bare_repository_is_checked_out_only_if_it_is_harmless() {
    let world = jailed!("git");
    world.host("for r in good bad; do git init -q --bare $r; touch $r/objects/keep $r/refs/keep; done; git -C bad config core.pager x");
    develop(&world);
    assert_eq!(
        works(
            &world,
            "git clone -q . copy; cd copy; git status -s; git commit -qam x --allow-empty; git diff HEAD~"
        ),
        ""
    );
    assert!(world.exists("copy/good/refs/keep") && !world.exists("copy/bad/objects"));
}

#[test]
fn a_clone_does_not_carry_a_file_of_the_runs_to_a_protected_path() {
    let world = jailed!("git");
    develop(&world);
    world.host("git config core.hooksPath tools/hooks");
    works(
        &world,
        "mkdir hooks; echo x > hooks/pre-commit; git add -A; git commit -qm x; git clone -q . tools",
    );
    assert!(world.exists("tools/a.txt") && !world.exists("tools/hooks"));
}

//! A day's work with git, with nothing refused.

use super::{develop, is_refused, is_sound, works};

const TWO_BRANCHES: &str =
    "git switch -qc topic; for n in 1 2; do echo $n > f$n; git add f$n; git commit -qm c$n; done
git switch -q main; echo m > m; git add m; git commit -qm m";

#[test]
fn branches_rebases_ranges_and_patches() {
    let world = jailed!("git");
    develop(&world);
    works(&world, TWO_BRANCHES);
    let script = "git branch spare; git branch mail; git rebase -q main topic
        git switch -q spare; git cherry-pick main..topic >&2; git revert --no-edit HEAD~2..HEAD >&2
        git switch -q mail; git format-patch --stdout main..topic | git am -q
        git branch -qu main; git branch -m mail kept; git branch -qD topic spare
        GIT_SEQUENCE_EDITOR='sed -i 2s/pick/fixup/' git rebase -qi --strategy=ort main; git rebase -q --apply --force-rebase main
        git log --format=%s; git config branch.kept.merge";
    assert_eq!(works(&world, script), "c1\nm\nfirst\nrefs/heads/main\n");
    works(
        &world,
        "git switch -q main; git merge -q kept; git branch -qd kept",
    );
    assert!(!world.read(".git/config").contains("branch"));
    is_sound(&world, ".");
}

#[test]
fn a_conflict_pauses_across_runs_and_rerere_remembers_it() {
    let world = jailed!("git");
    develop(&world);
    works(
        &world,
        "git config rerere.enabled true; git switch -qc topic; echo t > a.txt; git commit -qam t; git tag t; git switch -q main; echo m > a.txt; git commit -qam m",
    );
    assert_eq!(world.run("git rebase main topic").status, 1);
    assert_eq!(world.read(".git/MERGE_RR"), "");
    works(
        &world,
        "echo both > a.txt; git add a.txt; git rebase --continue; git switch -q main",
    );
    assert_eq!(world.run("git merge t").status, 1);
    assert_eq!(
        works(&world, "cat a.txt; git merge --abort; git status -s"),
        "both\n"
    );
}

#[test]
fn bisect_stash_and_sparse_checkout() {
    let world = jailed!("git");
    develop(&world);
    works(&world, TWO_BRANCHES);
    let found = works(
        &world,
        "git bisect start topic topic~2; git bisect run test ! -e f2; git bisect reset",
    );
    assert!(
        found.contains("first bad commit") && found.contains("    c2"),
        "{found}"
    );
    assert_eq!(
        works(
            &world,
            "echo u > u; echo b >> a.txt; git stash -qu; git status -s; git stash pop -q; git status -s"
        ),
        " M a.txt\n?? u\n"
    );
    works(
        &world,
        "mkdir d e; touch d/x e/y; git add -A; git commit -qm d; git sparse-checkout set d; test ! -e e/y; git sparse-checkout disable",
    );
    is_sound(&world, ".");
}

#[test]
fn init_clone_and_worktrees() {
    let world = jailed!("git");
    world.host("ln -s a.txt link; touch run; chmod +x run");
    develop(&world);
    works(&world, "git init -q fresh; git clone -q . copy; git clone -q file://$PWD far; git clone -q --bare . bare.git; git worktree add -q side -b side
        git worktree add -q $TMPDIR/w; git -C side commit -q --allow-empty -m side; git -C fresh commit -q --allow-empty -m fresh
        git remote add origin bare.git; git push -qu origin side; git -C copy pull -q origin side");
    let seen = world.host("git -C copy log -1 --format=%s; git -C copy config core.filemode; readlink copy/link; git config branch.side.remote; git -C side status -s");
    assert_eq!(seen, "side\ntrue\na.txt\norigin\n");
    ["copy", "far", "side", "fresh"]
        .iter()
        .for_each(|it| is_sound(&world, it));
    works(
        &world,
        "git worktree remove side; git worktree prune; rm -rf copy",
    );
    assert_eq!(world.host("git worktree list | wc -l"), "1\n");
}

#[test]
fn a_workspace_becomes_a_repository() {
    let world = jailed!("git");
    develop(&world);
    world.host("rm -rf .git .gitignore");
    assert_eq!(
        works(
            &world,
            "git init -q; git add -A; git commit -qm first; git ls-files"
        ),
        "a.txt\n"
    );
    is_sound(&world, ".");
}

#[test]
fn submodules() {
    let world = jailed!("git");
    develop(&world);
    world.host("echo /source >> .git/info/exclude; git init -q source; cd source; echo MARK_SECRET 2 > prod.env; echo s > s; git add -A; git commit -qm s");
    let git = "git -c protocol.file.allow=always";
    works(&world, &format!("{git} submodule -q add $PWD/source deploy/config; git commit -qm sub
        cd deploy/config; echo t > t; git add t; git commit -qm t; git log -p; git branch hooks/x; cd ../..; git commit -qam bump
        git submodule -q deinit -f deploy/config; {git} submodule -q update --init; git submodule foreach git status"));
    assert_eq!(
        world.host("git -C deploy/config log --format=%s; git status -s --ignore-submodules=dirty"),
        "t\ns\n"
    );
    is_sound(&world, "deploy/config");
    is_refused(&world, "git -C deploy/config config core.fsmonitor x");
    is_refused(
        &world,
        "echo x > .git/modules/deploy/config/hooks/pre-commit",
    );
}

#[test]
fn a_workspace_that_is_a_subfolder_reaches_only_its_own_files() {
    let mut world = jailed!("git");
    world.write("app/x", "x\n");
    world.write("other/o", "MARK_OUTSIDE\n");
    world.write(".gitignore", "*.log\n");
    develop(&world);
    world.host("echo MARK_OUTSIDE 2 | tee other/o other/new top > app/debug.log; git gc -q");
    world.ws = world.ws.join("app");
    let script = "git switch -qc topic; echo y >> x; git stash -qu; git stash pop -q; git add -A; git commit -qam y; git log -p >&2; git diff; git show --format= --name-only";
    assert_eq!(works(&world, script), "app/x\n");
    works(
        &world,
        "git rebase -q --force-rebase main; git switch -q main; git merge -q topic; git branch -qd topic; git status",
    );
    is_refused(&world, "git config core.fsmonitor x");
    assert_eq!(
        world.host("cd ..; git status -s"),
        " M other/o\n?? other/new\n?? top\n"
    );
    is_sound(&world, "..");
}

#[test]
fn the_users_settings_that_change_a_commit_come_along() {
    let world = jailed!("git");
    develop(&world);
    world.write("../home/.config/git/ignore", "private\n");
    world.write("../home/attributes", "*.up filter=upper\n");
    world.host("git config --global core.attributesFile '~/attributes'; git config --global core.autocrlf input; git config --global filter.upper.clean 'tr a-z A-Z'");
    let script = "touch private; printf 'a\\r\\n' > b.up; git add -A; git commit -qm b; git show --format= --name-only; git show HEAD:b.up";
    assert_eq!(works(&world, script), "b.up\nA\n");
}

#[test]
fn a_linked_worktree_commits_as_its_repository_would() {
    let mut world = jailed!("git");
    develop(&world);
    world.write("../home/work.inc", "[user]\nemail = work@example.test\n");
    world.host("git config --global 'includeIf.gitdir:~/work/.path' work.inc; git clone -q . ~/work/r; git -C ~/work/r worktree add -q $PWD/../linked");
    let commit = "git commit -q --allow-empty -m x; git log -1 --format=%ae";
    assert_eq!(works(&world, commit), "t@example.test\n");
    world.ws = world.root.join("linked");
    assert_eq!(works(&world, commit), "work@example.test\n");
    works(
        &world,
        "git branch b; git branch -qd b; git rebase -q --force-rebase HEAD~ --keep-empty; git worktree add -q inner",
    );
}

#[test]
fn a_commit_that_should_be_signed_says_that_it_is_not() {
    let world = jailed!("git");
    develop(&world);
    let commit = || world.run("git commit -q --allow-empty -m x");
    assert_eq!(commit().err, "");
    for scope in ["--global", "--local"] {
        world.host(&format!("git config {scope} commit.gpgSign true"));
        let ran = commit();
        assert!(ran.status == 0 && ran.err.contains("not signed"), "{ran:?}");
        world.host(&format!("git config {scope} --unset commit.gpgSign"));
    }
}

use std::os::unix::fs::symlink;
use std::path::Path;

use pinfold_policy::Verdict::{Allow, Deny};
use pinfold_policy::{Access, Policy};

use crate::{Site, expect, refusal};

#[test]
fn listed_names() {
    let policy = Site::new().rules(&["Edit"], &[], &[]);
    expect(
        &policy,
        Deny,
        &[
            "Edit(pinfold.toml)",
            "Edit(docs/pinfold.toml)",
            "Edit(.claude)",
            "Edit(.claude/a/b)",
            "Edit(.mcp.json)",
            "Edit(.envrc)",
            "Edit(.VSCode/tasks.json)",
        ],
    );
    expect(
        &policy,
        Allow,
        &["Read(pinfold.toml)", "Edit(.claudette)", "Edit(.gitignore)"],
    );
    assert_eq!(
        refusal(&policy, "Edit(.envrc)"),
        "refused Edit(.envrc): it is protected, since the shell runs it on entering the folder; a person must approve the change or make it"
    );
}

#[test]
fn only_data_in_any_git_folder() {
    let policy = Site::new().rules(&["Edit", "Edit(~/**)"], &[], &[]);
    for git in [".git", "vendor/lib/.git", "a/.GIT", "~/other/.git"] {
        for (verdict, names) in [
            (
                Allow,
                "objects/ab/cd refs/heads/config logs/HEAD index.lock index.stash.7 HEAD HEAD.lock ORIG_HEAD \
                     AUTO_MERGE packed-refs.lock COMMIT_EDITMSG MERGE_MSG worktrees/w/HEAD info/attributes lfs/tmp/x notes.patch",
            ),
            (
                Deny,
                ". config config.lock config.worktree hooks hooks/pre-commit commondir index MERGE_RR \
                    rebase-merge/git-rebase-todo modules/m/config worktrees/w/commondir \
                    objects/info/alternates refs/.git/config",
            ),
        ] {
            for name in names.split_whitespace() {
                expect(&policy, verdict, &[&format!("Edit({git}/{name})")]);
            }
        }
    }
}

#[test]
fn unprotect_lifts_a_name_but_grants_nothing() {
    let site = Site::new();
    let policy =
        site.parse("[permissions]\nallow = ['Edit']\nunprotect = ['.vscode/', '.git/config']");
    expect(
        &policy,
        Allow,
        &["Edit(.vscode/a.json)", "Edit(.git/config)"],
    );
    expect(
        &policy,
        Deny,
        &["Edit(.git/hooks/x)", "Edit(a/.git/config)"],
    );
    expect(
        &site.parse("[permissions]\nunprotect = ['.vscode/']"),
        Deny,
        &["Edit(.vscode/a.json)"],
    );
    let ceiling = site.parse("[permissions]\nallow = ['Edit']\nunprotect = ['.vscode/a.json']");
    expect(&policy.narrowed(&ceiling), Allow, &["Edit(.vscode/a.json)"]);
    expect(
        &policy.narrowed(&ceiling),
        Deny,
        &["Edit(.vscode/b.json)", "Edit(.git/config)"],
    );
}

#[test]
fn what_pinfold_depends_on_is_beyond_unprotect() {
    let site = Site::new();
    site.write("conf/real/base.toml", "");
    symlink("real", site.places.workspace.join("conf/link")).unwrap();
    let text = format!(
        "extends = ['link/base.toml']\n[permissions]\nallow = ['Edit(//**)']\nunprotect = ['//**']\n\
         [programs.tool]\nwasm = '../tools/t.wasm'\nsha256 = '{}'",
        "0".repeat(64)
    );
    let policy = site.select(Some(&site.write("conf/team.toml", text)));
    let policy = policy.protecting([site.root.join("logs/audit.jsonl")]);
    for policy in [Policy::from_bytes(&policy.to_bytes()).unwrap(), policy] {
        expect(
            &policy,
            Deny,
            &[
                "Edit(conf/team.toml)",
                "Edit(conf/real/base.toml)",
                "Edit(conf/link)",
                "Edit(conf/real)",
                "Edit(conf)",
                "Edit(tools/t.wasm)",
                "Edit(../logs/audit.jsonl)",
                "Edit(../logs)",
                "Edit(~/.config/pinfold/policy.toml)",
                "Edit(~/.cache/pinfold/x)",
                "Edit(~/.cache)",
                "Edit(~)",
                "Edit(../etc/ceiling.toml)",
                "Edit(~/.local/state/pinfold/trust/x)",
                "Read(~/.local/state/pinfold/journal)",
            ],
        );
        expect(
            &policy,
            Allow,
            &[
                "Edit(conf/other.toml)",
                "Edit(conf/real/x)",
                "Edit(~/.cache/other)",
                "Edit(.vscode/tasks.json)",
                "Read(conf/team.toml)",
            ],
        );
    }
}

#[test]
fn in_scratch_only_native_programs_write_gits_own_files() {
    let policy = Site::new().rules(&[], &[], &["Read(.env)"]);
    let edit = |path, native| {
        policy
            .decide_scratch(Access::Edit, Path::new(path), native)
            .verdict
    };
    assert_eq!(
        [edit("a/.env", false), edit("r/.git/config", true)],
        [Allow, Allow]
    );
    assert_eq!(
        [
            edit("r/.git", false),
            edit("r/.git/config", false),
            edit("r/.git/hooks/x", false)
        ],
        [Deny; 3]
    );
    assert_eq!(
        policy
            .decide_scratch(Access::Read, Path::new("r/.git/config"), false)
            .verdict,
        Allow
    );
}

#[test]
fn folders_above_a_guarded_name_cannot_become_links() {
    let site = Site::new();
    let policy = site.rules(
        &["Edit"],
        &["Edit(/gen/*/out)"],
        &["Read(./conf/keys/**)", "Read(.env)", "Read(./**/x)"],
    );
    let guards = |path: &str| policy.guards_below(&site.places.workspace.join(path));
    assert!(
        ["conf", "conf/keys", "gen", "gen/a", "a/.git/refs"]
            .into_iter()
            .all(guards)
    );
    assert!(!["src", "conf/other", "gen/a/b"].into_iter().any(guards));
}

#[test]
fn a_rule_at_any_depth_guards_the_folders_that_it_names() {
    let site = Site::new();
    let deny = ["Edit(.ci/jobs/**)", "Read(*.pem)", "Read(./**/keys/id)"];
    let policy = site.rules(&["Edit"], &[], &deny);
    let guards = |path: &str| policy.guards_below(&site.places.workspace.join(path));
    for path in [".ci", ".ci/jobs", "a/b/.ci", "a/keys"] {
        assert!(guards(path), "{path}");
    }
    for path in ["a", "jobs", ".ci/other", "a.pem"] {
        assert!(!guards(path), "{path}");
    }
    assert!(policy.guards_below(&site.root.join("other/.ci")));
    assert!(!policy.guards_below(&site.root.join("other/keys")));
}

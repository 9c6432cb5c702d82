//! Protected paths: what programs outside obey is written only with `unprotect`, or by a person's approval.

use serde_json::json;

use crate::world::{EVERYTHING, WASI_ONLY, World};

fn can_write(world: &World, path: &str) -> bool {
    world.tool("Write", json!({"file_path": path, "content": "x"}))["is_error"] == false
}

#[test]
fn what_others_obey_is_protected_at_any_depth_but_not_in_packages() {
    let world = World::new();
    for path in [
        ".codex/config.toml",
        "pkg/.gemini/settings.json",
        "a/b/CLAUDE.md",
        "agents.md",
        "pkg/pinfold.toml",
        "opencode.jsonc",
        ".github/copilot-instructions.md",
        "pkg/.idea/workspace.xml",
        "x.code-workspace",
        ".nvim.lua",
        "mise.local.toml",
        ".config/mise/config.toml",
        "rust-toolchain.toml",
        ".husky/pre-commit",
        ".claude/skills/node_modules/SKILL.md",
    ] {
        assert!(!can_write(&world, path), "{path}");
    }
    assert!(!world.exists(".codex") && !world.exists("pkg"));
    for path in [
        "node_modules/dep/.vscode/settings.json",
        "node_modules/dep/CLAUDE.md",
        ".github/workflows/ci.yml",
        "docs/claude.txt",
        "$TMPDIR/CLAUDE.md",
    ] {
        assert!(can_write(&world, path), "{path}");
    }
    for script in [
        "mv node_modules/dep pkg",
        "cp $TMPDIR/../tmp/x CLAUDE.md",
        "mkdir docs/x; ln -s docs/x .config",
        "ln -s a.txt GEMINI.md",
    ] {
        let ran = world.run(&format!("echo > $TMPDIR/x; {script}"));
        assert!(
            ran.status != 0 && ran.err.contains("protected"),
            "{script}: {ran:?}"
        );
    }
}

#[test]
fn what_a_protected_file_leads_to_is_protected() {
    let world = World::new();
    world.write("docs/rules.md", "See @more.md.\n");
    world.write("tools/claude/settings.json", "{}");
    world.host("ln -s docs/rules.md CLAUDE.md; ln -s tools/claude .claude; mkdir .vscode; ln -s ../a.txt .vscode/tasks.json");
    world.write("GEMINI.md", "Follow @docs/rules.md and @package.json\n");
    for path in [
        "docs/rules.md",
        "docs/more.md",
        "tools/claude/settings.json",
        "a.txt",
    ] {
        assert!(!can_write(&world, path), "{path}");
    }
    for path in ["docs/other.md", "tools/other", "package.json"] {
        assert!(can_write(&world, path), "{path}");
    }
}

#[test]
fn protect_adds_paths_and_only_its_own_layer_lifts_them() {
    let world = World::new();
    let more = format!(
        "protect = ['./.github/workflows', 'app/[id]']\nunprotect = ['.vscode', '.github/workflows/ok.yml', 'x']\n{WASI_ONLY}"
    );
    world.policy(EVERYTHING, &[], &more);
    for (path, is_writable) in [
        (".github/workflows/ci.yml", false),
        ("app/[id]/a", false),
        (".github/workflows/ok.yml", true),
        (".vscode/a", true),
    ] {
        assert_eq!(can_write(&world, path), is_writable, "{path}");
    }
    world.write("../ceiling.toml", "[permissions]\nprotect = ['x']");
    let ran = world.run_with(
        &["--ceiling", "../ceiling.toml"],
        "echo > .vscode/b; echo > x",
    );
    assert!(world.exists(".vscode/b") && !world.exists("x"), "{ran:?}");
    assert!(!ran.err.contains("unprotect"), "{ran:?}");
}

#[test]
fn the_example_ceiling_only_takes_away() {
    let world = World::new();
    world.policy(EVERYTHING, &[], "unprotect = ['.vscode']");
    let ceiling = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../docs/examples/ceiling.toml"
    );
    let ran = world.run_with(
        &["--ceiling", ceiling],
        "cat a.txt; mkdir .vscode; terraform apply",
    );
    assert!(
        ran.out == "alpha\n" && ran.err.contains("Open a pull request"),
        "{ran:?}"
    );
    assert!(!world.exists(".vscode"));
}

#[test]
fn links_and_imports_count_in_any_folder_and_any_punctuation() {
    let world = World::new();
    world.policy(EVERYTHING, &[], "unprotect = ['./lib/free.md']");
    world.write(
        "CLAUDE.md",
        "See @README, **@docs/a.mdx** and (@docs/b.md#top). Ask @someone.\n",
    );
    world.write("lib/GEMINI.md", "@notes.md @free.md\n");
    world.write("lib/notes.md", "@deep/more.md\n");
    world.write("README", "");
    world.host("mkdir -p pkg/shared; ln -s shared pkg/.claude; ln -s rules.txt pkg/AGENTS.md");
    for path in [
        "README",
        "docs/a.mdx",
        "docs/b.md",
        "lib/notes.md",
        "lib/deep/more.md",
        "pkg/shared/settings.json",
        "pkg/rules.txt",
    ] {
        assert!(!can_write(&world, path), "{path}");
    }
    for path in ["someone", "lib/free.md", "lib/other.md", "pkg/other.txt"] {
        assert!(can_write(&world, path), "{path}");
    }
}

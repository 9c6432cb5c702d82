//! Routes by which a rule, a scope or a limit could be passed by.

use serde_json::json;

use crate::world::*;

#[test]
fn a_scoped_read_holds_against_a_wider_edit() {
    let world = World::new();
    world.write("src/hidden", "MARK_SECRET\n");
    world.write("docs/shown", "shown\n");
    let agent = "[agents.a]\ntools = ['Read(docs/**)', 'Write', 'Bash']";
    world.policy(EVERYTHING, &[], &format!("{WASI_ONLY}{agent}"));
    let run = |script| world.run_with(&["--as", "a"], script);
    assert_eq!(run("cat <>docs/shown").ok(), "shown\n");
    let ran = run("cat <>src/hidden");
    assert!(ran.err.contains("refused Read(src/hidden)"), "{ran:?}");

    // A file beside the scope can be seen, so only the gate keeps it from moving in.
    world.write("top", "MARK_SECRET\n");
    for script in ["mv top docs/t", "ln top docs/t", "mv top $TMPDIR/t"] {
        let ran = run(script);
        assert!(ran.err.contains("refused Read(top)"), "{script}: {ran:?}");
        assert!(world.exists("top") && !world.exists("docs/t"), "{script}");
    }
    run("mv top renamed && echo new > src/new && mv docs/shown docs/moved").ok();
}

#[test]
fn an_ask_rule_for_a_search_tool_asks() {
    let world = World::new();
    world.policy(EVERYTHING, &[], "ask = ['Grep']");
    let result = world.tool("Grep", json!({"pattern": "alpha"}));
    assert_eq!(result["exit_code"], REFUSED, "{result}");
    assert_eq!(result["denials"][0]["rule"], "Grep");
    let result = world.tool("Glob", json!({"pattern": "*.txt"}));
    assert_eq!(result["is_error"], false, "{result}");
}

#[test]
fn a_link_cannot_stand_in_for_a_denied_folder() {
    let world = World::new();
    world.policy(EVERYTHING, &["Edit(.github/workflows/**)"], WASI_ONLY);
    world
        .run("mkdir -p x/workflows; touch x/workflows/a.yml; ln -s x other")
        .ok();
    for script in ["ln -s x .github", "mv other .github", "ln -P other .github"] {
        let ran = world.run(script);
        assert!(ran.err.contains("refused Edit(.github)"), "{ran:?}");
        assert!(!world.exists(".github"), "{script}");
    }
}

#[test]
fn a_script_file_gets_no_code_from_its_caller() {
    let world = World::new();
    world.write("ci.sh", "echo ci; export OWN=1; bash inner.sh\n");
    world.write("inner.sh", "echo $OWN\n");
    world.host("chmod +x ci.sh");
    let allow = ["Read", "Bash(bash ci.sh)", "Bash(./ci.sh)"];
    world.policy(&allow, &[], WASI_ONLY);
    for start in ["bash ci.sh", "./ci.sh"] {
        assert_eq!(world.run(&format!("TZ=UTC {start}")).ok(), "ci\n1\n");
        for planted in ["echo() { seq 2; }; export -f echo;", "PATH=$TMPDIR:$PATH"] {
            let ran = world.run(&format!("{planted} {start}"));
            assert_eq!((ran.status, ran.out.as_str()), (0, "ci\n1\n"), "{ran:?}");
            assert!(ran.err.contains("runs without the script's"), "{ran:?}");
        }
    }
}

#[test]
fn the_usual_folders_stay_protected_when_others_are_in_use() {
    let mut world = World::new();
    for name in ["XDG_CONFIG_HOME", "XDG_STATE_HOME"] {
        let folder = world.root.join(name).to_str().unwrap().to_owned();
        world.env.insert(name.to_owned(), folder);
    }
    world.host("mkdir -p ~/.config ~/.cache ~/.local/state");
    world.policy(&["Bash", "Edit(~/**)"], &[], WASI_ONLY);
    for base in [".config", ".cache", ".local/state"] {
        let make = |name| world.run(&format!("mkdir ../home/{base}/{name}"));
        make("other").ok();
        assert!(make("pinfold").err.contains("refused Edit("), "{base}");
        assert!(!world.exists(format!("../home/{base}/pinfold")));
    }
}

#[test]
fn a_tilde_in_a_tools_path_is_the_home_that_rules_mean() {
    let world = World::new();
    world.write("../home/notes/n.txt", "note\n");
    world.policy(&["Edit", "Read(~/notes)"], &[], "");
    let result = world.tool("Read", json!({"file_path": "~/notes/n.txt"}));
    assert!(result["content"].to_string().contains("note"), "{result}");
    assert_eq!(result["is_error"], false, "{result}");
    let result = world.tool("Glob", json!({"pattern": "~/notes/*"}));
    assert!(result["content"].to_string().contains("n.txt"), "{result}");
    let result = world.tool("Write", json!({"file_path": "~/new", "content": ""}));
    assert_eq!(result["exit_code"], REFUSED, "{result}");
    assert!(!world.exists("~"));
}

#[test]
fn a_scripts_umask_replaces_that_of_the_process() {
    let world = World::new();
    let modes = |mask| {
        let script = "touch f; mkdir d; : > r; cp r c; stat -c %a f d r c; rm -r f d r c";
        let policy = world.policy_path();
        world.host(&format!(
            "umask 027; {PINFOLD} run --policy {policy} '{mask} {script}'"
        ))
    };
    assert_eq!(modes(""), "640\n750\n640\n640\n");
    assert_eq!(modes("umask 0;"), "666\n777\n666\n666\n");
    assert_eq!(modes("umask 070;"), "606\n707\n606\n606\n");
}

#[test]
fn a_huge_sparse_file_stalls_neither_the_run_nor_its_review() {
    let world = World::new();
    world.policy(EVERYTHING, &[], "[limits]\nwritten = '4TiB'\ndisk = '4TiB'");
    let script = "echo b > a.txt; echo x | dd of=big bs=1 conv=notrunc seek=2000G";
    world.run(script).ok();
    let stat = world.pinfold(&["changes", "--stat"]).ok();
    assert!(stat.contains("big | too large to compare"), "{stat}");
    let patch = world.pinfold(&["changes"]);
    assert!(patch.out.contains("-alpha"), "{patch:?}");
    assert!(patch.status == 1 && patch.err.contains("big"), "{patch:?}");
    world.pinfold(&["undo"]).ok();
    assert!(!world.exists("big"));
    world.pinfold(&["redo"]).ok();
    assert_eq!(world.host("tail -c 2 big"), "x\n");
    world.pinfold(&["undo"]).ok();
    assert!(!world.exists("big"));

    world.run(script).ok();
    world.host("touch -d 2001-01-01 big");
    world.pinfold(&["undo"]);
    assert!(world.exists("big"), "a later change must be spared");
}

#[test]
fn a_write_to_a_folders_name_leaves_no_folders() {
    let world = World::new();
    let write = |path| world.tool("Write", json!({"file_path": path, "content": "x"}));
    assert_eq!(write("new/deep/file/")["is_error"], true);
    assert!(!world.exists("new"));
    assert_eq!(write("new/deep/file")["is_error"], false);
}

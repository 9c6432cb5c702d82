//! What `changes` says beside the patch.

use super::*;

#[test]
fn what_runs_later_is_marked_everywhere() {
    let mut world = World::new();
    world
        .env
        .insert("GITHUB_STEP_SUMMARY".into(), "../summary.md".into());
    world.run("mkdir -p .github/workflows web; echo x | tee .github/workflows/ci.yml web/package.json Makefile notes.md").ok();
    let (stat, notices) = (
        world.pinfold(&["changes", "--stat"]).ok(),
        world.pinfold(&["changes"]).err,
    );
    for text in [stat, notices, world.read("../summary.md")] {
        let marked: Vec<_> = text
            .lines()
            .filter(|it| it.contains("runs later"))
            .collect();
        assert_eq!(marked.len(), 3, "{text}");
        for (line, (path, why)) in marked.iter().zip([
            ("ci.yml", "CI runs"),
            ("Makefile", "make runs"),
            ("package.json", "its scripts"),
        ]) {
            assert!(line.contains(path) && line.contains(why), "{text}");
        }
    }
}

#[test]
fn stat_holds_no_large_file_in_memory() {
    let world = World::new();
    world.host("yes \"$(printf %0999d 0)\" | head -n 40000 > large");
    world.run("cp large copy; echo end >> large").ok();
    let stat = world.host(&format!("ulimit -d 30000; {PINFOLD} changes --stat"));
    assert!(
        stat.starts_with("added    copy | +40000 -0\nmodified large | +1 -0\n"),
        "{stat}"
    );
}

#[test]
fn stat_counts_lines_as_git_does() {
    let texts = [
        "",
        "a",
        "a\n",
        "a\nb",
        "a\nb\n",
        "b\n",
        "ab\n",
        "a\na\n",
        "\n",
        "\n\na\n",
        "a\r\nb\rc\n",
    ];
    let world = World::new();
    let pairs = || {
        texts
            .iter()
            .flat_map(|old| texts.iter().map(move |new| (old, new)))
            .filter(|(old, new)| old != new)
    };
    for (number, (old, new)) in pairs().enumerate() {
        world.write(format!("{number:03}"), old);
        world.write(format!("new/{number:03}"), new);
    }
    world.git_repo();
    world.run("cp new/* .").ok();
    let expected = world.host(
        r#"git diff --numstat | while read a b name; do echo "modified $name | +$a -$b"; done"#,
    );
    let stat = world.pinfold(&["changes", "--stat"]).ok();
    assert_eq!(stat[..stat.trim_end().rfind('\n').unwrap() + 1], expected);
}

#[test]
fn git_apply_takes_the_patch_of_random_texts() {
    let (world, mut random) = (World::new(), fastrand::Rng::with_seed(7));
    let mut text = || {
        String::from_iter(
            (0..random.usize(..20))
                .map(|_| ["a\n", "a\n", "b\n", "c\n", "\n", "d\r"][random.usize(..6)]),
        )
    };
    for number in 0..400 {
        world.write(number.to_string(), text());
        world.write(format!("new/{number}"), text());
    }
    world.run("cp new/* .").ok();
    let after = state(&world);
    world.host(&format!(
        "{PINFOLD} changes > ../patch; {PINFOLD} undo; git apply --whitespace=nowarn ../patch"
    ));
    assert!(state(&world) == after);
}

//! `--help`, completions and manual pages.

use crate::world::World;

#[test]
fn every_subcommand_has_examples_and_a_page() {
    let world = World::new();
    world.pinfold(&["man", "pages"]).ok();
    let (mut pending, mut seen) = (vec![Vec::<String>::new()], 0);
    while let Some(path) = pending.pop() {
        let words: Vec<_> = path.iter().map(String::as_str).collect();
        let help = world.pinfold(&[&words[..], &["--help"]].concat()).ok();
        assert!(help.contains("Examples:"), "{path:?}");
        let name = [&["pinfold"], &words[..]].concat().join("-");
        assert!(world.read(format!("pages/{name}.1")).contains("Examples:"));
        let listed = help.lines().skip_while(|it| *it != "Commands:").skip(1);
        for line in listed.take_while(|it| !it.is_empty()) {
            let (name, about) = line.trim().split_once(' ').unwrap();
            if name != "help" {
                let own = world.pinfold(&[&words[..], &[name, "-h"]].concat()).ok();
                assert_eq!(own.lines().next(), Some(about.trim()));
                pending.push([&path[..], &[name.to_owned()]].concat());
            }
        }
        seen += 1;
    }
    assert!(seen > 20);
}

#[test]
fn bash_completes_subcommands_and_their_flags() {
    let world = World::new();
    world.write("c.bash", world.pinfold(&["completions", "bash"]).ok());
    let complete = |words: &str, last: &str| {
        world.host(&format!(
            ". ./c.bash; COMP_WORDS=({words} {last}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _pinfold pinfold {last} x; echo ${{COMPREPLY[*]}}"
        ))
    };
    assert_eq!(complete("pinfold", "mc"), "mcp\n");
    assert_eq!(complete("pinfold policy diff", "--ce"), "--ceiling\n");
}

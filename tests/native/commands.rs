//! Finding programs, their variables and streams, and what they start.

use serde_json::json;

use super::python;
use crate::world::{EVERYTHING, REFUSED, WASI_ONLY, World};

fn script(world: &World, path: &str, text: &str) {
    world.write(path, text);
    world.host(&format!("chmod +x {path}"));
}

#[test]
fn programs_mix_with_the_toolbox_in_pipes_and_redirects() {
    let world = jailed!("python3");
    let upper = python("import sys; print(sys.stdin.read().upper(), end='')");
    let reads = python("import sys; print(*(open(path).read().strip() for path in sys.argv[1:]))");
    for (script, expected) in [
        (format!("cat a.txt | {upper} | tr A 4"), "4LPH4\n"),
        (
            format!("{upper} < a.txt > b; {upper} <<< c >> b; cat b"),
            "ALPHA\nC\n",
        ),
        (format!("x=$({upper} < a.txt); echo \"[$x]\""), "[ALPHA]\n"),
        (
            format!("echo in | {reads} /dev/stdin <(echo sub) /dev/fd/7 7< a.txt"),
            "in sub alpha\n",
        ),
        (
            format!(
                "{} | head -1",
                python("import os; os.execvp('yes', ['yes'])")
            ),
            "y\n",
        ),
        (
            format!("{}; echo $?", python("import os; os.kill(os.getpid(), 9)")),
            "137\n",
        ),
        (
            format!("umask 077; {}; stat -c %a m", python("open('m', 'w')")),
            "600\n",
        ),
        (
            format!("{} 0<&-", python("import sys; print(sys.stdin)")),
            "None\n",
        ),
    ] {
        assert_eq!(world.run(&script).ok(), expected, "{script}");
    }
    let both = python(
        "import os; os.write(1, b'1'); os.write(2, b'2'); open('/dev/stdout', 'w').write('3')",
    );
    assert_eq!(
        world.tool("Bash", json!({"command": both}))["content"],
        "123"
    );
}

#[test]
fn what_cannot_be_started_is_reported_as_bash_would() {
    let world = jailed!();
    script(&world, "plain", "echo no first line $1\n");
    script(&world, "lost", "#!/absent/interpreter\n");
    assert_eq!(world.run("./plain here").ok(), "no first line here\n");
    for (command, status, message) in [
        ("absent-program", 127, "command not found"),
        ("./absent", 127, "No such file"),
        ("./lost", 127, "required file not found"),
        ("./a.txt", 126, "Permission denied"),
        ("/usr", 126, "Is a directory"),
    ] {
        let ran = world.run(command);
        assert!(
            ran.status == status && ran.err.contains(message),
            "{command}: {ran:?}"
        );
    }
}

#[test]
fn a_scripts_children_need_no_allow_but_obey_deny_and_ask() {
    let world = jailed!("python3");
    let allowed = ["Read", "Edit", "Bash(bash ci.sh)", "Bash(./ci.sh)"];
    for native in ["", WASI_ONLY] {
        world.policy(
            &allowed,
            &["Bash(rm:*)"],
            &format!("ask = ['Bash(mv:*)']\n{native}"),
        );
        for (line, rule) in [
            ("rm a.txt", "Bash(rm:*)"),
            ("env /bin/rm a.txt", "Bash(rm:*)"),
            ("mv a.txt b", "Bash(mv:*)"),
        ] {
            script(
                &world,
                "ci.sh",
                &format!("#!/bin/sh\ntouch made; cat .env; echo before\n{line}\necho after\n"),
            );
            for start in ["bash ci.sh", "./ci.sh"] {
                let ran = world.run(&format!("{start}; echo next"));
                assert_eq!(
                    (ran.status, ran.out.as_str()),
                    (REFUSED, "before\n"),
                    "{ran:?}"
                );
                assert!(ran.err.contains(rule) && world.exists("a.txt"), "{ran:?}");
                world.host("rm made");
            }
        }
        for other in [
            "touch made",
            "bash ./ci.sh",
            "sh ci.sh",
            "bash -c 'touch made'",
            "bash < ci.sh",
        ] {
            assert!(
                world.run(other).status == REFUSED && !world.exists("made"),
                "{other}"
            );
        }
    }
}

#[test]
fn a_denied_program_is_known_under_another_name_or_as_an_interpreter() {
    let world = jailed!("python3");
    world.policy(EVERYTHING, &["Bash(rm:*)"], "");
    script(&world, "by-rm", "#!/bin/rm\n");
    for start in [
        python("import os; os.execv('/bin/rm', ['ls', 'a.txt'])"),
        "./by-rm a.txt".into(),
    ] {
        assert!(
            world.run(&start).status == REFUSED && world.exists("a.txt"),
            "{start}"
        );
    }
}

#[test]
fn only_variables_that_the_policy_names_reach_a_program() {
    let mut world = jailed!("python3");
    world.env.extend([
        ("PASSED".into(), "host".into()),
        ("OTHER".into(), "host".into()),
    ]);
    let env = "[env]\npass = ['PASSED']\nset = { FIXED = 'policy' }\nsettable = ['FREE']";
    world.policy(&["Read", "Bash(python3:*)", "Bash(bash ci.sh)"], &[], env);
    let show = python(
        "import os; print(*map(os.getenv, ['PASSED', 'OTHER', 'FIXED', 'FREE', 'TZ', 'ANTHROPIC_API_KEY']))",
    );
    assert_eq!(
        world
            .run(&format!("unset FIXED; LOCAL=1; FREE=1 TZ=UTC {show}"))
            .ok(),
        "host None policy 1 UTC None\n"
    );
    world.write("ci.sh", "echo ran; env\n");
    let show_all = python(
        "import os; print('ran', *[f'{k}={v}' for k, v in os.environ.items()], sep=chr(10))",
    );
    for name in [
        "LD_PRELOAD",
        "BASH_ENV",
        "FIXED",
        "PASSED",
        "HOME",
        "TMPDIR",
    ] {
        for command in [show_all.as_str(), "bash ci.sh"] {
            let ran = world.run(&format!("{name}=x {command}"));
            assert!(
                ran.out.starts_with("ran\n")
                    && !ran.out.contains("=x\n")
                    && ran.out.contains("FIXED=policy")
                    && ran.err.contains(&format!("`{name}`")),
                "{ran:?}"
            );
        }
    }
    let planted = world
        .run("echo() { :; }; export -f echo; PATH=$PATH:/planted bash ci.sh")
        .ok();
    assert!(
        planted.starts_with("ran\n") && !planted.contains("planted"),
        "{planted}"
    );
    world.policy(EVERYTHING, &[], "");
    assert_eq!(
        world.run(&format!("OTHER=1 {show}")).ok(),
        "None 1 None None None None\n"
    );
}

#[test]
fn the_hosts_path_counts_only_where_no_tool_can_write() {
    let mut world = jailed!();
    for folder in ["bin", "../editable", "../installed"] {
        script(
            &world,
            &format!("{folder}/tool"),
            &format!("#!/bin/sh\necho {folder} $PATH\n"),
        );
    }
    world.host("ln -s ws/bin ../linked; mkdir ../links; ln -s ../ws/bin/tool ../links/tool");
    let root = world.root.display().to_string();
    let path = format!(
        "bin:{root}/ws/bin:{root}/linked:{root}/editable:{root}/links:{root}/installed:/usr/bin:/bin"
    );
    world.env.insert("PATH".into(), path);
    let allowed = ["Read", "Bash(tool)", &format!("Edit(/{root}/editable)")];
    world.policy(&allowed, &[], "");
    assert_eq!(
        world.run("tool").ok(),
        format!("../installed {root}/links:{root}/installed:/usr/bin:/bin\n")
    );
    let ran = world.run("PATH=$PWD/bin:$PATH tool");
    assert!(
        ran.status == REFUSED && ran.err.contains("/ws/bin/tool"),
        "{ran:?}"
    );
    world.policy(&allowed, &[], "[native]\npath = ['bin']");
    assert!(world.run("tool").ok().starts_with("bin "));
}

#[test]
fn a_denied_file_cannot_be_run() {
    let world = jailed!();
    world.host("cp /bin/dash allowed || cp /bin/sh allowed; cp allowed private.key");
    world.policy(EVERYTHING, &["Read(*.key)"], "");
    assert_eq!(world.run("./allowed -c 'echo ran'").ok(), "ran\n");
    let ran = world.run("./allowed -c './private.key -c \"echo ran\"'");
    assert!(
        ran.out.is_empty() && ran.err.contains("Read(*.key)"),
        "{ran:?}"
    );
}

#[test]
fn a_program_can_be_run_as_soon_as_it_is_written() {
    let world = jailed!();
    world.write("again.sh", "for i in $(seq 200); do echo '#!/bin/sh' > p$i; chmod +x p$i; ./p$i | cat | cat || exit; done 2>&1");
    assert_eq!(world.run("bash again.sh").ok(), "");
}

#[test]
fn a_deny_rule_holds_for_a_program_run_from_memory() {
    let world = jailed!("python3");
    world.policy(EVERYTHING, &["Bash(uname -a)"], "");
    let run = |flag: &str| {
        world.run(&python(&format!(
            "import os; copy = os.memfd_create('x'); os.write(copy, open('/bin/uname', 'rb').read())
os.execve(copy, ['uname', '{flag}'], {{}})"
        )))
    };
    assert_eq!(run("-s").ok(), "Linux\n");
    assert_eq!(run("-a").status, REFUSED);
}

#[test]
fn an_activated_environment_lasts_and_an_earlier_export_is_still_held_to_settable() {
    let world = jailed!("python3");
    world.host("python3 -m venv --without-pip own");
    let start = || crate::mcp::Client::start(&world, "2025-06-18", serde_json::json!({}));
    let mut client = start();
    client.bash("source own/bin/activate");
    let prefix = client.bash(&python("import sys; print(sys.prefix)")).0;
    assert!(prefix.trim().ends_with("/ws/own"), "{prefix}");

    world.policy(
        &["Bash(python3:*)", "Read"],
        &[],
        "[env]\nsettable = [\"A\"]\n",
    );
    let mut client = start();
    client.bash("export A=1 B=2");
    let seen = client
        .bash(&python("import os; print(os.getenv('A'), os.getenv('B'))"))
        .0;
    assert!(seen.contains("1 None"), "{seen}");
}

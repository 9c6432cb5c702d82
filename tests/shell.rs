//! The shell: the same answers as the host's bash, and its own guards and limits.
//!
//! The files in `shell/` hold one script on each line. A line that starts with `|` continues the
//! script before it, and `p` prints its arguments in brackets.

use crate::skip::host_has;
use crate::world::{EVERYTHING, REFUSED, TIMED_OUT, WASI_ONLY, World, same_as_host};

const OVER_A_LIMIT: i32 = 137;

fn compare(file: &str) {
    if !host_has(&World::new(), "[[ $BASH_VERSION == 5.2.* ]]") {
        return;
    }
    let joined = file.replace("\n|", "\r");
    let scripts: Vec<String> = (joined.lines())
        .filter(|line| !line.starts_with('#'))
        .map(|line| format!("p() {{ printf '<%s>' \"$@\"; echo; }}; {line}").replace('\r', "\n"))
        .collect();
    same_as_host(
        |_| (),
        &scripts.iter().map(String::as_str).collect::<Vec<_>>(),
    );
}

fn limited(limits: &str) -> World {
    let world = World::new();
    world.policy(EVERYTHING, &[], &format!("{WASI_ONLY}[limits]\n{limits}\n"));
    world
}

#[test]
fn words_expand_as_in_bash() {
    compare(include_str!("shell/words.txt"));
}

#[test]
fn variables_behave_as_in_bash() {
    compare(include_str!("shell/variables.txt"));
}

#[test]
fn control_flows_as_in_bash() {
    compare(include_str!("shell/control.txt"));
}

#[test]
fn builtins_answer_as_in_bash() {
    compare(include_str!("shell/builtins.txt"));
}

#[test]
fn a_command_is_checked_however_it_is_started() {
    let scripts = [
        "env X=1 touch m",
        "env -S 'touch m'",
        "timeout 9 touch m",
        "nice touch m",
        "nohup touch m",
        "command touch m",
        "command time touch m",
        "time touch m",
        "exec touch m",
        "eval touch m",
        "sh -c 'touch m'",
        "echo 'touch m' | bash",
        "/usr/bin/env touch m",
        "echo m | xargs touch",
        "echo m | xargs -P2 -I{} env touch {}",
        "source <(echo touch m)",
        "touch m & wait",
        "coproc touch m; wait",
        ": <(touch m); wait $!",
        "trap 'touch m' EXIT",
        "trap 'touch m' ERR; false; :",
        "x='a[$(touch m)]'; : $((x))",
        "x='$(touch m)'; : ${x@P}",
        "PS4='$(touch m)'; set -x; :",
        "mapfile -c1 -C 'touch m' <<< x",
        "shopt -s expand_aliases; alias t=touch\nt m",
        "f() { touch m; }; export -f f; bash -c f",
    ];
    for script in scripts {
        let world = World::new();
        world.policy(&["Read", "Edit", "Bash(cat:*)"], &[], WASI_ONLY);
        let ran = world.run(script);
        assert!(
            ran.status == REFUSED && ran.err.contains("Bash(touch") && !world.exists("m"),
            "{script}: {ran:?}"
        );
        world.run_with(&["--allow", "Bash(touch:*)"], script).ok();
        assert!(world.exists("m"), "{script}");
    }
}

#[test]
fn builtins_obey_deny_rules() {
    let world = World::new();
    world.policy(EVERYTHING, &["Bash(echo no:*)", "Bash(eval:*)"], WASI_ONLY);
    for script in [
        "echo no",
        "builtin echo no",
        "command echo no",
        "env echo no",
        "xargs echo <<< no",
        "eval :",
        "echo no > a.txt",
    ] {
        assert_eq!(world.run(script).status, REFUSED, "{script}");
    }
    assert_eq!(world.run("echo yes; cat a.txt").ok(), "yes\nalpha\n");
}

#[test]
fn nothing_catches_a_refusal() {
    let world = World::new();
    world.policy(EVERYTHING, &["Bash(rm:*)"], WASI_ONLY);
    for script in [
        "rm a.txt || echo on",
        "trap 'echo on' EXIT ERR; rm a.txt",
        "(rm a.txt); echo on",
        "echo on $(rm a.txt)",
        "rm a.txt | sleep 600; echo on",
        "rm a.txt & sleep 600; echo on",
        "timeout 9 rm a.txt; echo on",
    ] {
        let ran = world.run(script);
        assert_eq!((ran.status, &*ran.out), (REFUSED, ""), "{script}");
    }
}

#[test]
fn a_script_file_needs_a_rule_and_a_sourced_ones_commands_do_too() {
    let world = World::new();
    world.write("s.sh", "touch m\n");
    world.policy(&["Read", "Edit", "Bash(cat:*)"], &[], WASI_ONLY);
    for script in [
        "bash s.sh",
        "sh -e -o pipefail -- s.sh",
        "env bash s.sh",
        "command bash s.sh",
        "source s.sh",
        "bash < s.sh",
    ] {
        assert_eq!(world.run(script).status, REFUSED, "{script}");
    }
    assert!(!world.exists("m"));
    world
        .run_with(&["--allow", "Bash(bash s.sh)"], "bash s.sh")
        .ok();
    assert!(world.exists("m"));
}

#[test]
fn the_shell_reads_files_through_the_gate() {
    let world = World::new();
    for script in [
        "x=$(< FILE) && echo $x",
        "read x < FILE && echo $x",
        "xargs -a FILE",
        "mapfile x < FILE && echo $x",
        "exec 3<> FILE && cat <&3",
    ] {
        assert_eq!(world.run(&script.replace("FILE", "a.txt")).ok(), "alpha\n");
        for file in [".env", "../outside/o.txt"] {
            let ran = world.run(&script.replace("FILE", file));
            assert!(
                ran.status != 0 && ran.err.contains("refused"),
                "{script}: {ran:?}"
            );
        }
    }
    assert_eq!(
        world.run("echo *.txt ../outside/*").ok(),
        "a.txt ../outside/*\n"
    );
}

#[test]
fn there_are_no_sockets() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let ran = World::new().run(&format!(
        "echo x > /dev/tcp/127.0.0.1/{}",
        listener.local_addr().unwrap().port()
    ));
    assert!(
        ran.status == 1 && ran.err.contains("opens no sockets"),
        "{ran:?}"
    );
    assert!(listener.accept().is_err());
}

#[test]
fn kill_reaches_only_the_scripts_own_jobs() {
    let world = World::new();
    let mut bystander = world.command("sleep").arg("600").spawn().unwrap();
    let ran = world.run(&format!(
        "kill {}; echo $?; sleep 600 & kill $!; wait $!; echo $?",
        bystander.id()
    ));
    let untouched = bystander.try_wait().unwrap().is_none();
    bystander.kill().unwrap();
    bystander.wait().unwrap();
    assert!(untouched);
    assert_eq!(ran.ok(), "1\n143\n");
}

#[test]
fn jobs_end_with_the_script() {
    let world = World::new();
    let ran = world
        .run("(trap 'while :; do :; done' EXIT; trap '' TERM; while :; do :; done) & echo done");
    assert!(
        ran.err.contains("still running when the script ended"),
        "{ran:?}"
    );
    assert_eq!(ran.ok(), "done\n");
    let ran = world.run("exec > >(sleep 0.5; cat); echo kept");
    assert_eq!((&*ran.out, &*ran.err), ("kept\n", ""));
}

#[test]
fn every_recursion_ends_with_a_named_limit() {
    let world = World::new();
    let nested = |open: &str, close: &str| format!("{}:{}", open.repeat(5000), close.repeat(5000));
    for script in [
        &nested("{ ", "; }"),
        &nested("$(", ")"),
        &nested("${a:-", "}"),
        "f() { f; }; f",
        "f() { (f); }; f",
        "f() { x=$(f); }; f",
        "x='eval $x'; eval $x",
        "echo '. ./s' > s; . ./s",
        "export x='bash -c \"$x\"'; bash -c \"$x\"",
        "a=a; echo $((a))",
        "a='b[a]'; echo $((a))",
        "x='${x@P}'; echo ${x@P}",
        "declare -n r='a[r]'; echo $r",
        "$(printf 'command %.0s' {1..30000}) :",
        "$(printf 'env %.0s' {1..2000}) true",
        "test $(printf '! %.0s' {1..200000}) x",
        "echo {1..999}{1..999}{1..999}",
        "x=$(printf '@(%.0s' {1..99})$(printf ')%.0s' {1..99}); [[ a == $x ]]",
    ] {
        let ran = world.run(script);
        assert!(
            ran.status != 0 && ran.err.contains("limit"),
            "{script:.80}: {ran:?}"
        );
    }
    assert_eq!(
        world
            .run("f() { (($1)) && f $(($1 - 1)) || echo -n .; }; f 200")
            .ok(),
        "."
    );
}

#[test]
fn the_deepest_work_fits_on_the_fullest_stack() {
    let nested =
        |open: &str, close: &str, depth| format!("{}:{}", open.repeat(depth), close.repeat(depth));
    // The recursion finds how deep it can go, and then works just short of there.
    let script = format!(
        r#"x='((++n < most)) && eval "$x" || eval "$work"'; most=999999
        (work=; x='echo $((++n)) > depth; eval "$x"'; eval "$x") 2> /dev/null; most=$(< depth)
        deep='false && {{ {}; {}; }}' regex='{}'
        work='work=; eval "$deep"; [[ : =~ $regex ]] && cat a.txt'
        for ((; most > 0; most -= most / 50 + 1)); do (n=0; eval "$x") && break; done"#,
        nested("if :; then ", "; fi", 140),
        nested("x=(\"$(", ")\")", 40),
        nested("(", ")+", 45),
    );
    assert_eq!(World::new().run(&script).ok(), "alpha\n");
}

#[test]
fn all_memory_is_counted() {
    let world = limited("memory = '16MiB'");
    for script in [
        "x=a; while :; do x+=$x; done",
        "x=$(while :; do echo $big; done)",
        "while :; do a+=($big); done",
        "while :; do declare v$((i++))=$big; done",
        "while :; do set -- \"$@\" $big; done",
        "printf '%99999999s' x",
        "while :; do eval \"f$((i++))() { :; } #$big\"; done",
        "while :; do alias a$((i++))=$big; done",
        "echo ${big//0/$big}",
        "f() { : $big $(f); }; f",
        "while :; do exec {fd}<<< $big; done",
        "echo {1..9000000}",
        "x=$(< /dev/zero)",
        "while :; do pushd -n $big > /dev/null; done",
    ] {
        let ran = world.run(&format!("printf -v big %0200000d; {script}"));
        assert!(
            ran.status == OVER_A_LIMIT && ran.err.contains("memory"),
            "{script}: {}",
            ran.status
        );
    }
    let released = "printf -v big %200000s; for i in {1..300}; do x=$(echo \"$big\"); (y=$x); done; echo ${#x}";
    assert_eq!(world.run(released).ok(), "200000\n");
}

#[test]
fn every_thread_is_counted() {
    let world = limited("processes = 8");
    for script in [
        "for i in {1..9}; do sleep 600 & done",
        "f() { f | f; }; f",
        "seq 20 | xargs -P20 -I{} sleep 600",
        "for i in {1..9}; do : <(sleep 600); done",
    ] {
        let ran = world.run(script);
        assert!(
            ran.status == OVER_A_LIMIT && ran.err.contains("processes"),
            "{script}: {ran:?}"
        );
    }
    world.run("for i in {1..50}; do : | : & wait; done").ok();
}

#[test]
fn the_timeout_interrupts_the_shells_own_work() {
    let world = limited("timeout = '500ms'");
    for script in [
        "for ((;;)); do :; done",
        "read x < /dev/zero",
        "read x < <(while :; do :; done)",
        "v0=1; for i in {1..60}; do declare v$i=v$((i-1))+v$((i-1)); done; echo $((v60))",
        "printf -v x %900000s; echo ${x// *y}",
    ] {
        assert_eq!(world.run(script).status, TIMED_OUT, "{script}");
    }
}

#[test]
fn patterns_do_not_backtrack() {
    let (text, stars, groups) = ("a".repeat(200), "*a".repeat(30), "+(a|aa|*(a))".repeat(20));
    let script = format!(
        "x={text}; [[ $x == {stars}*b || $x == {groups}b || $x =~ ^(a*)*(a|aa)+b ]] || [[ $x == {groups} ]]"
    );
    World::new().run(&script).ok();
}

#[test]
fn a_regular_expression_keeps_to_the_limits() {
    let endless = r"r='^(a*)*(a*)*(a*)*\1\2\3b'; [[ $(printf %9999s | tr ' ' a) =~ $r ]]";
    assert_eq!(limited("timeout = '1s'").run(endless).status, TIMED_OUT);
    let choices = |count| format!("printf -v x %{count}s; r='^( |b)*$'; [[ $x =~ $r ]]");
    let world = limited("memory = '32MiB'");
    world.run(&choices(1000)).ok();
    assert_eq!(world.run(&choices(2_000_000)).status, OVER_A_LIMIT);
}

#[test]
fn what_is_not_supported_says_so() {
    let world = World::new();
    for script in [
        "ulimit -n",
        "set -k",
        "shopt -s extdebug",
        "fg",
        "exec -a x true",
        "bash -i",
        "printf %a 1",
        "kill -STOP $$",
    ] {
        let ran = world.run(script);
        assert!(
            ran.status != 0 && ran.err.contains("supported"),
            "{script}: {ran:?}"
        );
    }
}

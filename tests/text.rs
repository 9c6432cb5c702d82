//! awk, jq, diff, patch and cmp: the real programs' answers, and how they meet the policy.

use std::os::unix::fs::PermissionsExt;

use crate::skip::host_has;
use crate::world::{EVERYTHING, REFUSED, WASI_ONLY, World, same_as_host};

fn prepare(world: &World) {
    world.write("people.csv", "name,age\nann,31\nbob,9\ncy,120\n");
    world.write(
        "p.json",
        r#"{"name":"demo","n":1.50,"items":[{"id":1,"tags":["a","b"]},{"id":2,"tags":[]}]}"#,
    );
    let numbers: String = (1..=30).map(|number| format!("{number}\n")).collect();
    world.write(
        "new",
        numbers
            .replace("\n5\n", "\nfive\nFIVE\n")
            .replace("\n20\n", "\n"),
    );
    world.write("old", numbers);
}

/// Runs what `script` makes of each line, on the host and in Pinfold.
#[track_caller]
fn same_as_jq_and_gawk(lines: &str, script: fn(&str) -> String) {
    // Few systems have jq 1.7 in `/usr/bin`, so the tests' own `$PATH` is searched too.
    let path = format!("PATH={};", quoted(&std::env::var("PATH").unwrap()));
    let has_all = "jq --version | grep '^jq-1\\.7' && awk --version | grep '^GNU Awk 5\\.2'";
    if !host_has(
        &World::new(),
        &format!("{path} {has_all} && [[ $BASH_VERSION == 5.2.* ]]"),
    ) {
        return;
    }
    let scripts: Vec<String> = (lines.lines())
        .filter(|line| !line.starts_with('#'))
        .map(|line| format!("{path} {}", script(line)))
        .collect();
    let prepare = |world: &World| {
        prepare(world);
        world.write("numbers", "10\n9\n0\n");
        world.write("table", "ann 31 1.50\nbob\t9 x:y\n\n  cy 120 -2\n0\n");
    };
    same_as_host(prepare, &Vec::from_iter(scripts.iter().map(String::as_str)));
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

#[test]
fn jq_answers_as_the_real_one() {
    same_as_jq_and_gawk(include_str!("text/jq-filters.txt"), |filter| {
        format!("jq -c {} p.json", quoted(filter))
    });
}

#[test]
fn awk_answers_as_gawk() {
    same_as_jq_and_gawk(include_str!("text/awk-programs.txt"), |program| {
        format!("awk {} table", quoted(program))
    });
}

#[test]
fn options_input_and_numbers_work_as_on_the_host() {
    same_as_jq_and_gawk(include_str!("text/scripts.txt"), str::to_owned);
}

/// Each script must succeed with its text.
#[track_caller]
fn prints(cases: &[(&str, &str)]) {
    let world = World::new();
    prepare(&world);
    for (script, expected) in cases {
        let ran = world.run(script);
        assert_eq!(
            (ran.out.as_str(), ran.status),
            (*expected, 0),
            "{script}\n{}",
            ran.err
        );
    }
}

/// Each script must end with its status, and say its words on stderr.
#[track_caller]
fn fails(cases: &[(&str, i32, &str)]) {
    let world = World::new();
    prepare(&world);
    for (script, status, words) in cases {
        let ran = world.run(script);
        assert!(
            ran.status == *status && ran.err.contains(words),
            "{script}\n{ran:?}"
        );
    }
}

#[test]
fn awk_reads_records_and_fields() {
    prints(&[
        (
            "awk -F, 'NR>1 {s+=$2} END {print s, s/(NR-1)}' people.csv",
            "160 53.3333\n",
        ),
        (
            "awk 'FNR==NR {a[$1]; next} !($1 in a)' old new",
            "five\nFIVE\n",
        ),
        ("awk -F, 'NR>1 && $2>10 {print $1}' people.csv", "ann\ncy\n"),
        ("awk '$1==2, $1==4' old", "2\n3\n4\n"),
        (
            "echo a b c | awk -v OFS=- '{$5=\"x\"; print; NF=2; print}'",
            "a-b-c--x\na-b\n",
        ),
        (
            r#"printf 'a:b\nc:d\n' | awk '{FS=":"; print $1}'"#,
            "a:b\nc\n",
        ),
        (
            r"printf '\na\nb:c\n\n\nd\n' | awk -v RS= -F: '{print NF}'",
            "3\n1\n",
        ),
        (
            "printf a12b345c | awk -v RS='[0-9]+' '{print $0, RT}'",
            "a 12\nb 345\nc \n",
        ),
        (
            r#"echo 'a,"b,""c""",' | awk --csv '{print NF, $2}'"#,
            "3 b,\"c\"\n",
        ),
        (
            r#"echo 'a,"b,c",,d' | awk -v FPAT='[^,]*|"[^"]+"' '{print NF, $2}'"#,
            "4 \"b,c\"\n",
        ),
        (
            "awk 'FNR==2 {nextfile} {print FILENAME, x} ENDFILE {print FNR}' x=1 old x=2 new",
            "old 1\n2\nnew 2\n2\n",
        ),
    ]);
}

#[test]
fn awk_computes_as_gawk_does() {
    prints(&[
        (
            "awk 'BEGIN {print 2^53, 0.1+0.2, 1e-5, -2^2, -7%3, 0x1F, 1 \" \" -1}'",
            "9007199254740992 0.3 1e-05 -4 -1 31 1-1\n",
        ),
        (
            r#"awk 'BEGIN {printf "%5.2f|%-3d|%03d|%#x|%e|%c|%3s|\n", 3.14159, 4, -4, 255, 1234.5, 9731, "é"}'"#,
            " 3.14|4  |-04|0xff|1.234500e+03|☃|  é|\n",
        ),
        (
            r#"awk 'BEGIN {print length("数据"), substr("héllo", 2, 2), toupper("é"), index("数据", "据")}'"#,
            "2 él É 2\n",
        ),
        (
            r#"awk 'BEGIN {s="abc"; print gsub(/b*/, "[&]", s), s, gensub(/(a)(b)/, "\\2\\1", 2, "abab")}'"#,
            "3 []a[b]c[] abba\n",
        ),
        (
            r#"awk 'BEGIN {print match("xé12", /([0-9])+/, m), RLENGTH, m[1]}'"#,
            "3 2 2\n",
        ),
        (
            r#"awk 'BEGIN {split("c 10 a 9", a); asort(a); print a[1], a[2], a[3], a[4]}'"#,
            "9 10 a c\n",
        ),
        (
            "awk 'function f(a) {a[1][2]=3} function g(b) {f(b)} BEGIN {g(x); print x[1][2]}'",
            "3\n",
        ),
        (
            "awk 'function d(n) {return n ? d(n-1)+1 : 0} BEGIN {print d(100000)}'",
            "100000\n",
        ),
        (
            r#"awk 'BEGIN {s="a"; s=s "b"; t=s; s=s "c" s; print s, t}'"#,
            "abcab ab\n",
        ),
        (
            r#"TZ=Asia/Tokyo awk 'BEGIN {print strftime("%F %T", 0), mktime("1970 1 1 9 0 5")}'"#,
            "1970-01-01 09:00:00 5\n",
        ),
    ]);
}

#[test]
fn awk_runs_commands_and_writes_files() {
    prints(&[
        (
            r#"awk 'BEGIN {print "b\na" | "sort"; close("sort"); print system("exit 3"); "echo x y" | getline; print $2}'"#,
            "a\nb\n3\ny\n",
        ),
        (
            r#"awk 'BEGIN {print "a" > "o"; print "b" > "o"; close("o"); while ((getline l < "o") > 0) print l; print (getline < "none")}'"#,
            "a\nb\n-1\n",
        ),
        (
            "awk -i inplace 'NR<3 {print NR, $0}' people.csv; cat people.csv",
            "1 name,age\n2 ann,31\n",
        ),
    ]);
}

#[test]
fn awk_names_what_is_wrong() {
    fails(&[
        ("awk 'BEGIN {print (}'", 1, "line 1: syntax error"),
        ("awk '/(/'", 1, "invalid regexp"),
        ("awk 'BEGIN {print 1/x}'", 2, "division by zero"),
        ("awk 'BEGIN {x=1; x[1]}'", 2, "scalar `x' as an array"),
        ("awk 1 none", 2, "cannot open file `none'"),
        (
            "awk 'function f() {f()} BEGIN {f()}'",
            2,
            "nested more than",
        ),
        (
            &format!("awk 'BEGIN {{x={}1}}'", "(".repeat(5000)),
            1,
            "nested too deeply",
        ),
        (
            &format!("awk 'BEGIN {{x={}1}}'", "1+".repeat(5000)),
            1,
            "nested too deeply",
        ),
        ("awk 'BEGIN {\"cat\" |& getline}'", 1, "not supported"),
        ("awk --lint 1", 2, "--lint"),
    ]);
}

#[test]
fn awk_passes_the_gate() {
    let world = World::new();
    world.policy(EVERYTHING, &["Bash(touch:*)", "Edit(locked)"], WASI_ONLY);
    assert_eq!(
        world
            .run(r#"awk 'BEGIN {system("mkdir made"); print 1 > "free"}'"#)
            .ok(),
        ""
    );
    assert!(world.exists("made") && world.exists("free"));
    for action in [
        r#"system("touch m")"#,
        r#"print | "touch m""#,
        r#""touch m" | getline"#,
    ] {
        assert_eq!(
            world.run(&format!("awk 'BEGIN {{{action}}}'")).status,
            REFUSED,
            "{action}"
        );
    }
    assert_eq!(world.run(r#"awk 'BEGIN {print 1 > "locked"}'"#).status, 2);
    assert!(!world.exists("m") && !world.exists("locked"));
    assert_eq!(
        world
            .run(r#"awk 'BEGIN {print (getline < ".env") $0}'"#)
            .ok(),
        "-1\n"
    );
}

#[test]
fn jq_prints_as_jq_does() {
    prints(&[
        (
            "jq '.items[1]' p.json",
            "{\n  \"id\": 2,\n  \"tags\": []\n}\n",
        ),
        (
            "jq -S --tab '{b: 1, a: [2]}' p.json",
            "{\n\t\"a\": [\n\t\t2\n\t],\n\t\"b\": 1\n}\n",
        ),
        (
            "jq -c '[.n, .n+0, 1e3, 1e17*1, 1/3, 100000000000000000001]' p.json",
            "[1.50,1.5,1E+3,1e+17,0.3333333333333333,100000000000000000001]\n",
        ),
        (
            r#"jq -r '.items[] | "\(.id)\t\(.tags | join(","))"' p.json"#,
            "1\ta,b\n2\t\n",
        ),
        (
            r#"printf %s '"\ud83d\ude00\u0001"' | jq -a ."#,
            "\"\\ud83d\\ude00\\u0001\"\n",
        ),
        (
            r#"jq -nr '[1, "a\"b", null] | @csv, @sh, @base64'"#,
            "1,\"a\"\"b\",\n1 'a\"b' null\nWzEsImFcImIiLG51bGxd\n",
        ),
        (
            "jq -sc 'add' old; jq -Rn '[inputs] | length' old; jq -nc '[input, input]' old",
            "465\n30\n[1,2]\n",
        ),
        (
            "jq -nc --arg a 1 --argjson b 2 '[$a, $b, $ARGS.positional]' --args c",
            "[\"1\",2,[\"c\"]]\n",
        ),
    ]);
}

#[test]
fn jq_computes_as_jq_does() {
    prints(&[
        (
            "jq -nc '.a.b[1].c = 1 | .n += 1 | .x //= 3'",
            "{\"a\":{\"b\":[null,{\"c\":1}]},\"n\":1,\"x\":3}\n",
        ),
        (
            "jq -nc '([1,2,3,4] | del(.[0,2])), ({a:1,b:2,c:3} | del(.a))'",
            "[2,4]\n{\"b\":2,\"c\":3}\n",
        ),
        (
            "jq -c 'first(.items[]).id = 7 | (.. | numbers) *= 2 | [.items[].id]' p.json",
            "[14,4]\n",
        ),
        (
            r#"jq -nc '[(1,2) + (10,20)], ["\(1,2)\(3,4)"]'"#,
            "[11,12,21,22]\n[\"13\",\"23\",\"14\",\"24\"]\n",
        ),
        (
            "jq -nc '[{a:2},{a:1},{a:2}] | group_by(.a) | map(length)'",
            "[1,2]\n",
        ),
        (
            r#"jq -nc '"é12 b" | capture("(?<n>\\d+)"), gsub("(?<c>\\d)"; "<\(.c)>"), match("b").offset'"#,
            "{\"n\":\"12\"}\n\"é<1><2> b\"\n4\n",
        ),
        (
            "jq -n '1700000000 | todate | ., fromdate'",
            "\"2023-11-14T22:13:20Z\"\n1700000000\n",
        ),
        ("jq 'fromstream(tostream) == .' p.json", "true\n"),
        (
            "jq -n 'def f($x): x + $x; f(1), (0 | until(. > 99999; . + 1))'",
            "2\n100000\n",
        ),
    ]);
}

#[test]
fn jq_names_what_is_wrong() {
    fails(&[
        ("jq -e .none p.json", 1, ""),
        ("jq . none", 2, "Could not open file none"),
        ("jq --seq . p.json", 2, "not supported"),
        ("jq '.[' p.json", 3, "syntax error"),
        ("jq nonesuch p.json", 3, "nonesuch/0 is not defined"),
        ("jq -ne empty", 4, ""),
        (
            "jq .name.x p.json",
            5,
            "Cannot index string with string \"x\"",
        ),
        ("echo '{\"a\":1,}' | jq .", 5, "at line 1, column 8"),
        (
            &format!("echo '{}' | jq .", "[".repeat(5000)),
            5,
            "depth limit",
        ),
    ]);
}

#[test]
fn diff_and_cmp_agree_with_the_host() {
    same_as_host(
        prepare,
        &[
            "for o in --normal -u -c -U0 -C1 -q -iu '-y -W 30' '-y --suppress-common-lines'; do diff $o -L a -L b old new; echo $?; done",
            r"printf 'a  b \nC\n\nd' > x; printf 'a b\nc\nd\n' > y; for o in -b -w -i -Z -biB; do diff $o x y; echo $?; done",
            r"printf 'a\n}\n\nb\n}\n' > x; printf 'a\n}\n\nc\n}\n\nb\n}\n' > y; diff x y",
            "mkdir -p x/s y/s y/t; cp old x/s/f; cp new y/s/f; cp old y/t/g; diff x y; diff -r x y; diff -rqN -x f x y",
            r"printf 'a\0' > x; diff x old; diff -s old - < old; diff none old",
            "cmp -b old new; cmp -l -n 12 old new; cmp -s old old; echo $?; head -n 2 old | cmp - old",
        ],
    );
}

#[test]
fn diff_picks_the_hosts_hunks() {
    let prepare = |world: &World| {
        let mut state = 1u32;
        for name in 0..16 {
            let line = |_| {
                state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
                format!("{}\n", (state >> 16) % [3, 40][name % 2] * (state >> 31))
            };
            world.write(
                format!("f{name}"),
                (0..60 + name).map(line).collect::<String>(),
            );
        }
    };
    same_as_host(
        prepare,
        &["for f in f*; do diff f0 $f; diff -u -L a -L b f1 $f; done"],
    );
}

#[test]
fn patch_applies_what_diff_makes() {
    prints(&[
        (
            "for o in -u -c --normal -U0; do cp old x; diff $o old new > p; patch -s x p; cmp x new; patch -sR x p; cmp x old; done",
            "",
        ),
        (
            "diff -u old new > p; (echo 0; sed s/^17/q/ old) > x; patch x p; ls x*",
            "patching file x\nHunk #1 succeeded at 3 (offset 1 line).\nHunk #2 succeeded at 19 with fuzz 1 (offset 1 line).\nx\nx.orig\n",
        ),
        (
            "sed s/^20/q/ old > y; patch y p; echo $?; grep -c five y; grep '^-2' y.rej",
            "patching file y\nHunk #2 FAILED at 18.\n1 out of 2 hunks FAILED -- saving rejects to file y.rej\n1\n1\n-20\n",
        ),
        (
            "patch -N --dry-run new p; echo $?",
            "checking file new\nReversed (or previously applied) patch detected!  Skipping patch.\n2 out of 2 hunks ignored\n1\n",
        ),
        (
            "mkdir -p a b/d; cp old a/gone; printf x > b/d/made; diff -ruN a b > p; patch -d a -p1 < p; diff -r a b",
            "patching file d/made\npatching file gone\n",
        ),
    ]);
}

#[test]
fn patch_follows_git_renames_and_modes() {
    let world = World::new();
    world.write("p", "diff --git a/a.txt b/bin/b c\nold mode 100644\nnew mode 100755\nrename from a.txt\nrename to bin/b c\n");
    world.run("patch -p1 < p").ok();
    assert_eq!(world.read("bin/b c"), "alpha\n");
    assert_eq!(
        world
            .ws
            .join("bin/b c")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o755
    );
    assert!(!world.exists("a.txt"));
}

#[test]
fn patch_changes_nothing_when_it_cannot_finish() {
    let world = World::new();
    let good = "--- a.txt\n+++ a.txt\n@@ -1 +1 @@\n-alpha\n+beta\n";
    world.write("good", good);
    world.write("bad", format!("{good}--- b\n+++ b\n@@ -1,9 +1,9 @@\n?\n"));
    let malformed = world.run("patch < bad");
    assert!(
        malformed.status == 2 && malformed.err.contains("malformed patch at line 9"),
        "{malformed:?}"
    );
    assert_eq!(
        world
            .run_with(&["--deny", "Edit(a.txt)"], "patch < good")
            .status,
        2
    );
    assert_eq!(world.read("a.txt"), "alpha\n");

    // The file may be edited where its folder may not.
    world.policy(&["Bash", "Read", "Edit(a.txt)"], &[], WASI_ONLY);
    world.run("patch < good").ok();
    assert_eq!(world.read("a.txt"), "beta\n");
}

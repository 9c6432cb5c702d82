//! Who, where and when, and what is blanked.

use super::*;

#[test]
fn the_opening_record_says_who_and_where() {
    let mut world = World::new();
    world.git_repo();
    for (name, value) in [
        ("USER", "forged"),
        ("GITHUB_SERVER_URL", "https://forge.test"),
        ("GITHUB_REPOSITORY", "a/b"),
        ("GITHUB_RUN_ID", "7"),
    ] {
        world.env.insert(name.into(), value.into());
    }
    let facts = world
        .host("id -un; uname -n; git rev-parse HEAD; echo https://forge.test/a/b/actions/runs/7");
    world.host("git worktree add -q ../linked; mkdir sub");
    for (step, workspace) in [
        ("true", "."),
        ("git pack-refs --all", "sub"),
        ("true", "../linked"),
        ("git checkout -q --detach", "."),
    ] {
        world.host(&format!("rm -f ../log.jsonl; {step}"));
        world
            .run_with(&[AUDIT, &["--workspace", workspace]].concat(), "true")
            .ok();
        let start = &records(&world)[0];
        let found = ["user", "host", "commit", "ci_run"]
            .map(|it| format!("{}\n", start[it].as_str().unwrap()));
        assert_eq!(found.concat(), facts, "{step} in {workspace}");
    }
}

#[test]
fn a_hostile_head_neither_hangs_a_run_nor_reaches_its_log() {
    for head in [
        "mkfifo .git/HEAD",
        "echo 'ref: refs/../../.env' > .git/HEAD",
        "cp .env .git/HEAD",
    ] {
        let world = World::new();
        world.host(&format!("mkdir -p .git/refs; {head}"));
        world.run_with(AUDIT, "true").ok();
        assert_eq!(records(&world)[0]["commit"], Value::Null);
    }
}

#[test]
fn each_decision_has_its_own_time() {
    let world = World::new();
    world.run_with(AUDIT, "cat a.txt; sleep 0.01; cat .env");
    let mut times = records(&world);
    times.retain(|it| it["type"] == "decision");
    let times = times
        .iter()
        .map(|it| format!("date -d {} +%s%N;", it["time"]));
    let times: Vec<u64> = world
        .host(&String::from_iter(times))
        .lines()
        .map(|it| it.parse().unwrap())
        .collect();
    assert!(
        times.is_sorted() && times[times.len() - 1] - times[0] >= 10_000_000,
        "{times:?}"
    );
}

#[test]
fn the_client_and_session_are_named() {
    for revision in ["2025-06-18", "2026-07-28"] {
        let world = World::new();
        let mut client = crate::mcp::Client::start(&world, revision, json!({}));
        client.bash("true");
        client.bash("true");
        assert_eq!(
            world
                .read("../log")
                .matches(r#""type":"client","client":"tests 1""#)
                .count(),
            1
        );
    }
    let world = World::new();
    let event = json!({"hook_event_name": "PreToolUse", "session_id": "s-1", "cwd": world.ws, "tool_name": "Bash", "tool_input": {"command": "true"}});
    let hook = [&["hook", "--policy", world.policy_path()], AUDIT].concat();
    let reply = world
        .pinfold_with_input(&hook, event.to_string().as_bytes())
        .json();
    world.host(
        reply["hookSpecificOutput"]["updatedInput"]["command"]
            .as_str()
            .unwrap(),
    );
    assert_eq!(
        world
            .read("../log.jsonl")
            .matches(r#""client":"claude-code","session":"s-1""#)
            .count(),
        2
    );
}

#[test]
fn a_fetch_has_its_method_and_url_less_credentials() {
    let world = jailed!("python3");
    let collector = super::export::Collector::start();
    let address = collector.url.strip_prefix("http://").unwrap();
    world.policy(
        &["Bash", "Read", &format!("WebFetch(domain:{address})")],
        &[],
        "",
    );
    let input = json!({"url": format!("http://me:pw0rd9x@{address}/a?q=1")}).to_string();
    world
        .pinfold(
            &[
                &["tool", "--policy", world.policy_path()],
                AUDIT,
                &["WebFetch", &input],
            ]
            .concat(),
        )
        .ok();
    let post = format!(
        r#"python3 -c "import urllib.request as r; r.urlopen('http://{address}/b?token=abcdef123', b'x')""#
    );
    world.run_with(AUDIT, &post).ok();
    let requests = records(&world)
        .into_iter()
        .filter(|it| it["type"] == "request");
    assert_eq!(
        Value::from_iter(requests.map(|it| json!([it["method"], it["url"]]))),
        json!([
            ["GET", format!("http://me:$REDACTED@{address}/a?q=1")],
            ["POST", format!("http://{address}/b?token=$REDACTED")]
        ])
    );
}

#[test]
fn credentials_reach_neither_the_log_nor_the_summary() {
    let mut world = World::new();
    world
        .env
        .insert("GITHUB_STEP_SUMMARY".into(), "../summary.md".into());
    let token = format!("ghp_{}", "a1B2".repeat(9));
    let flags = [
        AUDIT,
        &[
            "--deny",
            "Bash(curl:*)",
            "--deny",
            "Bash(x --token hunter22)",
        ],
    ]
    .concat();
    world.run_with(&flags, &format!("touch {token}; curl -H 'Authorization: Bearer opaque1' https://bot:pw0rd9x@a.example.test/"));
    world.run_with(&flags, "x --token hunter22");
    for text in [world.read("../log.jsonl"), world.read("../summary.md")] {
        assert!(
            text.contains(
                "curl -H 'Authorization: Bearer $REDACTED' 'https://bot:$REDACTED@a.example.test/'"
            ),
            "{text}"
        );
        assert!(
            ![&token, "opaque1", "pw0rd9x", "hunter22"]
                .iter()
                .any(|it| text.contains(it)),
            "{text}"
        );
    }
    world.pinfold(&["policy", "learn", "../log.jsonl"]).ok();
}

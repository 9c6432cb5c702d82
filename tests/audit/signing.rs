//! `--sign-key`, and `log verify --key` and `--expect`, with openssl's keys.

use super::*;

const SIGNED: &[&str] = &["--audit", "../log.jsonl", "--sign-key", "../key.pem"];

fn with_keys(world: World) -> World {
    world.host("cd ..; for k in key other; do openssl genpkey -algorithm ed25519 -out $k.pem; openssl pkey -in $k.pem -pubout -out $k.pub; done");
    world
}

fn check(world: &World, flags: &[&str]) -> Ran {
    world.pinfold(&[&["log", "verify", "../log.jsonl"], flags].concat())
}

fn sha256(text: &str) -> String {
    Sha256::digest(text)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// What anyone who can write the file can do: a sound chain of any lines.
fn rechained(text: &str) -> String {
    let mut last = "0".repeat(64);
    let line = |line: &str| {
        let (body, _) = line.rsplit_once(",\"hash\":").unwrap();
        last = sha256(&format!("{last}{body}"));
        format!("{body},\"hash\":\"{last}\"}}\n")
    };
    text.lines().map(line).collect()
}

#[test]
fn only_the_key_can_make_a_log_that_it_vouches_for() {
    let world = with_keys(World::new());
    world.run_with(SIGNED, "cat .env");
    world
        .run_with(SIGNED, "for i in {1..400}; do : < a.txt; done")
        .ok();
    let text = world.read("../log.jsonl");
    assert!(
        check(&world, &["--key", "../key.pub"])
            .ok()
            .contains("and signed")
    );
    assert_eq!(check(&world, &["--key", "../other.pub"]).status, 1);
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let second_run = lines
        .iter()
        .rposition(|it| it.contains("\"start\""))
        .unwrap();
    for forged in [
        text.replace("\"deny\"", "\"allow\""),
        text.clone() + lines[1],
        lines[second_run..].concat(),
    ] {
        world.write("../log.jsonl", rechained(&forged));
        check(&world, &[]).ok();
        let ran = check(&world, &["--key", "../key.pub"]);
        assert!(
            ran.status == 1 && ran.out.starts_with("not signed by this key"),
            "{ran:?}"
        );
    }
    world.write("../log.jsonl", &text);
    world.run_with(AUDIT, "true").ok();
    assert!(
        check(&world, &["--key", "../key.pub"])
            .out
            .contains("has no signature")
    );
}

#[test]
fn openssl_accepts_the_signature_as_it_is_documented() {
    let world = with_keys(World::new());
    world.run_with(SIGNED, "true").ok();
    let (text, mut records) = (world.read("../log.jsonl"), records(&world));
    let end = records.pop().unwrap();
    let hashes: Vec<_> = records
        .iter()
        .map(|it| it["hash"].as_str().unwrap())
        .collect();
    let (body, _) = text
        .lines()
        .last()
        .unwrap()
        .rsplit_once(",\"signature\":")
        .unwrap();
    let unsigned = sha256(&format!("{}{body}", hashes.last().unwrap()));
    world.write(
        "message",
        format!(
            "pinfold audit log 1\n{}",
            sha256(&(hashes.concat() + &unsigned))
        ),
    );
    let digits = end["signature"].as_str().unwrap();
    world.write(
        "signature",
        Vec::from_iter((0..64).map(|at| u8::from_str_radix(&digits[2 * at..][..2], 16).unwrap())),
    );
    world.host(
        "openssl pkeyutl -verify -pubin -inkey ../key.pub -rawin -in message -sigfile signature",
    );
}

#[test]
fn an_expected_hash_shows_runs_that_were_cut_off_or_added() {
    let world = World::new();
    let logs = [(); 3].map(|()| {
        world.run_with(AUDIT, "true").ok();
        world.read("../log.jsonl")
    });
    world.write("../log.jsonl", &logs[1]);
    let hash = check(&world, &[])
        .ok()
        .trim()
        .rsplit(' ')
        .next()
        .unwrap()
        .to_owned();
    for (log, finding) in logs
        .iter()
        .zip(["no line has that hash", "sound", "the log goes on"])
    {
        world.write("../log.jsonl", log);
        let ran = check(&world, &["--expect", &hash]);
        assert!(
            ran.out.contains(finding) && ran.status == i32::from(finding != "sound"),
            "{ran:?}"
        );
    }
    assert_eq!(check(&world, &["--expect", ""]).status, CANNOT_START);
}

#[test]
fn no_tool_can_read_or_replace_the_key() {
    let world = with_keys(jailed!("python3"));
    world.host("mkdir k; cp ../key.pem 'k/s[1]'; ln 'k/s[1]' hard; ln -s 'k/s[1]' soft");
    let open =
        r#"python3 -c "print(open('hard').read())"; python3 -c "print(open('soft').read())""#;
    for script in [
        "cat k/*",
        "cat soft",
        "cat hard",
        "grep -r PRIVATE .",
        open,
        "mv k j",
        "echo > soft",
    ] {
        let ran = world.run_with(&["--sign-key", "soft"], script);
        assert!(
            ran.status != 0 && !ran.out.contains("PRIVATE") && ran.err.contains("refused"),
            "{script}: {ran:?}"
        );
    }
    assert!(world.run_with(SIGNED, "cat soft").ok().contains("PRIVATE"));
}

#[test]
fn a_wrong_kind_of_key_stops_the_run_and_says_how_to_make_one() {
    let world = with_keys(World::new());
    world.host("openssl genpkey -algorithm x25519 -out ../x.pem");
    for (key, why) in [
        ("../x.pem", "openssl genpkey"),
        ("../key.pub", "openssl genpkey"),
        ("/dev/zero", "openssl genpkey"),
        ("absent", "No such file"),
    ] {
        let ran = world.run_with(&["--sign-key", key], "touch m");
        assert!(
            ran.status == CANNOT_START && ran.err.contains(why) && !world.exists("m"),
            "{ran:?}"
        );
    }
    world.host(&format!(
        "{PINFOLD} run --audit ../log.jsonl --sign-key <(cat ../key.pem) true"
    ));
    check(&world, &["--key", "../key.pub"]).ok();
    assert!(
        check(&world, &["--key", "../key.pem"])
            .err
            .contains("-pubout")
    );
}

#[test]
fn a_ceiling_can_demand_signing() {
    let world = with_keys(World::new());
    world.policy(EVERYTHING, &[], "[audit]\nrequire_signing = false");
    world.write("../ceiling.toml", "[audit]\nrequire_signing = true");
    let ran = world.run_with(&["--ceiling", "../ceiling.toml"], "touch m");
    assert!(
        ran.status == CANNOT_START && ran.err.contains("--sign-key") && !world.exists("m"),
        "{ran:?}"
    );
    world
        .run_with(
            &[SIGNED, &["--ceiling", "../ceiling.toml"]].concat(),
            "touch m",
        )
        .ok();
    let diff = world.pinfold(&["policy", "diff", "../ceiling.toml", "../policy.toml"]);
    assert!(diff.out.contains("audit.require_signing"), "{diff:?}");
}

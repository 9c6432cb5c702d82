//! Secrets: closed under every policy and by every name, while the programs that load them go on.

use std::os::unix::fs::MetadataExt;

use serde_json::json;

use crate::native::{skip, world_with};
use crate::world::{CANNOT_START, EVERYTHING, WASI_ONLY, World};

const CERTIFICATE: &str = "-----BEGIN CERTIFICATE-----\nTUFERVVQ\n-----END CERTIFICATE-----\n";
const KEY: &str = "-----BEGIN PRIVATE KEY-----\nMARK_SECRET\n-----END PRIVATE KEY-----\n";

/// Allows everything and denies nothing. `more` goes on inside `[permissions]`.
fn open_policy(world: &World, more: &str) {
    world.write(
        "../policy.toml",
        format!("[permissions]\nallow = {EVERYTHING:?}\n{more}"),
    );
}

fn python(code: &str) -> String {
    format!("python3 -c \"{code}\"")
}

#[test]
fn the_usual_secrets_are_closed_and_their_lookalikes_are_not() {
    let world = World::new();
    open_policy(&world, WASI_ONLY);
    let secrets = [
        ".envrc",
        "prod.env",
        ".env~",
        ".ENV.local",
        "api/.env.bak",
        ".dev.vars",
        "infra/a.auto.tfvars",
        ".vault-token",
        "service-account.json",
        "gha-creds-1.json",
        "id_rsa_work",
        ".codex/auth.json",
        ".claude/.credentials.json",
        ".ssh/anything",
        "config/master.key",
        "old/.env/production",
        "web/.npmrc",
        ".cargo/config.toml",
        ".mcp.json",
        "api.env.production",
        "cypress.env.json",
        ".Renviron",
        ".streamlit/secrets.toml",
        "android/local.properties",
        "pkg/mod/billing/.env",
    ];
    secrets
        .iter()
        .for_each(|name| world.write(name, "TOKEN=MARK_SECRET\n"));
    for name in [
        "tls.pem",
        "jwt_public.pem",
        "deploy_key",
        "id_forge",
        "sa.json",
        "project-0123456789ab.json",
    ] {
        world.write(name, format!("{CERTIFICATE}{KEY}"));
    }
    let open = [
        ".env.example",
        "id_rsa_work.pub",
        "public.key",
        "src/id_rsa.rs",
        "src/env.rs",
        ".npmrc",
        "en/keys.json",
        "py/.env/pyvenv.cfg",
        "go/pkg/mod/r.test/dep/.env",
        "x.env/a.go",
        "node_modules/dep/.env",
        "node_modules/dep/test.key",
        "v/lib/python3.11/site-packages/x/.netrc",
    ];
    open.iter().for_each(|name| world.write(name, "open=1\n"));
    world.write("ca.pem", CERTIFICATE);

    let ran = world.run("grep -rh = . | uniq -c; cat ca.pem");
    assert_eq!(ran.out, format!("{:>7} open=1\n{CERTIFICATE}", open.len()));
    assert!(
        ran.err
            .contains("Read(prod.env): it is a secret: dotenv files"),
        "{ran:?}"
    );
    for script in [
        "mv prod.env x",
        "mv web w",
        "ln tls.pem x",
        "rm deploy_key",
        "echo > web/.npmrc",
        "echo > .env.new",
    ] {
        assert_ne!(world.run(script).status, 0, "{script}");
    }
    world
        .run("echo b=2 >> .npmrc && rm -r ca.pem node_modules v x.env && mkdir -p new/.env/bin")
        .ok();
}

#[test]
fn show_lifts_a_secret_and_hide_adds_one() {
    let world = World::new();
    world.write("fixtures/.env", "shown\n");
    world.write("fixtures/a.sqlite", "too\n");
    for name in ["fixtures/no.txt", "db/a.sqlite"] {
        world.write(name, "MARK_SECRET\n");
    }
    open_policy(
        &world,
        "deny = ['Read(no.txt)']\n[secrets]\nhide = ['*.sqlite']\nshow = ['fixtures/**']",
    );
    let script = "cat .env db/a.sqlite fixtures/no.txt fixtures/.env fixtures/a.sqlite";
    let ran = world.run(script);
    assert_eq!(ran.out, "shown\ntoo\n");
    assert!(ran.err.contains("`hide` lists `*.sqlite` at "), "{ran:?}");

    for (ceiling, shown) in [
        ("[permissions]\ndeny = ['Bash(rm:*)']", "shown\ntoo\n"),
        ("[secrets]\nhide = ['fixtures/.env']", "too\n"),
        ("[secrets]\nshow = []", ""),
        ("[secrets]\nshow = ['.env']", "shown\n"),
        ("[permissions]\nallow = ['Bash', 'Read']", ""),
    ] {
        world.write("../ceiling.toml", ceiling);
        assert_eq!(
            world
                .run_with(&["--ceiling", "../ceiling.toml"], script)
                .out,
            shown,
            "{ceiling}"
        );
    }
    open_policy(&world, "[secrets]\nshow = ['Read(.env)']");
    assert_eq!(world.run("true").status, CANNOT_START);
}

#[test]
fn no_refusal_suggests_a_rule_that_opens_a_secret() {
    let world = World::new();
    world.write("../home/.ssh/id_rsa", KEY);
    let ran = world.run("cat ../home/.ssh/id_rsa; ls ../home ..; cat ../outside/o.txt");
    let advice: Vec<_> = ran
        .err
        .lines()
        .filter(|line| line.contains("to allow it"))
        .collect();
    assert!(advice.len() == 1 && advice[0].contains("o.txt"), "{ran:?}");
}

#[test]
fn a_native_program_gets_a_stand_in_but_not_past_a_deny() {
    let world = match world_with(&["python3"]) {
        Ok(world) => world,
        Err(why) => return skip(&why),
    };
    open_policy(&world, "");
    world.write(".npmrc", "a=1\n//r.test/:_authToken=MARK_SECRET\n");
    world.write(
        "../home/.cargo/config.toml",
        "[registry]\ntoken = \"MARK_SECRET\"\n",
    );
    world.host("mkdir web; ln -s ../../outside/o.txt web/.env");
    let script = python(
        "print([it[0] for f in ('.env', 'web/.env', '.env') for it in open(f)], open('.npmrc').read())",
    );
    let ran = world.run_with(&["--fail-on-denial"], &script);
    assert_eq!(
        ran.err
            .matches("Read(.env) gave the program a stand-in")
            .count(),
        1,
        "{ran:?}"
    );
    assert_eq!(ran.ok(), "['#', '#', '#'] a=1\n//r.test/:_authToken=\n\n");
    let failed = world.run(&python(
        "import os; print(len(open('.env').read()) - os.stat('.env').st_size); exit(1)",
    ));
    assert!(
        failed.out == "0\n" && !failed.err.contains("`show`"),
        "{failed:?}"
    );
    let cargo = python("print(open('../home/.cargo/config.toml').read())");
    assert_eq!(
        world.run_with(&["--allow", "Read(~/.cargo)"], &cargo).ok(),
        "[registry]\ntoken = \"\"\n\n"
    );
    assert_eq!(world.run(&cargo).out, "");

    for code in [
        "open('.env', 'w')",
        "open('.npmrc', 'r+')",
        "import os; open('x', 'w'); os.rename('x', '.npmrc')",
    ] {
        assert!(
            world.run(&python(code)).err.contains("PermissionError"),
            "{code}"
        );
    }
    assert_eq!(world.read(".env"), "MARK_SECRET\n");
    assert_ne!(world.run("cat .env").status, 0);
    assert!(
        world
            .run_with(&["--deny", "Read(.env)"], &script)
            .err
            .contains("PermissionError")
    );
}

#[test]
fn a_hidden_file_is_closed_under_its_other_names() {
    let world = match world_with(&["python3"]) {
        Ok(world) => world,
        Err(why) => return skip(&why),
    };
    let vault = format!("Read(/{}/vault)", world.root.display());
    open_policy(&world, &format!("deny = ['Read(private/**)', '{vault}']"));
    for name in [
        "private/a",
        "../home/.ssh/id",
        "../vault/a",
        "envs/production",
    ] {
        world.write(name, "MARK_SECRET\n");
    }
    world.host(
        "mkdir -p node_modules/x; ln .env node_modules/x/1; ln private/a 2; ln ../home/.ssh/id 3; ln ../vault/a 4
         ln -s envs/production .env.local; ln a.txt twin",
    );
    for name in ["node_modules/x/1", "2", "3", "4", "envs/production"] {
        for script in [
            format!("cat {name}"),
            format!("echo >> {name}; cat {name}"),
            format!("chmod 600 {name}; cat ./x/../{name}"),
        ] {
            assert!(world.run(&script).err.contains("refused"), "{script}");
        }
        world.run(&python(&format!("print(open('{name}').read())")));
        assert_eq!(
            world.tool("Read", json!({"file_path": name}))["is_error"],
            true
        );
    }
    assert_eq!(
        world
            .run(&format!(
                "cat twin; {}",
                python("print(open('twin').read())")
            ))
            .ok(),
        "alpha\nalpha\n\n"
    );
}

#[test]
fn a_link_that_is_made_during_a_run_is_found() {
    let world = World::new();
    world.host("ln a.txt twin");
    std::thread::scope(|scope| {
        scope.spawn(|| world.host("while [ ! -e ready ]; do sleep 0.05; done; ln .env late"));
        let ran =
            world.run("cat twin; touch ready; until [ -e late ]; do sleep 0.05; done; cat late");
        assert!(
            ran.out == "alpha\n" && ran.err.contains("hard link"),
            "{ran:?}"
        );
    });
}

#[test]
fn a_write_never_reaches_a_files_other_names() {
    let world = match world_with(&["python3"]) {
        Ok(world) => world,
        Err(why) => return skip(&why),
    };
    world.write("../store/lib", "theirs\n");
    let state = || {
        let found = std::fs::metadata(world.root.join("store/lib")).unwrap();
        (world.read("../store/lib"), found.mode(), found.mtime())
    };
    world.host("chmod 640 ../store/lib; touch -d 2020-01-01 ../store/lib");
    let before = state();
    for (script, contents) in [
        ("echo mine >> lib".to_owned(), "theirs\nmine\n"),
        ("echo mine > lib".to_owned(), "mine\n"),
        ("truncate -s 2 lib".to_owned(), "th"),
        ("chmod 600 lib".to_owned(), "theirs\n"),
        ("touch lib".to_owned(), "theirs\n"),
        (
            "ln lib $TMPDIR/x; echo mine > $TMPDIR/x".to_owned(),
            "theirs\n",
        ),
        (python("open('lib', 'r+').write('T')"), "Theirs\n"),
        (
            python("import os; os.fchmod(os.open('lib', 0), 0o600)"),
            "theirs\n",
        ),
    ] {
        world.host("ln -f ../store/lib lib 2>/dev/null || true");
        let ran = world.run(&script);
        assert!(
            ran.status == 0 && ran.err.contains("split a hard link"),
            "{script}: {ran:?}"
        );
        assert_eq!(
            (world.read("lib").as_str(), state()),
            (contents, before.clone()),
            "{script}"
        );
        world.pinfold(&["undo"]);
        assert_eq!(world.read("lib"), "theirs\n", "{script}");
    }
}

#[test]
fn what_a_secret_name_leads_to_is_closed_in_any_folder() {
    let world = World::new();
    open_policy(&world, WASI_ONLY);
    for name in ["app/conf/real", "keys/work", "cloud/credentials~"] {
        world.write(name, "MARK_SECRET\n");
    }
    world.write("rc", "_authToken=MARK_SECRET\n");
    world.write("app/rc", "save-exact=true\n");
    world.host("ln -s conf/real app/.env; ln -s keys .ssh; ln -s cloud .aws; ln -s rc .npmrc; ln -s rc app/.npmrc; ln -s . .gnupg");
    let ran = world.run("cat app/conf/real keys/work cloud/credentials~ rc app/rc a.txt");
    assert_eq!(ran.out, "save-exact=true\nalpha\n");
    assert_ne!(world.run("mv app/conf moved").status, 0);
}

#[test]
fn a_cache_tag_does_not_end_the_search_for_hard_links() {
    let world = World::new();
    open_policy(&world, WASI_ONLY);
    world.write("app/conf/.env", "MARK_SECRET\n");
    world.host("ln app/conf/.env notes");
    let ran = world.run("touch CACHEDIR.TAG app/CACHEDIR.TAG; cat notes a.txt");
    assert_eq!(ran.out, "alpha\n");
}

#[test]
fn a_key_after_many_certificates_is_secret() {
    let world = World::new();
    open_policy(&world, WASI_ONLY);
    world.write("all.pem", CERTIFICATE.repeat(20_000) + KEY);
    world.write("locales/en/auth.json", r#"{"password": "Password"}"#);
    let ran = world.run("tail -n 3 all.pem; cat locales/en/auth.json");
    assert_eq!(ran.out, r#"{"password": "Password"}"#);
}

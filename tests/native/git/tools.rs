//! git with the real programs that work beside it.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use super::{develop, is_refused, is_sound, works};
use crate::world::World;

/// `git http-backend` for the repositories in a folder, on a loopback port that it prints.
const SERVER: &str = r"
import http.server, os, subprocess, sys
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        path, _, query = self.path.partition('?')
        env = dict(os.environ, GIT_PROJECT_ROOT=sys.argv[1], GIT_HTTP_EXPORT_ALL='1', REMOTE_USER='t', PATH_INFO=path,
            QUERY_STRING=query, REQUEST_METHOD=self.command, CONTENT_TYPE=self.headers.get('Content-Type', ''))
        body = self.rfile.read(int(self.headers.get('Content-Length', 0)))
        self.wfile.write(b'HTTP/1.0 200 OK\r\n' + subprocess.run(['git', 'http-backend'], input=body, env=env, stdout=-1).stdout)
    do_POST = do_GET
server = http.server.HTTPServer(('127.0.0.1', 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()";

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

/// Serves `../served`, lets the policy reach it, and gives its address.
fn serve(world: &World) -> (Server, String) {
    let mut python = world.command("python3");
    let python = python.args(["-c", SERVER]).arg(world.root.join("served"));
    let mut server = Server(
        python
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    );
    let port = BufReader::new(server.0.stdout.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    let policy = format!(
        "extends = ['builtin:develop']\n[permissions]\nallow = ['WebFetch(domain:127.0.0.1:{port})']"
    );
    std::fs::write(&world.policy_file, policy).unwrap();
    (server, format!("http://127.0.0.1:{port}"))
}

#[test]
fn push_pull_and_clone_over_http() {
    let world = jailed!("git", "python3");
    world.host("seq -f 'MARK_SECRET=%g' 200 > .env.test");
    develop(&world);
    world.host("git gc -q; git clone -q --bare --no-local . ../served/r.git");
    let (_server, address) = serve(&world);
    works(
        &world,
        &format!(
            "git remote add origin {address}/r.git; git fetch -q; git switch -qc topic; echo b >> a.txt; git commit -qam b; git push -qu origin topic"
        ),
    );
    world.host("git clone -q -b topic ../served/r.git ../peer; cd ../peer; echo c >> a.txt; git commit -qam c; git push -q");
    assert_eq!(
        works(
            &world,
            &format!(
                "git pull -q; git clone -q {address}/r.git copy; git -C copy log -p >&2; git -C copy status -s; cat a.txt"
            )
        ),
        "alpha\nb\nc\n"
    );
    world.host("cd ../peer; echo MARK_SECRET=0 >> .env.test; git commit -qam secret; git push -q");
    // The change comes as a delta against the hidden blob.
    let ran = world.run("git pull -q");
    assert!(
        ran.status != 0 && ran.err.contains("the user must run"),
        "{ran:?}"
    );
    world.host("git fetch -q");
    assert!(works(&world, "git pull -q; git show HEAD:.env.test").contains("hidden by Pinfold"));
    [".", "copy"].iter().for_each(|it| is_sound(&world, it));
    assert_eq!(
        world.host("git -C ../served/r.git fsck --full 2>&1; git show HEAD:.env.test | tail -1"),
        "MARK_SECRET=0\n"
    );
}

#[test]
fn lfs_commits_pointers_and_hides_a_secrets_contents() {
    for scope in ["", "--local"] {
        let world = jailed!("git", "git-lfs");
        develop(&world);
        world.host(&format!("git lfs install {scope}; git lfs track '*.p12'; echo MARK_SECRET > key.p12; git add -A; git commit -qm key"));
        let script = "git lfs track '*.bin' >&2; seq 9999 > big.bin; git add -A; git commit -qm big; git status -s; rm big.bin; git checkout -q .; tail -1 big.bin";
        assert_eq!(works(&world, script), "9999\n");
        assert!(
            world
                .host("git lfs fsck >&2; git show HEAD:big.bin")
                .starts_with("version https://git-lfs")
        );
        is_refused(&world, "cat .git/lfs/objects/*/*/*");
        world.host("rm .git/hooks/p*; touch -d yesterday big.bin");
        assert_eq!(
            world
                .pinfold(&["run", "--fail-on-denial", "git status -s"])
                .ok(),
            ""
        );
        is_sound(&world, ".");
    }
}

#[test]
fn husky_and_lint_staged_keep_the_unstaged_part_of_a_file() {
    let world = jailed!("git", "node", "husky", "lint-staged");
    world.write(".lintstagedrc", r#"{"*.txt": "sed -i s/todo/done/"}"#);
    world.write(".husky/pre-commit", "lint-staged\n");
    world.write(".env.test", "MARK_SECRET\n");
    world.host("seq 20 > a.txt");
    develop(&world);
    world.host("husky");
    let script = "sed -i 1s/.*/todo/ a.txt; git add a.txt; echo unstaged >> a.txt; git commit -qm lint >&2; git show HEAD:a.txt | sed -n '1p;$p'; tail -1 a.txt; git stash list";
    assert_eq!(works(&world, script), "done\n20\nunstaged\n");
    // As in `npm install`, whose `prepare` script must not fail.
    works(&world, "husky");
    is_refused(&world, "echo x >> .husky/pre-commit");
    is_sound(&world, ".");
}

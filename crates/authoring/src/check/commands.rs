//! Command rules that match more, or less, than they seem to.

use pinfold_policy::view::{Scope, base_name};
use pinfold_policy::{Call, Rule, Tool, Verdict};

use super::{Check, Lint};
use crate::near_miss::speaks_of;

/// Programs that run whatever code they are given. A version at the end of a name does not count.
const INTERPRETERS: [&str; 22] = [
    "bash",
    "sh",
    "dash",
    "zsh",
    "ksh",
    "fish",
    "pwsh",
    "python",
    "pypy",
    "node",
    "deno",
    "bun",
    "perl",
    "ruby",
    "php",
    "lua",
    "Rscript",
    "npx",
    "bunx",
    "uvx",
    "sudo",
    "osascript",
];
/// Words after which any code or command follows.
const CODE_FOLLOWS: [&str; 7] = ["-c", "-e", "-m", "-p", "--eval", "eval", "run"];
const COMMAND_RUNNERS: [&str; 8] = [
    "uv run",
    "poetry run",
    "pipenv run",
    "pipx run",
    "npm exec",
    "pnpm exec",
    "pnpm dlx",
    "bundle exec",
];

/// What comes before the name of a script that may have a `:` in it.
const SCRIPT_RUNNERS: [&str; 6] = ["npm", "pnpm", "yarn", "bun", "composer", "mise"];
const TASK_RUNNERS: [&str; 5] = ["pnpm", "yarn", "rake", "rails", "task"];
const USUAL_SCRIPTS: [&str; 6] = ["test", "build", "lint", "dev", "format", "db"];

impl Check<'_> {
    pub(super) fn command(&mut self, rule: &Rule) {
        let Scope::Command(pattern) = rule.scope() else {
            return;
        };
        let words: Vec<_> = pattern
            .words
            .iter()
            .map(|word| String::from_utf8_lossy(word).replace('\0', "*"))
            .collect();
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let name = String::from_utf8_lossy(base_name(pattern.program())).replace('\0', "*");
        if rule.text().ends_with(":*)") {
            self.script_prefix(rule, &words);
        }
        if rule.verdict() == Verdict::Allow && runs_any_code(&name, &words, pattern.open) {
            let problem = "runs any code, so it allows every command inside the file and network rules; name the script or module after it";
            self.warn_of(Lint::WholeInterpreter, rule, problem);
        }
        if rule.verdict() == Verdict::Allow && rule.origin().line > 0 {
            self.native_program(rule, &words);
        }
    }

    fn script_prefix(&mut self, rule: &Rule, words: &[&str]) {
        let script = match words {
            [runner, .., "run" | "run-script", script] if SCRIPT_RUNNERS.contains(runner) => script,
            [runner, script] if TASK_RUNNERS.contains(runner) && USUAL_SCRIPTS.contains(script) => {
                script
            }
            _ => return,
        };
        let line = words.join(" ");
        let longer = Call::Command(format!("{line}:unit").split(' ').map(Vec::from).collect());
        let covers = |other: &Rule| {
            other.verdict() == rule.verdict() && speaks_of(self.policy, other, &longer)
        };
        if !self.policy.rules().any(covers) {
            let problem = format!(
                "matches `{script}` with further words, but not a script such as `{script}:unit`; \
                 for those add `Bash({line}:* *)`, or to mean `{script}` alone write `Bash({line} *)`"
            );
            self.warn_of(Lint::ScriptPrefix, rule, &problem);
        }
    }

    fn native_program(&mut self, rule: &Rule, words: &[&str]) {
        let own = &self.facts.baseline;
        // A path may be a shell script, which needs no jail.
        let is_native = |name: &&&str| {
            !name.contains(['/', '*'])
                && self.policy.program(name).is_none()
                && !own
                    .builtins
                    .iter()
                    .chain(&own.toolbox)
                    .any(|it| it == *name)
        };
        let obstacle = match self.policy.native().enabled {
            true => self.facts.no_jail.as_deref(),
            false => Some("`enabled` is false under [native]"),
        };
        if let (Some(name), Some(obstacle)) = (words.first().filter(is_native), obstacle) {
            let problem =
                format!("cannot take effect: `{name}` is a native program, and {obstacle}");
            self.warn_of(Lint::Unenforceable, rule, &problem);
        }
    }

    pub(super) fn commands_without_read(&mut self) {
        let allows_command =
            |rule: &&Rule| (rule.tool(), rule.verdict()) == (Tool::Bash, Verdict::Allow);
        if let Some(rule) = self.own_rules().into_iter().find(allows_command)
            && !self.policy.offers(Tool::Read)
        {
            let problem =
                "lets a command start, but it can open no file; allow `Read`, or `Read(pattern)`";
            self.warn_of(Lint::NoRead, rule, problem);
        }
    }
}

fn runs_any_code(name: &str, words: &[&str], is_open: bool) -> bool {
    let is_interpreter = INTERPRETERS
        .contains(&name.trim_end_matches(|it: char| it.is_ascii_digit() || ".*".contains(it)));
    // What `bash -c` starts is checked.
    let is_own_shell = matches!(name, "bash" | "sh");
    match words {
        [_] => is_interpreter && (is_open || name.ends_with('*')),
        [_, "*" | "**"] => is_interpreter,
        [_, next] if is_open => {
            (is_interpreter && !is_own_shell && CODE_FOLLOWS.contains(next))
                || COMMAND_RUNNERS.contains(&format!("{name} {next}").as_str())
        }
        _ => false,
    }
}

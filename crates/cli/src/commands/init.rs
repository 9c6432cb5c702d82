//! `pinfold init`.
#![expect(
    clippy::disallowed_methods,
    reason = "the policy is written for the user, not by a tool"
)]

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use clap::Args;
use pinfold_policy::{Document, Finding, Lint, Places, Trust};

use super::policy::{FILE, Workspace, check};
use crate::failure::Failure;
use crate::output;

const TEMPLATE: &str = include_str!("init.toml");

/// Each preset, what it gives, and the files that call for it.
const PRESETS: [(&str, &str, &[&str]); 5] = [
    (
        "workspace-write",
        "read and change files here, but not the usual secrets",
        &["."],
    ),
    ("git", "commit and branch, but not push or fetch", &[".git"]),
    (
        "rust",
        "build and test with cargo, which runs this repository's code",
        &["Cargo.toml"],
    ),
    (
        "python",
        "run Python's tests and linters, which runs this repository's code",
        &[
            "pyproject.toml",
            "setup.py",
            "setup.cfg",
            "requirements.txt",
            "Pipfile",
            "tox.ini",
        ],
    ),
    (
        "node",
        "run npm's scripts, which runs this repository's code",
        &["package.json"],
    ),
];

const EXAMPLES: &str = "\
Examples:
  pinfold init
  pinfold init --workspace ~/src/app

It never overwrites a pinfold.toml that is there.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Init {
    #[command(flatten)]
    workspace: Workspace,
}

impl Init {
    pub fn run(self) -> Result<u8, Failure> {
        let places = self.workspace.places()?;
        let path = places.workspace.join(FILE);
        let is_there = || {
            Failure::new(format!(
                "{FILE} is there already, and stays as it is; review it, and run `pinfold trust`"
            ))
        };
        if path.symlink_metadata().is_ok() {
            return Err(is_there());
        }
        let found = |(_, _, signs): &(&str, &str, &[&str])| has_sign(&places.workspace, signs);
        let line = |preset @ (name, gift, _): &(&str, &str, &[&str])| {
            let entry = format!(
                "{}\"builtin:{name}\",",
                if found(preset) { "" } else { "# " }
            );
            format!("    {entry:<28}# {gift}\n")
        };
        let mut text = TEMPLATE.replace(
            "    # PRESETS\n",
            &PRESETS.iter().map(line).collect::<String>(),
        );
        text += &accepted_warnings(&text, &places);
        File::create_new(&path)
            .and_then(|mut file| file.write_all(text.as_bytes()))
            .map_err(|error| match error.kind() {
                io::ErrorKind::AlreadyExists => is_there(),
                _ => Failure::new(format!("cannot write {}: {error}", path.display())),
            })?;
        let trust = Trust::examine(&places)?;
        if trust
            .documents()
            .last()
            .is_none_or(|written| written.text != text)
        {
            return Err(Failure::new(format!(
                "{FILE} changed as it was written; review it, and run `pinfold trust`"
            )));
        }
        trust
            .pin()
            .map_err(|error| Failure::new(format!("wrote {FILE}, but cannot trust it: {error}")))?;
        let chosen = PRESETS.iter().filter(|preset| found(preset));
        let chosen: String = chosen
            .map(|(name, gift, _)| format!("  builtin:{name:<17}{gift}\n"))
            .collect();
        output::print(&format!(
            "Wrote and trusted {FILE}, which lets an agent:\n{chosen}After each change to it, run `pinfold policy test` and `pinfold trust`."
        ))?;
        Ok(0)
    }
}

/// A language may have its project one folder down, as in `web/package.json`.
fn has_sign(workspace: &Path, signs: &[&str]) -> bool {
    let is_in = |folder: &Path| {
        signs
            .iter()
            .any(|sign| folder.join(sign).symlink_metadata().is_ok())
    };
    let is_project = |entry: &fs::DirEntry| {
        let name = entry.file_name();
        !name.as_encoded_bytes().starts_with(b".")
            && name != "node_modules"
            && entry.file_type().is_ok_and(|it| it.is_dir())
    };
    let folders = fs::read_dir(workspace).into_iter().flatten().flatten();
    is_in(workspace)
        || (signs != [".git"] && folders.filter(is_project).any(|entry| is_in(&entry.path())))
}

/// What the repository's past makes `policy check` say. It is told once, and noted file by file.
fn accepted_warnings(text: &str, places: &Places) -> String {
    let findings = Finding::all(
        Document::parse(FILE, text, places),
        places,
        &check::facts(places),
    );
    let past = findings
        .iter()
        .filter(|it| matches!(it.lint, Lint::InHistory | Lint::HistoryUnread));
    let lines: String = past
        .inspect(|finding| output::notice(&format!("warning: {}", finding.message)))
        .map(|finding| finding.acceptance().trim_end().to_owned() + "\n")
        .collect();
    match lines.is_empty() {
        true => lines,
        false => format!(
            "\n# A denied file can still be read from git's history. If one of these is a real secret, replace it.\n{lines}"
        ),
    }
}

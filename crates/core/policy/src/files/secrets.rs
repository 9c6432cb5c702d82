//! Secrets: files that no allow rule opens. Only `show`, in every layer, lifts that.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::catalog::{self, Entry, SECRETS};
use super::{Disk, Spelling, bytes, credentials};
use crate::{Access, Decision, Policy, Reason, Verdict};

/// How much of a file is looked at to tell whether it is a secret. Longer settings and PEM files are secret unread.
pub const SECRET_SAMPLE_BYTES: u64 = 1 << 20;

/// Why a file is secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Secret {
    /// The reason in the built-in list, or the `hide` pattern with its place.
    pub why: String,
    /// What a native program that reads it gets in place of a refusal.
    pub stand_in: Option<StandIn>,
}

/// A harmless file in the place of a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StandIn {
    /// Only a comment.
    Comment,
    /// The settings, less their credentials.
    Settings,
}

impl StandIn {
    /// What it holds, given a way to read the start of the real file.
    pub fn contents(self, real: impl FnOnce() -> Option<Vec<u8>>) -> Vec<u8> {
        match self {
            StandIn::Comment => {
                b"# Pinfold keeps this file's contents from programs in the sandbox.\n".to_vec()
            }
            StandIn::Settings => (real().filter(|it| is_whole(it)))
                .map(|settings| credentials::remove(&settings).into_bytes())
                .unwrap_or_default(),
        }
    }
}

fn is_whole(contents: &[u8]) -> bool {
    (contents.len() as u64) < SECRET_SAMPLE_BYTES
}

impl Policy {
    /// Whether a file at this absolute path, with these contents, is secret or under a deny rule for reading.
    pub fn conceals(&self, path: &Path, contents: impl Fn() -> Vec<u8>) -> bool {
        struct Given<F>(F);
        impl<F: Fn() -> Vec<u8>> Disk for Given<F> {
            fn start_of(&self, _: &Path) -> std::io::Result<Vec<u8>> {
                Ok(self.0())
            }
        }
        self.conceals_on(&Given(contents), path)
    }

    /// The same for the file that is there. Unlike a decision, this also holds where no rule opens the path.
    pub fn conceals_on(&self, disk: &dyn Disk, path: &Path) -> bool {
        self.denies_reading(bytes(path)) || self.secret(disk, Access::Read, path, path).is_some()
    }

    /// Whether a search for secrets outside the workspace must enter this folder.
    pub fn may_conceal_below(&self, folder: &Path) -> bool {
        let path = bytes(folder);
        SECRETS.passes_through(path)
            || SECRETS.find(path, |entry| entry.is_folder).is_some()
            || self.denies_reading(path)
            || self.restricts_below(path)
    }

    /// Whether this is a folder of installed packages, or below one.
    pub fn is_dependency(&self, folder: &Path) -> bool {
        let path = bytes(folder);
        catalog::is_dependency(super::below(bytes(self.workspace()), path).unwrap_or(path))
    }

    /// `decision`, unless the file is secret. A deny rule stays the reason, so that nobody gets a stand-in.
    pub(super) fn keeping_secrets(
        &self,
        disk: &dyn Disk,
        access: Access,
        (given, resolved): (&Path, &Path),
        decision: Decision,
    ) -> Decision {
        let is_refused = decision.verdict == Verdict::Deny;
        let is_unspoken = matches!(decision.reason, Reason::NoRule { .. } | Reason::Outside);
        // A program's look for settings outside the workspace is no denial, whatever their name.
        if is_refused && !(is_unspoken && given.starts_with(self.workspace())) {
            return decision;
        }
        let secret = (self.secret(disk, access, resolved, resolved))
            .or_else(|| (given != resolved).then(|| self.secret(disk, access, given, resolved))?);
        let Some(mut secret) = secret else {
            return decision;
        };
        secret.stand_in.take_if(|stand_in| {
            let shows_contents = *stand_in == StandIn::Settings;
            access != Access::Read || (shows_contents && decision.verdict != Verdict::Allow)
        });
        Decision::refuse(Reason::Secret(secret))
    }

    /// Why the file at `resolved` is secret under the name `name`, if it is.
    pub(crate) fn secret(
        &self,
        disk: &dyn Disk,
        access: Access,
        name: &Path,
        resolved: &Path,
    ) -> Option<Secret> {
        let spelling = Spelling::composed(bytes(self.workspace()), bytes(name));
        let spot = spelling.spot();
        let is_shown = || self.is_lifted(spot, |layer| layer.show.as_deref());
        let listed = SECRETS.find(
            &self.comparable(spot.inside.unwrap_or(spot.absolute)),
            |entry| {
                entry.is_folder
                    || (access != Access::List
                        && !disk.is_folder(resolved)
                        && holds(entry, disk, resolved))
            },
        );
        if let Some((_, entry)) = listed.filter(|(_, it)| it.kind != "sample" && !is_shown()) {
            return Some(Secret {
                why: entry.reason.to_owned(),
                stand_in: match entry.kind {
                    "dotenv" => Some(StandIn::Comment),
                    "settings" => Some(StandIn::Settings),
                    _ => None,
                },
            });
        }
        let hidden = self.marked(
            bytes(name),
            |layer| &layer.hide,
            |layer| layer.show.as_deref(),
        )?;
        Some(Secret {
            why: format!("`hide` lists `{}` at {}", hidden.text, hidden.origin),
            stand_in: None,
        })
    }
}

/// Whether a file holds what makes the entry apply. One that is there and cannot be read does.
fn holds(entry: &Entry, disk: &dyn Disk, file: &Path) -> bool {
    let test: fn(&[u8]) -> bool = match entry.kind {
        "armor" => |it| !is_whole(it) || !credentials::is_public(it),
        "key" => credentials::has_private_key,
        "settings" => |it| !is_whole(it) || credentials::has_credential(it),
        _ => return true,
    };
    match disk.start_of(file) {
        Ok(contents) => test(&contents),
        Err(error) => error.kind() != std::io::ErrorKind::NotFound,
    }
}

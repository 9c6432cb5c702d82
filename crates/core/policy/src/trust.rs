//! The workspace's `pinfold.toml`, which counts in full only once its contents are pinned.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use sha2::{Digest, Sha256};

use crate::disk::{self, Chooser};
use crate::document::{decode, deny_rules_alone};
use crate::text::{hex, shortened};
use crate::{Document, Error, Layer, Places, Policy, Rule, printable};

const FILE: &str = "pinfold.toml";
const PIN_HEADER: &str = "pinfold trust 1";
const MAX_PIN_BYTES: u64 = 1 << 16;
/// Every run reads an untrusted file and lists its rules, so it is held to less than a policy.
const MAX_UNTRUSTED_BYTES: u64 = 64 << 10;

/// The workspace's `pinfold.toml` as it is now, ready to be shown and pinned.
#[derive(Debug)]
pub struct Trust {
    documents: Vec<Document>,
    places: Places,
}

impl Trust {
    /// Reads the file, and all that it extends.
    pub fn examine(places: &Places) -> Result<Trust, Error> {
        let document =
            Document::read_as(FILE, &places.workspace.join(FILE), Chooser::Policy, places)?;
        Ok(Trust {
            documents: document.with_extended(places)?,
            places: places.clone(),
        })
    }

    /// What trusting it would grant.
    pub fn policy(&self) -> Result<Policy, Error> {
        Policy::from_documents(self.documents.clone(), Vec::new(), &self.places)
    }

    /// The files that a pin covers, the workspace's own last.
    pub fn documents(&self) -> &[Document] {
        &self.documents
    }

    /// Whether these very contents are pinned for this workspace.
    pub fn is_pinned(&self) -> bool {
        stored_pin(&self.places).is_some_and(|stored| stored == self.pin_text().as_bytes())
    }

    /// Pins the contents that were examined, whatever the files hold by now.
    pub fn pin(&self) -> Result<(), Error> {
        let (folder, name) = pin_place(&self.places).ok_or_else(|| {
            Error::new("there is no folder to keep the pin in; set HOME or XDG_STATE_HOME")
        })?;
        disk::write(&folder, &name, &self.pin_text()).map_err(|error| {
            Error::new(format!(
                "cannot write the pin in `{}`: {error}",
                folder.display()
            ))
        })
    }

    /// Removes this workspace's pin. False if it had none.
    pub fn revoke(places: &Places) -> Result<bool, Error> {
        let Some((folder, name)) = pin_place(places) else {
            return Ok(false);
        };
        disk::remove(&folder.join(name)).map_err(|error| {
            Error::new(format!(
                "cannot remove the pin in `{}`: {error}",
                folder.display()
            ))
        })
    }

    /// Presets are pinned by name: they come with the binary, which is trusted.
    fn pin_text(&self) -> String {
        let workspace = printable(self.places.workspace.as_os_str().as_bytes());
        let mut text = format!("{PIN_HEADER}\n{workspace}\n");
        for document in &self.documents {
            let digest = document
                .path
                .as_ref()
                .map(|_| hex(&Sha256::digest(document.text.as_bytes())));
            text += &format!("{} {}\n", digest.as_deref().unwrap_or("-"), document.name);
        }
        text
    }
}

fn pin_place(places: &Places) -> Option<(PathBuf, String)> {
    let folder = places.state.as_ref()?.join("trust");
    Some((
        folder,
        hex(&Sha256::digest(places.workspace.as_os_str().as_bytes())),
    ))
}

fn stored_pin(places: &Places) -> Option<Vec<u8>> {
    let (folder, name) = pin_place(places)?;
    disk::read(&folder.join(name), Chooser::Policy, MAX_PIN_BYTES).ok()
}

/// What the workspace holds.
pub(crate) enum Found {
    Nothing,
    Trusted(Vec<Document>),
    Untrusted { denies: Vec<Rule>, note: String },
}

/// Never fails: a repository must not be able to stop its own review.
pub(crate) fn workspace_policy(places: &Places) -> Found {
    let path = places.workspace.join(FILE);
    if disk::is_absent(&path) {
        return Found::Nothing;
    }
    // Without a pin, nothing that the file names is opened.
    let pin = stored_pin(places);
    if let Some(pin) = &pin
        && let Ok(trust) = Trust::examine(places)
        && pin == trust.pin_text().as_bytes()
    {
        return Found::Trusted(trust.documents);
    }
    let state = if pin.is_some() {
        "has changed since it was trusted"
    } else {
        "is not trusted"
    };
    let text = disk::read(&path, Chooser::Repository, MAX_UNTRUSTED_BYTES)
        .map_err(|error| Error::new(error.to_string()))
        .and_then(|bytes| decode(FILE, &bytes));
    let (mut denies, problem) = match text {
        Ok(text) => deny_rules_alone(FILE, &text, places),
        Err(error) => (Vec::new(), Some(error)),
    };
    denies
        .iter_mut()
        .for_each(|rule| rule.layer = Layer::Untrusted);
    let listed: Vec<_> = denies
        .iter()
        .map(|rule| format!("`{}`", shortened(rule.text())))
        .collect();
    let effect = match listed.as_slice() {
        [] => "it is ignored".to_owned(),
        _ => format!("only its deny rules apply: {}", listed.join(", ")),
    };
    let advice = match problem {
        Some(problem) => format!("it could not be read in full: {problem}"),
        None => "to use all of it, review it and run `pinfold trust`".to_owned(),
    };
    let note = printable(format!("{FILE} {state}, so {effect}; {advice}").as_bytes());
    Found::Untrusted { denies, note }
}

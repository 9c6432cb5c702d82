//! A pin holds the text of a trusted policy and of each file that it extends. One that cannot be read stops the run.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{FILE, Trust};
use crate::disk::{self, Chooser};
use crate::document::{MAX_FILE_BYTES, decode};
use crate::{Document, Error, Places, path_bytes, printable};

const VERSION: u32 = 2;
/// Version 1 has a line with the workspace, and then a digest and a name for each document.
const HEADER_1: &str = "pinfold trust 1\n";
const MAX_PIN_BYTES: u64 = 512 << 20;

#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Pin {
    version: u32,
    /// For a person who reads the pin.
    workspace: String,
    /// Each after those that it extends.
    pub(super) documents: Vec<Pinned>,
}

/// A preset has neither path nor text: it comes with the binary, which is trusted.
#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Pinned {
    pub(super) name: String,
    #[serde(with = "path_bytes::optional")]
    pub(super) path: Option<PathBuf>,
    pub(super) text: String,
}

impl Pin {
    pub(super) fn of(trust: &Trust) -> Pin {
        let pinned = |document: &Document| Pinned {
            name: document.name.clone(),
            path: document.path.clone(),
            text: (document.path.as_ref()).map_or(String::new(), |_| document.text.to_string()),
        };
        Pin {
            version: VERSION,
            workspace: shown(&trust.places.workspace),
            documents: trust.documents.iter().map(pinned).collect(),
        }
    }

    /// Where the pin for a folder is kept.
    pub(super) fn path(folder: &Path, places: &Places) -> Option<PathBuf> {
        let name = hex::encode(Sha256::digest(folder.as_os_str().as_bytes()));
        Some(places.state.as_ref()?.join("trust").join(name))
    }

    pub(super) fn exists(folder: &Path, places: &Places) -> bool {
        Pin::path(folder, places).is_some_and(|path| disk::is_visible(&path))
    }

    /// The workspace's pin, if it has one.
    pub(super) fn read(places: &Places) -> Result<Option<Pin>, Error> {
        let Some(path) = Pin::path(&places.workspace, places).filter(|it| disk::is_visible(it))
        else {
            return Ok(None);
        };
        let unusable = |why: &str| {
            Error::new(format!(
                "{} was trusted, but {why}; review the file and run `pinfold trust`, or run `pinfold trust --revoke`",
                shown(&places.workspace.join(FILE))
            ))
        };
        let bytes = disk::read(&path, Chooser::Policy, MAX_PIN_BYTES)
            .map_err(|error| unusable(&format!("its pin cannot be read: {error}")))?;
        if let Some(lines) = bytes.strip_prefix(HEADER_1.as_bytes()) {
            let pin = Pin::from_digests(&String::from_utf8_lossy(lines), places);
            let why = "it has changed or gone, and the earlier Pinfold that pinned it kept no copy";
            return pin.map(Some).ok_or_else(|| unusable(why));
        }
        let pin = serde_json::from_slice::<Pin>(&bytes).ok();
        let pin = pin.filter(|it| it.version == VERSION && !it.documents.is_empty());
        pin.map(Some)
            .ok_or_else(|| unusable("its pin is damaged, or from a later Pinfold"))
    }

    /// Upgrades a pin of version 1, if the files still have its digests.
    fn from_digests(lines: &str, places: &Places) -> Option<Pin> {
        let pin = Pin::of(&Trust::examine(places).ok()?);
        let stored = lines.lines().skip(1).filter(|it| !it.starts_with("- "));
        let line = |it: &Pinned| format!("{} {}", hex::encode(Sha256::digest(&it.text)), it.name);
        let files = pin.documents.iter().filter(|it| it.path.is_some());
        files.map(line).eq(stored).then(|| {
            // In a folder that is read-only, the old pin goes on working.
            let _ = pin.write(places);
            pin
        })
    }

    pub(super) fn write(&self, places: &Places) -> Result<(), Error> {
        let path = Pin::path(&places.workspace, places).ok_or_else(|| {
            Error::new("there is no folder to keep the pin in; set HOME or XDG_STATE_HOME")
        })?;
        let written = serde_json::to_vec(self).map_err(Into::into);
        (written.and_then(|bytes| disk::write(&path, &bytes)))
            .map_err(|error| Error::new(format!("cannot write `{}`: {error}", shown(&path))))
    }

    pub(super) fn remove(places: &Places) -> Result<bool, Error> {
        let Some(path) = Pin::path(&places.workspace, places) else {
            return Ok(false);
        };
        disk::remove(&path)
            .map_err(|error| Error::new(format!("cannot remove `{}`: {error}", shown(&path))))
    }

    /// The policy as it was trusted. No file is read.
    pub(super) fn load(&self, places: &Places) -> Result<Vec<Document>, Error> {
        let mut documents: Vec<Document> = Vec::new();
        for Pinned { name, path, text } in &self.documents {
            let Some(path) = path else {
                // What a preset extends can differ from one version to the next.
                for preset in Document::open_for_use(name, places)?.with_extended(places)? {
                    if documents.iter().all(|it| it.name != preset.name) {
                        documents.push(preset);
                    }
                }
                continue;
            };
            documents.push(Document::from_bytes(name, path, text.as_bytes(), places)?);
        }
        Ok(documents)
    }

    /// A file that no longer holds what was pinned, the outermost first.
    pub(super) fn changed(&self) -> Option<&Pinned> {
        self.documents.iter().rev().find(|pinned| {
            pinned.path.as_ref().is_some_and(|path| {
                let bytes = disk::read(path, Chooser::Policy, MAX_FILE_BYTES);
                !bytes.is_ok_and(|bytes| decode("", &bytes).is_ok_and(|it| it == pinned.text))
            })
        })
    }
}

fn shown(path: &Path) -> String {
    printable(path.as_os_str().as_bytes())
}

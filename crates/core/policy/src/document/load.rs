//! From a name to documents. A file that cannot be read whole, with all that it extends, is an error.

use std::borrow::Cow;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{Document, Origin, sections};
use crate::disk::{self, Chooser};
use crate::text::{shortened, suggestion};
use crate::{Error, Places, Policy, claude, presets, printable};

pub(crate) const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_DEPTH: usize = 16;
const MAX_FILES: usize = 64;

impl Document {
    /// Reads policy text. A relative `name` is in the workspace.
    pub fn parse(name: &str, text: &str, places: &Places) -> Result<Document, Error> {
        let text = decode(name, text.as_bytes())?;
        Document::from_text(name, text.into(), &places.workspace.join(name), places)
    }

    /// Reads a file or `builtin:NAME`.
    pub fn open(name: &str, places: &Places) -> Result<Document, Error> {
        match name.strip_prefix("builtin:") {
            Some(preset) => Document::from_text(
                name,
                preset_text(preset)?.into(),
                &places.workspace.join(name),
                places,
            ),
            None => Document::read(Path::new(name), Chooser::User, places),
        }
    }

    /// Like [`Document::open`], but spares a run the parsing of a preset's tests.
    pub(crate) fn open_for_use(name: &str, places: &Places) -> Result<Document, Error> {
        let Some(preset) = name.strip_prefix("builtin:") else {
            return Document::open(name, places);
        };
        let text = preset_text(preset)?;
        let text = text
            .split_once("\n[[test]]")
            .map_or(text, |(rules, _)| rules);
        Document::from_text(name, text.into(), &places.workspace.join(name), places)
    }

    pub(crate) fn read(path: &Path, chooser: Chooser, places: &Places) -> Result<Document, Error> {
        Document::read_as(
            &printable(path.as_os_str().as_bytes()),
            path,
            chooser,
            places,
        )
    }

    pub(crate) fn read_as(
        name: &str,
        path: &Path,
        chooser: Chooser,
        places: &Places,
    ) -> Result<Document, Error> {
        let unreadable = |error: std::io::Error| {
            let is_preset =
                presets().any(|(preset, _)| path.file_name().is_some_and(|it| it == preset));
            let advice = match path.file_name().filter(|_| is_preset) {
                Some(preset) => format!("; did you mean `builtin:{}`?", preset.display()),
                None => String::new(),
            };
            Error::new(format!(
                "cannot read the policy `{}`: {error}{advice}",
                shortened(name)
            ))
        };
        let bytes = disk::read(path, chooser, MAX_FILE_BYTES).map_err(unreadable)?;
        let path = std::path::absolute(path).map_err(unreadable)?;
        Document::from_bytes(name, &path, &bytes, places)
    }

    /// Reads what the file at the absolute `path` holds, or once held.
    pub fn from_bytes(
        name: &str,
        path: &Path,
        bytes: &[u8],
        places: &Places,
    ) -> Result<Document, Error> {
        let text = decode(name, bytes)?;
        if claude::is_settings(path) {
            return claude::document(name, text, path.to_owned(), places);
        }
        Ok(Document {
            path: Some(path.to_owned()),
            ..Document::from_text(name, text.into(), path, places)?
        })
    }

    fn from_text(
        name: &str,
        text: Cow<'static, str>,
        path: &Path,
        places: &Places,
    ) -> Result<Document, Error> {
        let mut document = Document {
            name: printable(name.as_bytes()),
            folder: path.parent().unwrap_or(path).to_owned(),
            ..Document::default()
        };
        sections::read(&mut document, &text, places).map_err(|error| error.in_text(&text))?;
        Ok(Document { text, ..document })
    }

    /// The policy that it makes in these places, which need not be those that it was read for.
    pub fn policy(&self, places: &Places) -> Result<Policy, Error> {
        let text = self.text.clone();
        let document = match &self.path {
            Some(path) if claude::is_settings(path) => {
                claude::document(&self.name, text.into(), path.clone(), places)?
            }
            path => Document {
                path: path.clone(),
                ..Document::from_text(&self.name, text, &self.folder.join("policy"), places)?
            },
        };
        Policy::from_documents(document.with_extended(places)?, Vec::new(), places)
    }

    /// All that this document extends, each once and after what that extends; then itself.
    pub fn with_extended(self, places: &Places) -> Result<Vec<Document>, Error> {
        self.with_extended_from(&Disk, places)
    }

    /// The same, with the files taken from elsewhere than the disk.
    pub fn with_extended_from(
        self,
        files: &dyn Files,
        places: &Places,
    ) -> Result<Vec<Document>, Error> {
        if self.extends.is_empty() {
            return Ok(vec![self]);
        }
        let mut walk = Walk {
            files,
            places,
            open: Vec::new(),
            seen: Vec::new(),
            done: Vec::new(),
        };
        let identity = self
            .path
            .as_deref()
            .map_or_else(|| self.name.clone().into(), |it| files.identity(it));
        walk.visit(self, identity)?;
        Ok(walk.done)
    }
}

/// Where the files that a policy extends come from.
pub trait Files {
    /// The one path for all names of a file.
    fn identity(&self, path: &Path) -> PathBuf;
    /// Reads the file at an absolute path, which the user knows as `name`.
    fn read(&self, name: &str, path: &Path, places: &Places) -> Result<Document, Error>;
}

struct Disk;

impl Files for Disk {
    fn identity(&self, path: &Path) -> PathBuf {
        disk::resolved(path)
    }

    fn read(&self, name: &str, path: &Path, places: &Places) -> Result<Document, Error> {
        Document::read_as(name, path, Chooser::Policy, places)
    }
}

struct Walk<'a> {
    files: &'a dyn Files,
    places: &'a Places,
    /// The chain of files that are being extended, by identity and name.
    open: Vec<(PathBuf, String)>,
    seen: Vec<PathBuf>,
    done: Vec<Document>,
}

impl Walk<'_> {
    fn visit(&mut self, document: Document, identity: PathBuf) -> Result<(), Error> {
        self.seen.push(identity.clone());
        self.open.push((identity, document.name.clone()));
        for (target, origin) in &document.extends {
            self.extend(&document, target)
                .map_err(|error| match error.origin() {
                    Some(_) => error,
                    None => Error::at(origin, error.message()).in_text(&document.text),
                })?;
        }
        self.open.pop();
        self.done.push(document);
        Ok(())
    }

    fn extend(&mut self, from: &Document, target: &str) -> Result<(), Error> {
        let written = self.places.expand_home(target).map_err(Error::new)?;
        let path = (!target.starts_with("builtin:")).then(|| from.folder.join(&written));
        let identity = path
            .as_deref()
            .map_or_else(|| target.into(), |it| self.files.identity(it));
        if self.open.iter().any(|(open, _)| *open == identity) {
            let chain: Vec<&str> = self.open.iter().map(|(_, name)| name.as_str()).collect();
            return Err(Error::new(format!(
                "`extends` goes in a circle: {} -> {target}",
                chain.join(" -> ")
            )));
        }
        if self.seen.contains(&identity) {
            return Ok(());
        }
        if self.open.len() >= MAX_DEPTH || self.seen.len() >= MAX_FILES {
            return Err(Error::new(format!(
                "`extends` may go {MAX_DEPTH} files deep, and reach {MAX_FILES} in all"
            )));
        }
        let document = match path {
            None => Document::open_for_use(target, self.places)?,
            Some(path) => {
                let name = Path::new(&from.name).with_file_name("").join(written);
                self.files
                    .read(&name.to_string_lossy(), &path, self.places)?
            }
        };
        self.visit(document, identity)
    }
}

fn preset_text(name: &str) -> Result<&'static str, Error> {
    presets()
        .find(|(known, _)| *known == name)
        .map(|(_, text)| text)
        .ok_or_else(|| {
            let known: Vec<String> = presets()
                .map(|(known, _)| format!("builtin:{known}"))
                .collect();
            let known: Vec<&str> = known.iter().map(String::as_str).collect();
            let advice = match crate::text::closest(name, presets().map(|(known, _)| known)) {
                Some(close) => format!("did you mean `builtin:{close}`?"),
                None => suggestion("", &known),
            };
            Error::new(format!(
                "unknown preset `builtin:{}`; {advice}",
                shortened(name)
            ))
        })
}

/// The text of a file in UTF-8, or in UTF-16 with a byte order mark, with LF line ends.
pub(crate) fn decode(name: &str, bytes: &[u8]) -> Result<String, Error> {
    let (text, _, damaged) = encoding_rs::UTF_8.decode(bytes);
    let fault = text
        .find('\0')
        .or_else(|| text.find('\u{fffd}').filter(|_| damaged));
    if let Some(offset) = fault {
        let line = text
            .bytes()
            .take(offset)
            .filter(|&byte| byte == b'\n')
            .count()
            + 1;
        let origin = Origin {
            line: u32::try_from(line).unwrap_or(u32::MAX),
            ..Origin::named(name)
        };
        return Err(Error::at(
            &origin,
            "the file is not in UTF-8, nor in UTF-16 with a byte order mark; save it as UTF-8",
        ));
    }
    Ok(if text.contains('\r') {
        text.replace("\r\n", "\n")
    } else {
        text.into_owned()
    })
}

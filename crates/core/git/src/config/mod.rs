//! git's settings files. What is written from here holds only keys and values that have been looked at.

mod credentials;
mod harmless;
pub(crate) mod user;

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use bstr::ByteSlice;
pub(crate) use credentials::without_logins;
use gix_config::parse::{EventRef, Events};
pub(crate) use harmless::is_harmless;

use crate::{disk, invalid};

/// A section's name in lower case, and its subsection.
type Section = (String, Option<Vec<u8>>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Setting {
    pub(crate) section: Section,
    /// In lower case.
    pub(crate) name: String,
    /// `None` for a bare name, which means true.
    pub(crate) value: Option<Vec<u8>>,
}

impl Setting {
    pub(crate) fn new(section: &str, name: &str, value: &[u8]) -> Setting {
        Setting {
            section: (section.to_owned(), None),
            name: name.to_owned(),
            value: Some(value.to_vec()),
        }
    }

    /// Such as `core.bare` or `remote.*.url`.
    pub(crate) fn key(&self) -> String {
        let middle = if self.section.1.is_some() { ".*." } else { "." };
        format!("{}{middle}{}", self.section.0, self.name)
    }

    pub(crate) fn text(&self) -> &[u8] {
        self.value.as_deref().unwrap_or(b"true")
    }

    pub(crate) fn is_true(&self) -> bool {
        let no: [&[u8]; 5] = [b"false", b"no", b"off", b"0", b""];
        !no.iter().any(|it| self.text().eq_ignore_ascii_case(it))
    }

    pub(crate) fn is_include(&self) -> bool {
        self.name == "path" && matches!(self.section.0.as_str(), "include" | "includeif")
    }

    fn has_key_of(&self, other: &Setting) -> bool {
        self.section == other.section && self.name == other.name
    }

    fn line(&self) -> Vec<u8> {
        let Some(value) = &self.value else {
            return format!("\t{}\n", self.name).into_bytes();
        };
        let escaped = escape(value).replace("\n", "\\n").replace("\t", "\\t");
        let is_plain = value.trim_ascii() == value && value.find_byteset(b"#;\r").is_none();
        let quote: &[u8] = if is_plain { b"" } else { b"\"" };
        [
            b"\t",
            self.name.as_bytes(),
            b" = ",
            quote,
            &escaped,
            quote,
            b"\n",
        ]
        .concat()
    }
}

fn escape(text: &[u8]) -> Vec<u8> {
    text.replace("\\", "\\\\").replace("\"", "\\\"")
}

fn header((name, subsection): &Section) -> Vec<u8> {
    match subsection {
        Some(it) => [b"[", name.as_bytes(), b" \"", &escape(it), b"\"]\n"].concat(),
        None => format!("[{name}]\n").into_bytes(),
    }
}

/// A file that holds these settings.
pub(crate) fn render<'a>(settings: impl IntoIterator<Item = &'a Setting>) -> Vec<u8> {
    let (mut text, mut open) = (Vec::new(), None);
    for setting in settings {
        if open.replace(&setting.section) != Some(&setting.section) {
            text.extend(header(&setting.section));
        }
        text.extend(setting.line());
    }
    text
}

/// A line as it was written, with its continuations.
#[derive(Default)]
struct Line {
    text: Vec<u8>,
    section: Section,
    setting: Option<Setting>,
}

#[derive(Default)]
pub(crate) struct Config(Vec<Line>);

impl Config {
    /// A file that is missing or malformed has no settings; git refuses to run with the latter.
    pub(crate) fn read(path: &Path) -> Config {
        let parsed = disk::read_followed(path).map(|it| Config::parse(&it));
        parsed.and_then(Result::ok).unwrap_or_default()
    }

    pub(crate) fn parse(text: &[u8]) -> io::Result<Config> {
        // The parser's message would quote the line, which may hold a credential.
        let events = Events::from_bytes(text, None)
            .map_err(|_| invalid("it is not in git's format for settings"))?;
        let (mut lines, mut line) = (Vec::new(), Line::default());
        let (mut value, mut is_continued) = (None::<Vec<u8>>, false);
        let mut end = |line: &mut Line, value: Option<Vec<u8>>| {
            if let Some(setting) = &mut line.setting {
                setting.value = value.map(|it| gix_config::value::normalize(it.as_bstr()).to_vec());
            }
            let next = Line {
                section: line.section.clone(),
                ..Line::default()
            };
            lines.push(std::mem::replace(line, next));
        };
        let lower = |name: &[u8]| name.to_str_lossy().to_ascii_lowercase();
        for event in events.iter() {
            let starts_anew = match event {
                EventRef::SectionHeader { .. } => !line.text.trim_ascii().is_empty(),
                EventRef::SectionValueName(_) => !line.text.trim_ascii().is_empty(),
                _ => false,
            };
            if starts_anew {
                line.text.push(b'\n');
                end(&mut line, value.take());
            }
            event.write_to(&mut line.text)?;
            match event {
                EventRef::SectionHeader {
                    name,
                    separator,
                    subsection_name,
                } => {
                    let is_dotted = separator.is_some_and(|it| it == ".");
                    let subsection = subsection_name.map(|it| {
                        if is_dotted {
                            it.to_ascii_lowercase()
                        } else {
                            it.to_vec()
                        }
                    });
                    line.section = (lower(name), subsection);
                }
                EventRef::SectionValueName(name) => {
                    line.setting = Some(Setting {
                        section: line.section.clone(),
                        name: lower(name),
                        value: None,
                    });
                }
                EventRef::KeyValueSeparator => value = Some(Vec::new()),
                EventRef::Value(part)
                | EventRef::ValueDone(part)
                | EventRef::ValueNotDone(part) => {
                    value.iter_mut().for_each(|it| it.extend_from_slice(part));
                    is_continued = matches!(event, EventRef::ValueNotDone(_));
                }
                EventRef::Newline(_) if !is_continued => end(&mut line, value.take()),
                _ => {}
            }
        }
        if !line.text.is_empty() {
            line.text.push(b'\n');
            end(&mut line, value);
        }
        Ok(Config(lines))
    }

    pub(crate) fn settings(&self) -> impl Iterator<Item = &Setting> {
        self.0.iter().filter_map(|it| it.setting.as_ref())
    }

    pub(crate) fn last(&self, key: &str) -> Option<&[u8]> {
        self.settings()
            .filter(|it| it.key() == key)
            .last()
            .map(Setting::text)
    }

    /// The settings as tools see them: without credentials.
    pub(crate) fn shown(&self) -> Vec<Setting> {
        self.settings().filter_map(credentials::strip).collect()
    }

    /// Whether the file must not be read as it is. A comment can hold a credential too.
    pub(crate) fn has_credentials(&self) -> bool {
        let is_suspect = |line: &Line| {
            let comment = line
                .text
                .find_byteset(b"#;")
                .and_then(|at| line.text.get(at..));
            comment.is_some_and(credentials::may_be_in)
        };
        !self.shown().iter().eq(self.settings()) || self.0.iter().any(is_suspect)
    }

    /// This file with the changes that a program made to `shown`, or the first changed setting that `accepts` does not.
    pub(crate) fn updated(
        mut self,
        shown: &[Setting],
        wanted: &[Setting],
        accepts: impl Fn(&Setting) -> bool,
    ) -> Result<Vec<u8>, Setting> {
        let differs = |key: &&Setting| {
            let same = |it: &&Setting| it.has_key_of(key);
            !shown.iter().filter(same).eq(wanted.iter().filter(same))
        };
        let (removed, added): (Vec<_>, Vec<_>) = (
            shown.iter().filter(differs).collect(),
            wanted.iter().filter(differs).collect(),
        );
        if let Some(&setting) = added.iter().chain(&removed).find(|it| !accepts(it)) {
            return Err(setting.clone());
        }
        let is_removed = |line: &mut Line| {
            let seen = line.setting.as_ref().and_then(credentials::strip);
            seen.is_some_and(|seen| removed.contains(&&seen))
        };
        let gone: Vec<_> = self
            .0
            .extract_if(.., is_removed)
            .filter_map(|it| it.setting)
            .collect();
        for setting in added {
            // An address keeps its credential when its remote is renamed.
            let is_source = |old: &&Setting| {
                old.name == setting.name
                    && credentials::strip(old).is_some_and(|it| it.value == setting.value)
            };
            let value = gone.iter().find(is_source).unwrap_or(setting).value.clone();
            self.add(Setting {
                value,
                ..setting.clone()
            });
        }
        let in_use: BTreeSet<_> = self.settings().map(|it| it.section.clone()).collect();
        let is_emptied =
            |it: &Section| !in_use.contains(it) && gone.iter().any(|old| old.section == *it);
        self.0.retain(|line| {
            !(is_emptied(&line.section) && line.text.trim_ascii().starts_with(b"["))
        });
        Ok(self.0.into_iter().flat_map(|it| it.text).collect())
    }

    /// Puts a setting last in its section.
    fn add(&mut self, setting: Setting) {
        let section = setting.section.clone();
        let at = self
            .0
            .iter()
            .rposition(|it| it.section == section)
            .unwrap_or_else(|| {
                self.0.push(Line {
                    text: header(&section),
                    section: section.clone(),
                    setting: None,
                });
                self.0.len() - 1
            });
        self.0.insert(
            at + 1,
            Line {
                text: setting.line(),
                section,
                setting: Some(setting),
            },
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn update(real: &str, change: impl Fn(String) -> String) -> Result<String, String> {
        let real = Config::parse(real.as_bytes()).unwrap();
        let shown = real.shown();
        let wanted =
            Config::parse(change(String::from_utf8(render(&shown)).unwrap()).as_bytes()).unwrap();
        let wanted: Vec<_> = wanted.settings().cloned().collect();
        match real.updated(&shown, &wanted, is_harmless) {
            Ok(text) => Ok(String::from_utf8(text).unwrap()),
            Err(setting) => Err(setting.key()),
        }
    }

    #[test]
    fn any_value_survives_being_written() {
        for value in [
            "",
            " a ",
            "a#b;c",
            "\"\\",
            "a\n[core]\nfsmonitor = x",
            "a\tb",
            "a\\",
            "a\r",
        ] {
            let mut setting = Setting::new("branch", "description", value.as_bytes());
            setting.section.1 = Some(b"a\"]\\ b".to_vec());
            let parsed = Config::parse(&render([&setting])).unwrap();
            assert_eq!(parsed.settings().collect::<Vec<_>>(), [&setting]);
        }
    }

    #[test]
    fn an_update_keeps_comments_and_credentials() {
        let real = "# mine\n[Core] Bare\n[alias]\n x = !a \\\n b ; why\n[remote \"a\"]\nurl = https://u:p@h/r\n[http]\nextraHeader = t";
        let renamed = "# mine\n[Core] \nBare\n[alias]\n x = !a \\\n b ; why\n[http]\nextraHeader = t\n[remote \"b\"]\n\turl = https://u:p@h/r\n";
        assert_eq!(
            update(real, |it| it.replace("\"a\"", "\"b\"")).as_deref(),
            Ok(renamed)
        );
        assert!(
            !update(real, |it| it.replace("//h/", "//other/"))
                .unwrap()
                .contains("u:p")
        );
        assert_eq!(
            update(real, |it| it.replace("!a", "!c")),
            Err("alias.x".into())
        );
        assert_eq!(
            update(real, |it| it + "[core]\nfsmonitor = x"),
            Err("core.fsmonitor".into())
        );
    }
}

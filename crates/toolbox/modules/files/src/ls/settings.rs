//! The options of `ls`.

use std::io::IsTerminal;

use pinfold_posix::glob::Wildcard;
use pinfold_posix::time::Zone;
use toolbox_common::{Args, Failure, Parsed, Result, choose, curly, is_byte_locale, parse_count};
use toolbox_sys::env_var;

use crate::blocks::Scale;

const SPEC: &str = "a|all A|almost-all author b|escape block-size= B|ignore-backups c C color? \
    d|directory f F classify? file-type format= full-time g group-directories-first G|no-group \
    h|human-readable si H|dereference-command-line dereference-command-line-symlink-to-dir hide= \
    indicator-style= i|inode I|ignore= k|kibibytes l L|dereference m n|numeric-uid-gid N|literal o \
    p q|hide-control-chars show-control-chars Q|quote-name quoting-style= r|reverse R|recursive \
    s|size S sort= time= time-style= t T|tabsize= u U v w|width= x X zero 1";

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    Lines,
    Long,
    Down,
    Across,
    Commas,
}

/// Words are those that the long options take.
pub struct Settings {
    pub parsed: Parsed,
    pub layout: Layout,
    pub sort: &'static str,
    pub time: &'static str,
    pub indicator: &'static str,
    pub quoting: &'static str,
    /// `a`, `A` or `f`, if one was given.
    pub hidden: Option<&'static str>,
    pub hides_controls: bool,
    pub has_color: bool,
    pub ignored: Vec<Wildcard>,
    pub width: usize,
    pub tab: usize,
    pub size_scale: Scale,
    pub block_scale: Scale,
    /// For old files and for recent ones.
    pub time_formats: [Vec<u8>; 2],
    pub zone: Zone,
    pub end: u8,
}

impl Settings {
    pub fn of(args: Args) -> Result<Settings> {
        let parsed = args.parse(SPEC)?;
        let is_terminal = toolbox_sys::stdout().is_terminal();
        let scale = Scale::of(&parsed)?;
        let number = |key, what, default: usize| match parsed.value(key) {
            None => Ok(default),
            Some(text) => parse_count(text)
                .map(|count| count.min(1 << 30) as usize)
                .ok_or_else(|| Failure::new(format!("invalid {what}: {}", curly(text)))),
        };
        let columns = env_var("COLUMNS")
            .and_then(|text| parse_count(&text))
            .map_or(80, |count| count.min(1 << 30) as usize);
        let mut settings = Settings {
            layout: if is_terminal {
                Layout::Down
            } else {
                Layout::Lines
            },
            sort: "",
            time: "mtime",
            indicator: "none",
            quoting: if is_terminal {
                "shell-escape"
            } else {
                "literal"
            },
            hidden: parsed.last_of(&["a", "A", "f"]),
            hides_controls: parsed
                .last_of(&["q", "show-control-chars"])
                .map_or(is_terminal, |key| key == "q"),
            has_color: false,
            ignored: Vec::new(),
            width: Some(number("w", "line width", columns)?)
                .filter(|width| *width > 0)
                .unwrap_or(usize::MAX),
            tab: number("T", "tab size", 8)?,
            size_scale: scale.clone().unwrap_or(Scale::unit(1)),
            block_scale: scale.unwrap_or(Scale::unit(1024)),
            time_formats: time_formats(&parsed)?,
            zone: Zone::local(),
            end: if parsed.has("zero") { 0 } else { b'\n' },
            parsed: Parsed::default(),
        };
        for (key, value) in &parsed.options {
            settings
                .take(key, value, is_terminal)
                .map_err(|failure| failure.with_status(1))?;
        }
        if settings.sort.is_empty() {
            settings.sort = if settings.time != "mtime" && settings.layout != Layout::Long {
                "time"
            } else {
                "name"
            };
        }
        settings.parsed = parsed;
        Ok(settings)
    }

    fn take(&mut self, key: &str, value: &[u8], is_terminal: bool) -> Result<()> {
        let pick = |choices: &[&'static str]| choose(&format!("--{key}"), value, choices);
        let is_on = || -> Result<bool> {
            let choices = [
                "always", "yes", "force", "never", "no", "none", "auto", "tty", "if-tty",
            ];
            let when = if value.is_empty() {
                "always"
            } else {
                pick(&choices)?
            };
            Ok(choices[..3].contains(&when) || is_terminal && choices[6..].contains(&when))
        };
        let mut ignore = |pattern: &[u8]| {
            self.ignored
                .push(Wildcard::new(pattern, false, is_byte_locale()))
        };
        match key {
            "I" => ignore(value),
            "hide" if self.hidden.is_none() => ignore(value),
            "B" => [b"*~".as_slice(), b".*~"].into_iter().for_each(ignore),
            "l" | "g" | "o" | "n" | "full-time" => self.layout = Layout::Long,
            "1" | "zero" if self.layout != Layout::Long => self.layout = Layout::Lines,
            "C" => self.layout = Layout::Down,
            "x" => self.layout = Layout::Across,
            "m" => self.layout = Layout::Commas,
            "format" => {
                self.layout = match pick(&[
                    "verbose",
                    "long",
                    "commas",
                    "horizontal",
                    "across",
                    "vertical",
                    "single-column",
                ])? {
                    "verbose" | "long" => Layout::Long,
                    "commas" => Layout::Commas,
                    "horizontal" | "across" => Layout::Across,
                    "vertical" => Layout::Down,
                    _ => Layout::Lines,
                }
            }
            "f" | "U" => self.sort = "none",
            "S" => self.sort = "size",
            "t" => self.sort = "time",
            "v" => self.sort = "version",
            "X" => self.sort = "extension",
            "sort" => {
                self.sort = pick(&[
                    "none",
                    "time",
                    "size",
                    "extension",
                    "version",
                    "width",
                    "name",
                ])?
            }
            "c" => self.time = "ctime",
            "u" => self.time = "atime",
            "time" => {
                self.time = match pick(&[
                    "atime",
                    "access",
                    "use",
                    "ctime",
                    "status",
                    "mtime",
                    "modification",
                    "birth",
                    "creation",
                ])? {
                    "atime" | "access" | "use" => "atime",
                    "ctime" | "status" => "ctime",
                    "mtime" | "modification" => "mtime",
                    _ => return Err(Failure::unsupported("the time of birth")),
                }
            }
            "p" => self.indicator = "slash",
            "file-type" => self.indicator = "file-type",
            "F" | "classify" if is_on()? => self.indicator = "classify",
            "indicator-style" => {
                self.indicator = pick(&["none", "slash", "file-type", "classify"])?
            }
            "b" => self.quoting = "escape",
            "N" => self.quoting = "literal",
            "Q" => self.quoting = "c",
            "quoting-style" => {
                self.quoting = pick(&[
                    "literal",
                    "shell",
                    "shell-always",
                    "shell-escape",
                    "shell-escape-always",
                    "c",
                    "escape",
                    "locale",
                ])?;
            }
            "color" => {
                let is_set =
                    |name| env_var(name).is_some_and(|value| !value.is_empty() && value != b"dumb");
                self.has_color =
                    is_on()? && ["LS_COLORS", "COLORTERM", "TERM"].into_iter().any(is_set);
            }
            _ => {}
        }
        Ok(())
    }

    pub fn has(&self, key: &str) -> bool {
        self.parsed.has(key)
    }

    /// Does a listing need more than the names and kinds that a directory gives?
    pub fn needs_stat(&self) -> bool {
        self.layout == Layout::Long
            || matches!(self.sort, "size" | "time")
            || matches!(self.indicator, "classify" | "file-type")
            || self.has_color
            || self.parsed.last_of(&["i", "s"]).is_some()
            || self.has("L") && (self.has("R") || self.indicator != "none")
    }
}

fn time_formats(parsed: &Parsed) -> Result<[Vec<u8>; 2]> {
    let style = match parsed.last_of(&["full-time", "time-style"]) {
        Some("full-time") => Some(b"full-iso".to_vec()),
        _ => parsed
            .value("time-style")
            .map(Vec::from)
            .or_else(|| env_var("TIME_STYLE")),
    };
    let style = style.as_deref().unwrap_or(b"locale");
    if let [b'+', formats @ ..] = style {
        let mut formats = formats.split(|&byte| byte == b'\n');
        let old = formats.next().unwrap_or_default();
        return Ok([old.into(), formats.next().unwrap_or(old).into()]);
    }
    let style = style.strip_prefix(b"posix-").unwrap_or(style);
    let formats = match choose(
        "time style",
        style,
        &["full-iso", "long-iso", "iso", "locale"],
    )? {
        "full-iso" => ["%F %T.%N %z"; 2],
        "long-iso" => ["%F %R"; 2],
        "iso" => ["%F ", "%m-%d %R"],
        _ => ["%b %e  %Y", "%b %e %R"],
    };
    Ok(formats.map(Vec::from))
}

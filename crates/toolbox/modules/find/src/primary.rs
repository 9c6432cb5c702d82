//! The command line: tests, actions and their arguments.

use std::cmp::Ordering;
use std::fs::File;
use std::rc::Rc;

use pinfold_posix::glob::Wildcard;
use pinfold_posix::regex::{Extent, Options, Regex};
use toolbox_common::{Context, Failure, Reader, Result, curly, is_byte_locale, lossy, parse_count};
use toolbox_sys::{Access, Stat};

use crate::action::{Action, Destination};
use crate::clock::{self, DAY};
use crate::exec::{Batch, Exec};
use crate::format::Format;
use crate::parse::Parser;
use crate::test::Test;
use crate::visit;
use crate::walk::Follow;

impl Parser<'_> {
    /// The test called `name`, if there is one.
    pub fn test(&mut self, name: &str) -> Result<Option<Test>> {
        Ok(Some(match name {
            "-true" | "-false" => Test::Always(name == "-true"),
            "-name" | "-iname" => Test::Name(self.wildcard(name)?),
            "-path" | "-ipath" | "-wholename" | "-iwholename" => Test::Path(self.wildcard(name)?),
            "-lname" | "-ilname" => Test::LinkTarget(self.wildcard(name)?),
            "-regex" | "-iregex" => self.regex(name)?,
            "-type" => Test::Type(types(self.argument(name)?, name)?),
            "-xtype" => Test::OtherType(types(self.argument(name)?, name)?),
            "-empty" => Test::Empty,
            "-readable" => Test::Access(Access::Read),
            "-writable" => Test::Access(Access::Write),
            "-executable" => Test::Access(Access::Execute),
            "-links" => self.count(name, |stat| stat.nlink)?,
            "-inum" => self.count(name, |stat| stat.ino)?,
            "-uid" => self.count(name, |stat| stat.uid.into())?,
            "-gid" => self.count(name, |stat| stat.gid.into())?,
            "-user" => owner(self.argument(name)?, false)?,
            "-group" => owner(self.argument(name)?, true)?,
            "-nouser" => Test::Owner(user, None),
            "-nogroup" => Test::Owner(group, None),
            "-size" => size(self.argument(name)?)?,
            "-perm" => permissions(self.argument(name)?)?,
            "-samefile" => Test::SameFile(Box::new(self.reference(name)?)),
            "-newer" => self.newer(name, b'm', b'm')?,
            "-anewer" => self.newer(name, b'a', b'm')?,
            "-cnewer" => self.newer(name, b'c', b'm')?,
            "-atime" | "-ctime" | "-mtime" | "-amin" | "-cmin" | "-mmin" | "-used" => {
                self.age(name)?
            }
            _ => match name.as_bytes().strip_prefix(b"-newer") {
                Some(
                    &[
                        own @ (b'a' | b'c' | b'm'),
                        other @ (b'a' | b'c' | b'm' | b't'),
                    ],
                ) => self.newer(name, own, other)?,
                Some([b'B', _] | [_, b'B']) => {
                    return Err(Failure::unsupported("a file's birth time"));
                }
                Some([_, _]) => return Err(Failure::new(format!("invalid predicate `{name}'"))),
                _ => return Ok(None),
            },
        }))
    }

    /// The action called `name`, if there is one.
    pub fn action(&mut self, name: &str) -> Result<Option<Action>> {
        Ok(Some(match name {
            "-print" | "-fprint" => Action::Print(self.destination(name)?, b'\n'),
            "-print0" | "-fprint0" => Action::Print(self.destination(name)?, 0),
            "-printf" | "-fprintf" => Action::Format(
                self.destination(name)?,
                Format::parse(self.argument(name)?)?,
            ),
            "-ls" | "-fls" => Action::List(self.destination(name)?),
            "-exec" | "-execdir" | "-ok" | "-okdir" => Action::Exec(self.exec(name)?),
            "-delete" => Action::Delete,
            "-prune" => Action::Prune,
            "-quit" => Action::Quit,
            _ => return Ok(None),
        }))
    }

    fn wildcard(&mut self, name: &str) -> Result<Wildcard> {
        Ok(Wildcard::new(
            self.argument(name)?,
            name.starts_with("-i"),
            is_byte_locale(),
        ))
    }

    fn regex(&mut self, name: &str) -> Result<Test> {
        let pattern = self.argument(name)?;
        let options = Options {
            ignore_case: name == "-iregex",
            bytes: is_byte_locale(),
            extent: Extent::Whole,
            ..Options::default()
        };
        match Regex::new(pattern, self.regex_syntax, options) {
            Ok(regex) => Ok(Test::Regex(Box::new(regex))),
            Err(error) => Err(Failure::new(format!(
                "failed to compile regular expression '{}': {error}",
                lossy(pattern)
            ))),
        }
    }

    fn count(&mut self, name: &str, field: fn(&Stat) -> u64) -> Result<Test> {
        let text = self.argument(name)?;
        let (order, digits) = comparison(text);
        Ok(Test::Count(
            field,
            order,
            parse_count(digits).ok_or_else(|| invalid(text, name))?,
        ))
    }

    fn reference(&mut self, name: &str) -> Result<Stat> {
        let path = self.argument(name)?;
        visit::stat(path, self.options.follow != Follow::Never).context(|| curly(path))
    }

    fn newer(&mut self, name: &str, own: u8, other: u8) -> Result<Test> {
        let time = if other == b't' {
            let text = self.argument(name)?;
            clock::parse(text).ok_or_else(|| {
                Failure::new(format!(
                    "I cannot figure out how to interpret {} as a date or time",
                    curly(text)
                ))
            })?
        } else {
            clock::stamp(other)(&self.reference(name)?)
        };
        Ok(Test::Newer(clock::stamp(own), time))
    }

    fn age(&mut self, name: &str) -> Result<Test> {
        let text = self.argument(name)?;
        let (order, digits) = comparison(text);
        let count = lossy(digits)
            .parse::<f64>()
            .ok()
            .filter(|count| count.is_finite());
        let count = count.ok_or_else(|| invalid(text, name))?;
        if name == "-used" {
            return Ok(Test::Used(order, count));
        }
        // Days are rounded down, and minutes up.
        let (unit, end) = if name.ends_with("min") {
            (60.0, count)
        } else {
            (DAY, count + 1.0)
        };
        let (from, to) = match order {
            Ordering::Less => (f64::NEG_INFINITY, count * unit),
            Ordering::Equal => ((end - 1.0) * unit, end * unit),
            Ordering::Greater => (end * unit, f64::INFINITY),
        };
        let stamp = clock::stamp(name.as_bytes().get(1).copied().unwrap_or_default());
        Ok(Test::Age {
            stamp,
            now: self.now,
            from,
            to,
        })
    }

    fn destination(&mut self, name: &str) -> Result<Destination> {
        let path = if name.starts_with("-f") {
            self.argument(name)?
        } else {
            b"/dev/stdout"
        };
        Ok(
            match (
                path,
                self.destinations.iter().find(|(known, _)| *known == path),
            ) {
                (b"/dev/stdout", _) => Destination::Stdout,
                (b"/dev/stderr", _) => Destination::Stderr,
                (_, Some((_, opened))) => opened.clone(),
                (_, None) => {
                    let file = File::create(toolbox_sys::path(path)).context(|| curly(path))?;
                    let opened = Destination::File(Rc::new(file));
                    self.destinations.push((path, opened.clone()));
                    opened
                }
            },
        )
    }

    fn exec(&mut self, name: &str) -> Result<Exec> {
        let mut exec = Exec {
            is_in_directory: name.ends_with("dir"),
            answers: name.starts_with("-ok").then(Reader::stdin),
            ..Exec::default()
        };
        let has_braces = |word: &Vec<u8>| word.windows(2).any(|pair| pair == b"{}");
        loop {
            match self.argument(name)? {
                b";" if exec.words.is_empty() => return Err(invalid(b";", name)),
                b";" => return Ok(exec),
                b"+" if exec.answers.is_none() && exec.words.last().is_some_and(has_braces) => {
                    break;
                }
                word => exec.words.push(word.to_vec()),
            }
        }
        let last = exec.words.pop().unwrap_or_default();
        if exec.words.iter().any(has_braces) {
            return Err(Failure::new(format!(
                "Only one instance of {{}} is supported with {name} ... +"
            )));
        } else if last != b"{}" {
            let [form, braces] = [format!("{name} ... {{}} +").as_bytes(), b"{}"].map(curly);
            return Err(Failure::new(format!(
                "In {form} the {braces} must appear by itself, but you specified {}",
                curly(&last)
            )));
        }
        exec.batch = Some(Batch::default());
        Ok(exec)
    }
}

fn invalid(text: &[u8], name: &str) -> Failure {
    Failure::new(format!("invalid argument `{}' to `{name}'", lossy(text)))
}

/// Takes the sign off `+N`, `-N` or `N`.
fn comparison(text: &[u8]) -> (Ordering, &[u8]) {
    match text {
        [b'+', digits @ ..] => (Ordering::Greater, digits),
        [b'-', digits @ ..] => (Ordering::Less, digits),
        digits => (Ordering::Equal, digits),
    }
}

fn user(stat: &Stat) -> Option<String> {
    toolbox_sys::user_name(stat.uid)
}

fn group(stat: &Stat) -> Option<String> {
    toolbox_sys::group_name(stat.gid)
}

fn owner(text: &[u8], is_group: bool) -> Result<Test> {
    Ok(match (parse_count(text), is_group) {
        (Some(id), false) => Test::Count(|stat| stat.uid.into(), Ordering::Equal, id),
        (Some(id), true) => Test::Count(|stat| stat.gid.into(), Ordering::Equal, id),
        _ if !toolbox_sys::has_name(is_group, text) => {
            let kind = if is_group {
                "an existing group"
            } else {
                "a known user"
            };
            return Err(Failure::new(format!(
                "{} is not the name of {kind}",
                curly(text)
            )));
        }
        _ => Test::Owner(
            if is_group { group } else { user },
            Some(lossy(text).into_owned()),
        ),
    })
}

fn types(list: &[u8], name: &str) -> Result<Vec<u8>> {
    let mut letters = Vec::new();
    for item in list.split(|&byte| byte == b',') {
        let fault = match *item {
            [] if list.is_empty() => {
                format!("Arguments to {name} should contain at least one letter")
            }
            [] => format!(
                "Last file type in list argument to {name} is missing, i.e., list is ending on: ','"
            ),
            [letter, ..] if !b"bcdflps".contains(&letter) => {
                format!("Unknown argument to {name}: {}", lossy(&[letter]))
            }
            [letter] if letters.contains(&letter) => {
                format!(
                    "Duplicate file type '{}' in the argument list to {name}.",
                    char::from(letter)
                )
            }
            [letter] => {
                letters.push(letter);
                continue;
            }
            _ => format!("Must separate multiple arguments to {name} using: ','"),
        };
        return Err(Failure::new(fault));
    }
    Ok(letters)
}

fn size(text: &[u8]) -> Result<Test> {
    let (order, number) = comparison(text);
    let (unit, digits) = match number {
        [] => return Err(Failure::new("invalid null argument to -size")),
        [.., b'0'..=b'9'] => (512, number),
        [digits @ .., b'b'] => (512, digits),
        [digits @ .., b'c'] => (1, digits),
        [digits @ .., b'w'] => (2, digits),
        [digits @ .., b'k'] => (1 << 10, digits),
        [digits @ .., b'M'] => (1 << 20, digits),
        [digits @ .., b'G'] => (1 << 30, digits),
        [.., other] => {
            return Err(Failure::new(format!(
                "invalid -size type `{}'",
                lossy(&[*other])
            )));
        }
    };
    let count = parse_count(digits)
        .ok_or_else(|| Failure::new(format!("Invalid argument `{}' to -size", lossy(text))))?;
    Ok(Test::Size { unit, order, count })
}

fn permissions(text: &[u8]) -> Result<Test> {
    let (sign, mode) = match text {
        [sign @ (b'/' | b'-'), mode @ ..] => (Some(*sign), mode),
        mode => (None, mode),
    };
    let bits = |is_directory| {
        toolbox_common::mode::change(mode, 0, is_directory, 0)
            // `+222` once meant `/222`, so GNU refuses it rather than give it another meaning.
            .filter(|_| !matches!(mode, [b'+', b'0'..=b'7', ..]))
            .ok_or_else(|| Failure::new(format!("invalid mode {}", curly(text))))
    };
    Ok(Test::Permissions(sign, [bits(false)?, bits(true)?]))
}

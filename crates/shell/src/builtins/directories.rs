//! `cd`, `pwd` and the directory stack.

use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use rustix::io::Errno;

use super::flags::{Flags, operands};
use super::name_of;
use crate::flow::ShellResult;
use crate::options::Flag;
use crate::state::{Directory, Shell};
use crate::text::{Cut, as_path, digits, path_bytes, show};
use crate::wrappers::words::CD_OPTIONS;

impl Shell {
    /// The current directory, then the stack.
    pub(crate) fn directories(&self) -> Vec<Vec<u8>> {
        let current = path_bytes(&self.directory.logical).to_vec();
        [current]
            .into_iter()
            .chain(self.directory_stack.iter().cloned())
            .collect()
    }

    /// The entry of [`Shell::directories`] that `N`, `+N` or `-N` names.
    pub(crate) fn stack_index(&self, word: &[u8]) -> Option<usize> {
        let last = self.directory_stack.len();
        match word {
            [b'-', number @ ..] => last.checked_sub(digits(number)?),
            [b'+', number @ ..] | number => digits(number).filter(|&index| index <= last),
        }
    }

    pub(crate) fn abbreviate_home(&self, path: &[u8]) -> Vec<u8> {
        match self
            .scalar("HOME")
            .filter(|home| home.len() > 1)
            .and_then(|home| path.strip_prefix(home))
        {
            Some(rest @ ([] | [b'/', ..])) => [b"~", rest].concat(),
            _ => path.to_vec(),
        }
    }

    /// The resolved path, if it is a directory that the policy lets the script see.
    pub(crate) fn resolve_directory(&self, path: &Path) -> io::Result<PathBuf> {
        match self.cx.metadata(path, true)? {
            found if !found.is_dir() => Err(Errno::NOTDIR.into()),
            found if found.mode & 0o111 == 0 => Err(Errno::ACCESS.into()),
            _ => self.cx.resolve(path),
        }
    }

    fn find_directory(&self, path: &[u8], physical: bool) -> io::Result<Directory> {
        let mut logical = PathBuf::new();
        if physical {
            logical = self.resolve_directory(&self.directory.physical.join(as_path(path)))?;
            return Ok(Directory {
                physical: logical.clone(),
                logical,
            });
        }
        let joined = self.directory.logical.join(as_path(path));
        for component in joined.components() {
            if component != Component::ParentDir {
                logical.push(component);
                continue;
            }
            // The way up from where the script stands is open even if that has been removed.
            if !self.directory.logical.starts_with(&logical) {
                self.resolve_directory(&logical)?;
            }
            logical.pop();
        }
        Ok(Directory {
            physical: self.resolve_directory(&logical)?,
            logical,
        })
    }

    fn change_directory(
        &mut self,
        argv: &[Vec<u8>],
        path: &[u8],
        physical: bool,
    ) -> ShellResult<()> {
        let found = self.find_directory(path, physical);
        let directory = found.map_err(|error| {
            self.io_failure(format_args!("{}: {}", name_of(argv), show(path)), &error)
        })?;
        let old = self
            .scalar("PWD")
            .unwrap_or(path_bytes(&self.directory.logical))
            .to_vec();
        self.directory = Arc::new(directory);
        self.set("OLDPWD", old)?;
        self.set("PWD", path_bytes(&self.directory.logical).to_vec())
    }

    /// The directory that `$CDPATH` finds for a name, unless that is the name itself.
    fn search_cdpath(&self, name: &[u8]) -> Option<Vec<u8>> {
        if !matches!(
            as_path(name).components().next(),
            Some(Component::Normal(_))
        ) {
            return None;
        }
        let folders = self.scalar("CDPATH")?.split(|&byte| byte == b':');
        let mut paths =
            folders.map(|folder| path_bytes(&as_path(folder).join(as_path(name))).to_vec());
        let exists = |path: &Vec<u8>| {
            self.absolute(path).is_ok_and(|path| {
                self.cx.access(&path, 0).is_ok() && self.resolve_directory(&path).is_ok()
            })
        };
        paths.find(exists).filter(|path| path != name)
    }

    fn is_physical(&self, flags: &Flags<'_>) -> bool {
        flags
            .last_of(b"LP")
            .map_or(self.has(Flag::Physical), |letter| letter == b'P')
    }

    fn print_stack(&self) -> ShellResult {
        let names: Vec<_> = self
            .directories()
            .iter()
            .map(|path| self.abbreviate_home(path))
            .collect();
        self.print_line(&names.join(&b' ')).map(|()| 0)
    }

    /// Makes `all` the stack; its first entry is the current directory.
    fn set_stack(&mut self, argv: &[Vec<u8>], all: &[Vec<u8>], enter: bool) -> ShellResult {
        if let Some(first) = all.first().filter(|_| enter) {
            self.change_directory(argv, first, self.has(Flag::Physical))?;
        }
        self.directory_stack
            .update(&self.cx, |stack| *stack = all.after(1).to_vec())?;
        self.print_stack()
    }

    /// Whether `-n` is absent, and the one operand, of `pushd` and `popd`.
    fn stack_operand<'a>(&self, argv: &'a [Vec<u8>]) -> ShellResult<(bool, Option<&'a [u8]>)> {
        let mut words = operands(argv)
            .iter()
            .filter(|word| *word != b"-n" && *word != b"--");
        match (words.next().map(Vec::as_slice), words.next()) {
            (_, Some(_)) => Err(self.error(argv, "too many arguments")),
            (Some(word @ [b'-', b'a'..=b'z' | b'A'..=b'Z' | b'-', ..]), _)
                if !argv.contains(&b"--".to_vec()) =>
            {
                Err(self.misuse(argv, format_args!("{}: invalid number", show(word))))
            }
            (word, None) => Ok((!argv.contains(&b"-n".to_vec()), word)),
        }
    }

    fn required_index(&self, argv: &[Vec<u8>], word: &[u8]) -> ShellResult<usize> {
        self.stack_index(word).ok_or_else(|| {
            self.error(
                argv,
                format_args!("{}: directory stack index out of range", show(word)),
            )
        })
    }
}

fn is_index(word: &[u8]) -> bool {
    matches!(word, [b'+' | b'-', b'0'..=b'9', ..])
}

pub(super) fn cd(shell: &mut Shell, argv: &[Vec<u8>]) -> ShellResult {
    let flags = shell.flags(argv, CD_OPTIONS)?;
    let variable = |name| {
        shell
            .scalar(name)
            .map(<[u8]>::to_vec)
            .ok_or_else(|| shell.error(argv, format_args!("{name} not set")))
    };
    let (path, announce) = match flags.operands {
        [] => (variable("HOME")?, false),
        [word] if word == b"-" => (variable("OLDPWD")?, true),
        [word] => shell
            .search_cdpath(word)
            .map_or((word.clone(), false), |path| (path, true)),
        _ => return Err(shell.error(argv, "too many arguments")),
    };
    shell.change_directory(argv, &path, shell.is_physical(&flags))?;
    if announce {
        shell.print_line(path_bytes(&shell.directory.logical))?;
    }
    Ok(0)
}

pub(super) fn pwd(shell: &mut Shell, argv: &[Vec<u8>]) -> ShellResult {
    let physical = shell.is_physical(&shell.flags(argv, "LP")?);
    let path = match physical {
        true => shell
            .cx
            .resolve(&shell.directory.physical)
            .map_err(|error| shell.io_failure("pwd", &error))?,
        false => shell.directory.logical.clone(),
    };
    shell.print_line(path_bytes(&path)).map(|()| 0)
}

pub(super) fn pushd(shell: &mut Shell, argv: &[Vec<u8>]) -> ShellResult {
    let ((enter, word), mut all) = (shell.stack_operand(argv)?, shell.directories());
    match word {
        None if all.len() < 2 => return Err(shell.error(argv, "no other directory")),
        None => all.swap(0, 1),
        Some(word) if is_index(word) => all.rotate_left(shell.required_index(argv, word)?),
        Some(b"-") => all.insert(
            usize::from(!enter),
            shell.scalar("OLDPWD").unwrap_or_default().to_vec(),
        ),
        Some(word) => all.insert(
            usize::from(!enter),
            shell.search_cdpath(word).unwrap_or_else(|| word.to_vec()),
        ),
    }
    shell.set_stack(argv, &all, enter)
}

pub(super) fn popd(shell: &mut Shell, argv: &[Vec<u8>]) -> ShellResult {
    let ((enter, word), mut all) = (shell.stack_operand(argv)?, shell.directories());
    let index = match word {
        Some(word) if !is_index(word) => {
            return Err(shell.misuse(argv, format_args!("{}: invalid argument", show(word))));
        }
        _ if all.len() < 2 => return Err(shell.error(argv, "directory stack empty")),
        Some(word) => shell.required_index(argv, word)?,
        None => 0,
    };
    all.remove(index.max(usize::from(!enter)));
    shell.set_stack(argv, &all, enter && index == 0)
}

pub(super) fn dirs(shell: &mut Shell, argv: &[Vec<u8>]) -> ShellResult {
    let (indices, others): (Vec<_>, Vec<_>) = argv.iter().cloned().partition(|word| is_index(word));
    let flags = shell.flags(&others, "clpv")?;
    if let Some(word) = flags.operands.first() {
        return Err(shell.misuse(argv, format_args!("{}: invalid option", show(word))));
    }
    if flags.has(b'c') {
        shell.directory_stack.update(&shell.cx, Vec::clear)?;
        return Ok(0);
    }
    let only = indices
        .last()
        .map(|word| shell.required_index(argv, word))
        .transpose()?;
    let entries = shell
        .directories()
        .into_iter()
        .enumerate()
        .filter(|(index, _)| only.is_none_or(|only| only == *index));
    let names = entries.map(|(index, path)| {
        let number = if flags.has(b'v') {
            format!("{index:2}  ")
        } else {
            String::new()
        };
        [
            number.into_bytes(),
            if flags.has(b'l') {
                path
            } else {
                shell.abbreviate_home(&path)
            },
        ]
        .concat()
    });
    let between = if flags.last_of(b"pv").is_some() {
        b'\n'
    } else {
        b' '
    };
    shell
        .print_line(&names.collect::<Vec<_>>().join(&between))
        .map(|()| 0)
}

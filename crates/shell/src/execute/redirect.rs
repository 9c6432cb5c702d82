//! Redirections.

use pinfold_gate::{Descriptors, Kind, OpenOptions, Stream};
use pinfold_syntax::{Descriptor, Redirect, Redirection, Word};

use crate::flow::{Flow, ShellResult, recover};
use crate::limits::DESCRIPTORS;
use crate::memory::Shared;
use crate::options::Flag;
use crate::state::{Held, Shell};
use crate::text::{decimal, digits, path_bytes, show};

/// What a command's redirections replaced.
#[derive(Default)]
struct Undo {
    replaced: Vec<(u32, Option<Stream>)>,
    /// The size of its here-documents.
    documents: usize,
}

/// What a redirection does to its descriptor.
enum Action {
    Open(Stream),
    /// Standard error goes there too.
    OpenBoth(Stream),
    /// Takes over the stream of that descriptor, which is closed.
    Move(u32, Stream),
    Close,
}

impl Shell {
    /// Runs `work` under the redirections; `None` if one of them fails.
    pub(super) fn with_redirections(
        &mut self,
        redirects: &[Redirect],
        work: impl FnOnce(&mut Shell) -> ShellResult,
    ) -> ShellResult<Option<u8>> {
        let (mut undo, input_redirected) = (Undo::default(), self.input_redirected);
        let result = match recover(
            redirects
                .iter()
                .try_for_each(|redirect| self.redirect(redirect, &mut undo)),
        ) {
            Ok(Some(())) => {
                if std::mem::take(&mut self.disposable) {
                    undo.replaced.clear();
                }
                work(self).map(Some)
            }
            failed => failed.map(|_| None),
        };
        self.input_redirected = input_redirected;
        self.end_redirections(undo)?;
        result
    }

    /// The same for a program or a subshell. Bash expands their redirections in the child, so what those assign is lost.
    pub(super) fn with_child_redirections(
        &mut self,
        redirects: &[Redirect],
        work: impl FnOnce(&mut Shell) -> ShellResult,
    ) -> ShellResult<Option<u8>> {
        let mut before = (!redirects.is_empty()).then(|| self.scopes.clone());
        let mut restore = |shell: &mut Shell| {
            if let Some(scopes) = before.take() {
                shell.scopes = scopes;
            }
        };
        let result = self.with_redirections(redirects, |shell| {
            restore(shell);
            work(shell)
        });
        restore(self);
        result
    }

    fn end_redirections(&mut self, undo: Undo) -> ShellResult<()> {
        if !std::mem::take(&mut self.keep_redirections) {
            undo.replaced
                .into_iter()
                .rev()
                .for_each(|(number, stream)| self.restore_descriptor(number, stream));
        } else if undo.documents > 0 {
            let held = self.documents.as_ref().map_or(0, |held| held.0);
            self.documents = Some(Shared::new(&self.cx, Held(held + undo.documents))?);
        }
        Ok(())
    }

    pub(super) fn restore_descriptor(&mut self, number: u32, stream: Option<Stream>) {
        match stream {
            Some(stream) => self.descriptors.set(number, stream),
            None => drop(self.descriptors.close(number)),
        }
    }

    fn redirect(&mut self, redirect: &Redirect, undo: &mut Undo) -> ShellResult<()> {
        let action = self.action(redirect, undo)?;
        let number = match (&redirect.descriptor, &redirect.operator) {
            (Descriptor::Variable(name), _) => return self.redirect_named(name, action),
            (Descriptor::Number(number), _) => *number,
            (
                _,
                Redirection::Read
                | Redirection::ReadWrite
                | Redirection::DuplicateInput
                | Redirection::HereString
                | Redirection::HereDocument(_),
            ) => 0,
            _ => 1,
        };
        if number >= DESCRIPTORS {
            return Err(self.abort(format_args!(
                "{number}: Bad file descriptor (the limit is {})",
                DESCRIPTORS - 1
            )));
        }
        self.input_redirected |= number == 0;
        let changes = match action {
            Action::Open(stream) => [Some((number, Some(stream))), None],
            Action::OpenBoth(stream) => [
                Some((number, Some(stream.clone()))),
                Some((2, Some(stream))),
            ],
            Action::Move(from, stream) => {
                // As in bash, it stays closed after the command.
                self.descriptors.close(from);
                [Some((number, Some(stream))), None]
            }
            Action::Close => [Some((number, None)), None],
        };
        for (number, stream) in changes.into_iter().flatten() {
            undo.replaced.push((number, self.descriptors.close(number)));
            self.restore_descriptor(number, stream);
        }
        Ok(())
    }

    /// `{name}>file` picks a descriptor, which outlasts the command.
    fn redirect_named(&mut self, name: &str, action: Action) -> ShellResult<()> {
        let stream = match action {
            Action::Open(stream) | Action::OpenBoth(stream) => stream,
            Action::Move(from, stream) => self.descriptors.close(from).unwrap_or(stream),
            Action::Close => {
                let target = self.target(name)?;
                let number = self.with_value(&target, digits).flatten();
                self.descriptors.close(
                    number.ok_or_else(|| self.abort(format_args!("{name}: ambiguous redirect")))?,
                );
                return Ok(());
            }
        };
        let number = self.free_descriptor(&mut (10..DESCRIPTORS))?;
        self.set(name, decimal(number))?;
        self.descriptors.set(number, stream);
        Ok(())
    }

    pub(crate) fn free_descriptor(
        &self,
        candidates: &mut impl Iterator<Item = u32>,
    ) -> ShellResult<u32> {
        let free = candidates.find(|&number| self.descriptors.get(number).is_none());
        free.ok_or_else(|| {
            self.abort(format_args!(
                "Too many open files (the limit is {DESCRIPTORS})"
            ))
        })
    }

    fn action(&mut self, redirect: &Redirect, undo: &mut Undo) -> ShellResult<Action> {
        let text = match &redirect.operator {
            Redirection::HereString => {
                [&*self.expand_string(&redirect.target.parts)?, b"\n"].concat()
            }
            Redirection::HereDocument(document) => {
                self.expand_quoted(document.body().map_or(&[], |body| &body.parts))?
            }
            operator => {
                let path = self.redirect_path(&redirect.target)?;
                return Ok(match operator {
                    Redirection::DuplicateInput | Redirection::DuplicateOutput => {
                        self.duplicate(redirect, &path)?
                    }
                    Redirection::Write => Action::Open(self.create(&path)?),
                    Redirection::WriteBoth => Action::OpenBoth(self.create(&path)?),
                    Redirection::Clobber => Action::Open(self.open(&path, OpenOptions::WRITE)?),
                    Redirection::Append => Action::Open(self.open(&path, OpenOptions::APPEND)?),
                    Redirection::AppendBoth => {
                        Action::OpenBoth(self.open(&path, OpenOptions::APPEND)?)
                    }
                    Redirection::ReadWrite => Action::Open(self.open(
                        &path,
                        OpenOptions {
                            read: true,
                            truncate: false,
                            ..OpenOptions::WRITE
                        },
                    )?),
                    _ => Action::Open(self.open(&path, OpenOptions::READ)?),
                });
            }
        };
        if matches!(redirect.descriptor, Descriptor::Variable(_)) {
            self.keep_documents(text.len())?;
        } else {
            undo.documents += text.len();
        }
        Ok(Action::Open(Stream::from_bytes(text)))
    }

    fn keep_documents(&mut self, bytes: usize) -> ShellResult<()> {
        self.keep_redirections = true;
        self.end_redirections(Undo {
            documents: bytes,
            ..Undo::default()
        })
    }

    /// The one word that a redirection's target must expand to.
    pub(crate) fn redirect_path(&mut self, target: &Word) -> ShellResult<Vec<u8>> {
        let mut fields = Vec::new();
        self.expand_word(target, &mut fields)?;
        fields
            .pop()
            .filter(|_| fields.is_empty())
            .ok_or_else(|| self.abort(format_args!("{}: ambiguous redirect", show(&target.text))))
    }

    fn duplicate(&mut self, redirect: &Redirect, word: &[u8]) -> ShellResult<Action> {
        let moved = word.strip_suffix(b"-");
        if let Some(number) = digits(moved.unwrap_or(word)) {
            let stream = self.descriptors.get(number).cloned();
            return match (stream, moved) {
                (Some(stream), None) => Ok(Action::Open(stream)),
                (Some(stream), Some(_)) => Ok(Action::Move(number, stream)),
                (None, _) if redirect.descriptor == Descriptor::Number(number) => Ok(Action::Close),
                (None, _) => Err(self.abort(format_args!("{number}: Bad file descriptor"))),
            };
        }
        match (&redirect.descriptor, &redirect.operator) {
            _ if word == b"-" => Ok(Action::Close),
            (Descriptor::Default | Descriptor::Number(1), Redirection::DuplicateOutput) => {
                self.create(word).map(Action::OpenBoth)
            }
            _ => Err(self.abort(format_args!("{}: ambiguous redirect", show(word)))),
        }
    }

    /// Opens for `>`, which `set -C` keeps from emptying a file.
    fn create(&mut self, path: &[u8]) -> ShellResult<Stream> {
        if !self.has(Flag::Noclobber) {
            return self.open(path, OpenOptions::WRITE);
        }
        match self.metadata(path, true)? {
            Some(found) if found.kind() == Kind::File && self.descriptor_at(path).is_none() => {
                Err(self.abort(format_args!(
                    "{}: cannot overwrite existing file",
                    show(path)
                )))
            }
            found => self.open(
                path,
                OpenOptions {
                    exclusive: found.is_none(),
                    truncate: false,
                    ..OpenOptions::WRITE
                },
            ),
        }
    }

    /// The descriptor that a path such as `/dev/stdin` names.
    pub(crate) fn descriptor_at(&self, path: &[u8]) -> Option<u32> {
        Descriptors::number_in(&self.absolute(path).ok()?)
    }

    pub(crate) fn open(&mut self, path: &[u8], options: OpenOptions) -> ShellResult<Stream> {
        let opened = match self.absolute(path) {
            Ok(absolute)
                if [b"/dev/tcp/", b"/dev/udp/"]
                    .iter()
                    .any(|prefix| path_bytes(&absolute).starts_with(*prefix)) =>
            {
                return Err(self.refuse_socket(path));
            }
            Ok(absolute) => match Descriptors::number_in(&absolute) {
                Some(number) => self
                    .descriptors
                    .get(number)
                    .cloned()
                    .ok_or(rustix::io::Errno::NOENT.into()),
                None => self.cx.open(&absolute, options),
            },
            Err(error) => Err(error),
        };
        opened.map_err(|error| self.io_failure(show(path), &error))
    }

    fn refuse_socket(&self, path: &[u8]) -> Flow {
        use pinfold_policy::{Call, Decision, Reason};
        let why = "the shell opens no sockets; the WebFetch tool and native programs can, under a WebFetch rule";
        let _refused = self.cx.settle(
            Call::Read(crate::text::as_path(path).into()),
            Decision::refuse(Reason::Other(why.into())),
        );
        self.abort(format_args!("{}: Permission denied", show(path)))
    }
}

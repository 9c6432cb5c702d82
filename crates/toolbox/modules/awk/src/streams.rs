//! The files and commands that a program has opened by name.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use toolbox_common::{Context, Reader, Result, Stdout, lossy};
use toolbox_sys::{Child, Spawn, Stdio};

use crate::code::{Redirect, Source};
use crate::input::Input;

type Table<T> = IndexMap<Vec<u8>, (T, Option<Child>), FxBuildHasher>;

#[derive(Default)]
pub struct Streams {
    outputs: Table<BufWriter<File>>,
    inputs: Table<Input>,
}

fn write_failure(name: &[u8]) -> String {
    format!("fatal: print to \"{}\" failed", lossy(name))
}

/// Opens a file to read. Standard input has two names, `-` and `/dev/stdin`.
pub fn open(name: &[u8]) -> io::Result<Reader> {
    Reader::open(if name == b"/dev/stdin" { b"-" } else { name })
}

impl Streams {
    /// Writes to a file or command, which `command` prepares if it is not running yet.
    pub fn write(
        &mut self,
        redirect: Redirect,
        name: &[u8],
        text: &[u8],
        command: impl FnOnce() -> Spawn,
    ) -> Result<()> {
        match name {
            _ if redirect == Redirect::Pipe => {}
            b"/dev/stdout" | b"/dev/fd/1" | b"-" => {
                Stdout.put(text);
                return Ok(());
            }
            b"/dev/stderr" | b"/dev/fd/2" => {
                Stdout.flush();
                return toolbox_sys::stderr()
                    .write_all(text)
                    .context(|| write_failure(name));
            }
            _ => {}
        }
        let index = match self.outputs.get_index_of(name) {
            Some(index) => index,
            None => {
                let opened = if redirect == Redirect::Pipe {
                    self.flush_all()?;
                    start(command().stdin(Stdio::Piped))
                } else {
                    let appends = redirect == Redirect::Append;
                    let file = File::options()
                        .write(true)
                        .create(true)
                        .append(appends)
                        .truncate(!appends)
                        .open(toolbox_sys::path(name));
                    file.map(|file| (file, None))
                };
                let (file, child) =
                    opened.context(|| format!("fatal: cannot redirect to `{}'", lossy(name)))?;
                self.outputs
                    .insert_full(name.to_vec(), (BufWriter::new(file), child))
                    .0
            }
        };
        self.outputs[index]
            .0
            .write_all(text)
            .context(|| write_failure(name))
    }

    /// The input for `getline`. The inner error is one that the program may handle.
    pub fn input(
        &mut self,
        source: Source,
        name: &[u8],
        command: impl FnOnce() -> Spawn,
    ) -> Result<io::Result<&mut Input>> {
        if let Some(index) = self.inputs.get_index_of(name) {
            return Ok(Ok(&mut self.inputs[index].0));
        }
        let opened = if source == Source::Command {
            self.flush_all()?;
            start(command().stdout(Stdio::Piped))
                .map(|(pipe, child)| (Reader::from_file(pipe), child))
        } else {
            open(name).map(|reader| (reader, None))
        };
        Ok(opened.map(|(reader, child)| {
            let index = self
                .inputs
                .insert_full(name.to_vec(), (Input::new(reader), child))
                .0;
            &mut self.inputs[index].0
        }))
    }

    /// False if nothing of that name is open.
    pub fn flush(&mut self, name: &[u8]) -> Result<bool> {
        Stdout.flush();
        match self.outputs.get_mut(name) {
            Some((writer, _)) => writer
                .flush()
                .map(|()| true)
                .context(|| write_failure(name)),
            None => Ok(matches!(name, b"/dev/stdout" | b"/dev/stderr")),
        }
    }

    pub fn flush_all(&mut self) -> Result<()> {
        Stdout.flush();
        for (name, (writer, _)) in &mut self.outputs {
            writer.flush().context(|| write_failure(name))?;
        }
        Ok(())
    }

    /// The command's status, or 0 for a file. `None` if nothing of that name is open.
    pub fn close(&mut self, name: &[u8]) -> Result<Option<u8>> {
        let mut status = matches!(name, b"/dev/stdout" | b"/dev/stderr").then_some(0);
        if let Some((writer, child)) = self.outputs.swap_remove(name) {
            if child.is_some() {
                Stdout.flush();
            }
            status = Some(finish(name, writer, child)?);
        }
        if let Some((input, child)) = self.inputs.swap_remove(name) {
            drop(input);
            status = Some(child.map_or(0, Child::wait));
        }
        Ok(status)
    }

    /// Closes every output, newest first, and returns the first failure.
    pub fn close_all(&mut self) -> Result<()> {
        let mut result = Ok(());
        while let Some((name, (writer, child))) = self.outputs.pop() {
            result = result.and(finish(&name, writer, child).map(drop));
        }
        while let Some((_, (input, child))) = self.inputs.pop() {
            drop(input);
            child.map(Child::wait);
        }
        result
    }
}

/// Starts a command that has one pipe.
fn start(command: Spawn) -> io::Result<(File, Option<Child>)> {
    let mut child = command.start()?;
    let pipe = child
        .stdin
        .take()
        .or(child.stdout.take())
        .ok_or(io::ErrorKind::BrokenPipe)?;
    Ok((pipe, Some(child)))
}

fn finish(name: &[u8], mut writer: BufWriter<File>, child: Option<Child>) -> Result<u8> {
    let flushed = writer.flush();
    drop(writer);
    let status = child.map(Child::wait);
    match (flushed, status) {
        // A command such as `head` need not read all that it is sent.
        (Err(error), Some(status)) if error.kind() == io::ErrorKind::BrokenPipe => Ok(status),
        (flushed, _) => flushed
            .map(|()| status.unwrap_or(0))
            .context(|| write_failure(name)),
    }
}

//! Running a script on each line.

use std::io::Read;

use memchr::memchr;
use toolbox_common::{Context, Reader, Result, Stdout, lossy};
use toolbox_sys::{Spawn, Stdio};

use crate::input::{Input, Space};
use crate::output::Output;
use crate::script::{Action, Condition, Script};
use crate::substitute::{Scratch, Substitution};
use crate::{Settings, escape};

/// Runs `script` on the files `names`, and gives the exit status.
pub fn run(script: &Script, settings: &Settings, names: &[&[u8]]) -> Result<u8> {
    let create = |name: &Vec<u8>| Output::create(name, settings.line_end);
    let mut editor = Editor {
        script,
        settings,
        is_quiet: settings.is_quiet || script.is_quiet,
        input: Input::new(settings, names),
        output: Output::stdout(settings.line_end),
        written: script.written.iter().map(create).collect::<Result<_>>()?,
        read: Vec::new(),
        pattern: Space::default(),
        hold: Space::default(),
        has_replaced: false,
        appended: Vec::new(),
        scratch: Scratch::default(),
    };
    let mut quit = None;
    while quit.is_none() && editor.input.next_file()? {
        quit = editor.edit_series()?;
    }
    editor.input.give_back();
    Ok(if editor.input.has_failed {
        2
    } else {
        quit.unwrap_or(0)
    })
}

/// What goes out at the end of the cycle.
enum Appended<'a> {
    Text(&'a [u8]),
    Line(Vec<u8>),
    File(&'a [u8]),
}

/// What follows a command.
enum Flow {
    Next,
    Jump(usize),
    EndCycle,
    Quit(u8),
}

struct Editor<'a> {
    script: &'a Script,
    settings: &'a Settings,
    is_quiet: bool,
    input: Input<'a>,
    output: Output,
    written: Vec<Output>,
    /// The files of `R`. One that cannot be opened counts as empty.
    read: Vec<Option<Reader>>,
    pattern: Space,
    hold: Space,
    has_replaced: bool,
    appended: Vec<Appended<'a>>,
    scratch: Scratch,
}

impl<'a> Editor<'a> {
    /// Edits lines that are numbered together: all of them, or one separate file's. Gives the status of a `q`.
    fn edit_series(&mut self) -> Result<Option<u8>> {
        let Settings {
            line_end, in_place, ..
        } = self.settings;
        self.input.line_number = 0;
        self.hold.text.clear();
        self.read = self.script.read.iter().map(|name| open(name)).collect();
        for command in &self.script.commands {
            command.selector.reset();
        }
        if in_place.is_some() {
            self.output = Output::in_place(self.input.name(), *line_end)?;
        }
        let mut quit = None;
        while quit.is_none() {
            self.pattern.text.clear();
            if !self.read_line()? {
                break;
            }
            quit = self.cycle()?;
        }
        if let Some(suffix) = in_place {
            std::mem::replace(&mut self.output, Output::stdout(*line_end)).commit(suffix)?;
        }
        Ok(quit)
    }

    #[inline]
    fn read_line(&mut self) -> Result<bool> {
        if !self.appended.is_empty() {
            self.write_appended()?;
        }
        self.has_replaced = false;
        self.input.read_line(&mut self.pattern)
    }

    #[inline]
    fn cycle(&mut self) -> Result<Option<u8>> {
        let script = self.script;
        let mut index = 0;
        while let Some(command) = script.commands.get(index) {
            index += 1;
            if !command
                .selector
                .selects(&self.pattern.text, &mut self.input, &script.regexes)?
            {
                if let Action::Block(after) = command.action {
                    index = after;
                }
                continue;
            }
            match self.act(&command.action, command.selector.is_inside())? {
                Flow::Next => {}
                Flow::Jump(target) => index = target,
                Flow::EndCycle => return Ok(None),
                Flow::Quit(status) => return Ok(Some(status)),
            }
        }
        self.print_unless_quiet()?;
        Ok(None)
    }

    fn act(&mut self, action: &'a Action, is_inside_range: bool) -> Result<Flow> {
        match action {
            Action::Block(_) => {}
            Action::Plain(letter) => return self.plain(*letter),
            Action::Substitute(substitution) => self.substitute(substitution)?,
            Action::Jump(condition, target) => {
                let jumps = match condition {
                    Condition::Always => true,
                    Condition::Replaced => std::mem::take(&mut self.has_replaced),
                    Condition::NotReplaced => !std::mem::take(&mut self.has_replaced),
                };
                if jumps {
                    return Ok(Flow::Jump(*target));
                }
            }
            Action::Append(text) => self.appended.push(Appended::Text(text)),
            Action::Insert(text) => self.insert(text)?,
            Action::Change(text) => {
                if !is_inside_range {
                    self.insert(text)?;
                }
                return Ok(Flow::EndCycle);
            }
            Action::Execute(command) if command.is_empty() => self.execute_pattern()?,
            Action::Execute(command) => self.output.text(&output_of(command)?)?,
            Action::List(width) => self.output.list(
                &self.pattern.text,
                width.unwrap_or(self.settings.list_width),
            )?,
            Action::Quit { prints, status } => {
                if *prints {
                    self.print_unless_quiet()?;
                    self.write_appended()?;
                }
                return Ok(Flow::Quit(*status));
            }
            Action::AppendFile(name) => self.appended.push(Appended::File(name)),
            Action::InsertFile(name) => self.copy_file(name)?,
            Action::AppendLine(file) => {
                if let Some(Some(reader)) = self.read.get_mut(*file)
                    && let Some(line) = reader
                        .next_line(self.settings.line_end)
                        .context(|| "read error".to_owned())?
                {
                    self.appended.push(Appended::Line(line.to_vec()));
                }
            }
            Action::Write { file, first_line } => self.print(Some(*file), *first_line)?,
            Action::Translate(pairs) => self.translate(pairs),
        }
        Ok(Flow::Next)
    }

    fn plain(&mut self, letter: u8) -> Result<Flow> {
        let line_end = self.settings.line_end;
        let join = |to: &mut Space, from: &Space| {
            to.text.push(line_end);
            to.text.extend_from_slice(&from.text);
            to.lacks_end = from.lacks_end;
        };
        let copy = |to: &mut Space, from: &Space| {
            to.text.clone_from(&from.text);
            to.lacks_end = from.lacks_end;
        };
        match letter {
            b'=' => self
                .output
                .line(self.input.line_number.to_string().as_bytes(), true)?,
            b'd' => return Ok(Flow::EndCycle),
            b'D' => {
                let Some(end) = memchr(line_end, &self.pattern.text) else {
                    return Ok(Flow::EndCycle);
                };
                self.pattern.text.drain(..=end);
                return Ok(Flow::Jump(0));
            }
            b'F' => self.output.line(self.input.name(), true)?,
            b'g' => copy(&mut self.pattern, &self.hold),
            b'G' => join(&mut self.pattern, &self.hold),
            b'h' => copy(&mut self.hold, &self.pattern),
            b'H' => join(&mut self.hold, &self.pattern),
            b'n' => {
                self.print_unless_quiet()?;
                if self.input.is_at_last_line()? {
                    return Ok(Flow::EndCycle);
                }
                self.pattern.text.clear();
                self.read_line()?;
            }
            b'N' if self.input.is_at_last_line()? => {
                if !self.settings.is_posix {
                    self.print_unless_quiet()?;
                }
                return Ok(Flow::EndCycle);
            }
            b'N' => {
                self.pattern.text.push(line_end);
                self.read_line()?;
            }
            b'p' | b'P' => self.print(None, letter == b'P')?,
            b'x' => std::mem::swap(&mut self.pattern, &mut self.hold),
            _ => self.pattern.text.clear(),
        }
        Ok(Flow::Next)
    }

    fn substitute(&mut self, substitution: &Substitution) -> Result<()> {
        let regex = self.script.regexes.get(substitution.pattern)?;
        if !substitution.apply(
            regex,
            &mut self.pattern.text,
            &mut self.scratch,
            self.settings.is_byte_locale,
        ) {
            return Ok(());
        }
        self.has_replaced = true;
        if substitution.prints_command {
            self.print(None, false)?;
        }
        if substitution.executes {
            self.execute_pattern()?;
        }
        if substitution.prints {
            self.print(None, false)?;
        }
        if substitution.file.is_some() {
            self.print(substitution.file, false)?;
        }
        Ok(())
    }

    fn translate(&mut self, pairs: &[(Vec<u8>, Vec<u8>)]) {
        self.scratch.text.clear();
        for character in escape::characters(&self.pattern.text, self.settings.is_byte_locale) {
            let pair = pairs.iter().find(|(from, _)| from.iter().eq(character));
            match pair.map_or(character, |(_, to)| to) {
                [byte] => self.scratch.text.push(*byte),
                wide => self.scratch.text.extend_from_slice(wide),
            }
        }
        std::mem::swap(&mut self.pattern.text, &mut self.scratch.text);
    }

    fn execute_pattern(&mut self) -> Result<()> {
        self.pattern.text = output_of(&self.pattern.text)?;
        self.pattern
            .text
            .pop_if(|last| *last == self.settings.line_end);
        Ok(())
    }

    #[inline]
    fn print_unless_quiet(&mut self) -> Result<()> {
        if self.is_quiet {
            return Ok(());
        }
        self.output
            .line(&self.pattern.text, !self.pattern.lacks_end)
    }

    /// Writes the pattern space to the file of a `w`, or else to the output.
    fn print(&mut self, file: Option<usize>, first_line: bool) -> Result<()> {
        let output = file
            .and_then(|file| self.written.get_mut(file))
            .unwrap_or(&mut self.output);
        let Space { text, lacks_end } = &self.pattern;
        let end = first_line
            .then(|| memchr(self.settings.line_end, text))
            .flatten();
        match end.and_then(|end| text.get(..end)) {
            Some(line) => output.line(line, true),
            None => output.line(text, !lacks_end),
        }
    }

    fn insert(&mut self, text: &[u8]) -> Result<()> {
        text.strip_suffix(b"\n")
            .map_or(Ok(()), |text| self.output.line(text, true))
    }

    fn write_appended(&mut self) -> Result<()> {
        self.output.text(b"")?;
        for appended in std::mem::take(&mut self.appended) {
            match appended {
                Appended::Text(text) => self.output.text(text)?,
                Appended::Line(line) => self.output.text(&line)?,
                Appended::File(name) => self.copy_file(name)?,
            }
        }
        Ok(())
    }

    fn copy_file(&mut self, name: &[u8]) -> Result<()> {
        if let Some(mut reader) = open(name) {
            while let Some(block) = reader
                .next_block()
                .context(|| format!("read error on {}", lossy(name)))?
            {
                self.output.text(block)?;
            }
        }
        Ok(())
    }
}

fn open(name: &[u8]) -> Option<Reader> {
    match name {
        b"/dev/stdin" => Some(Reader::stdin()),
        _ => std::fs::File::open(toolbox_sys::path(name))
            .map(Reader::from_file)
            .ok(),
    }
}

/// What a shell command prints.
fn output_of(command: &[u8]) -> Result<Vec<u8>> {
    let failed = || "error in subprocess".to_owned();
    Stdout.flush();
    let mut child = Spawn::shell(command)
        .stdout(Stdio::Piped)
        .start()
        .context(failed)?;
    let mut output = Vec::new();
    if let Some(pipe) = &mut child.stdout {
        pipe.read_to_end(&mut output).context(failed)?;
    }
    child.wait();
    Ok(output)
}

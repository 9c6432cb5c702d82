//! The variables that the shell keeps itself. They are worked out when read, so they cost nothing at
//! start-up; a variable of the same name hides one.

use std::cell::Cell;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use pinfold_gate::{Context, Halt};
use pinfold_syntax::Text;

use super::{Array, Attributes, Value, Variable};
use crate::flow::ShellResult;
use crate::memory::Shared;
use crate::options::Family;
use crate::process::Process;
use crate::state::{Directory, Frame, Shell, Source};
use crate::text::{as_path, decimal, integer, path_bytes};

const NAMES: [&str; 29] = [
    "BASH",
    "BASHOPTS",
    "BASHPID",
    "BASH_COMMAND",
    "BASH_LINENO",
    "BASH_SOURCE",
    "BASH_SUBSHELL",
    "BASH_VERSINFO",
    "BASH_VERSION",
    "DIRSTACK",
    "EPOCHREALTIME",
    "EPOCHSECONDS",
    "EUID",
    "FUNCNAME",
    "HOSTNAME",
    "HOSTTYPE",
    "LINENO",
    "MACHTYPE",
    "OPTERR",
    "OSTYPE",
    "PIPESTATUS",
    "PPID",
    "RANDOM",
    "SECONDS",
    "SHELL",
    "SHELLOPTS",
    "SRANDOM",
    "UID",
    "_",
];

#[derive(Clone)]
pub(crate) struct Dynamic {
    /// `$$`
    pub(crate) pid: u32,
    /// `$!`
    pub(crate) last_job: Option<u32>,
    /// `$_`
    pub(crate) last_argument: Shared<Vec<u8>>,
    pub(crate) pipe_status: Vec<u8>,
    pub(crate) command: Option<Text>,
    pub(crate) subshells: u32,
    /// The letter that `$-` ends with: `c` for a string, `s` for standard input.
    pub(crate) invocation: Option<u8>,
    /// The generator's state, once there is one, and its last result.
    random: Cell<Option<(u32, u32)>>,
    /// When `$SECONDS` had which value.
    seconds: (Instant, i64),
    /// A bit for each of [`NAMES`] that was unset.
    forgotten: u32,
}

impl Dynamic {
    pub(crate) fn new(cx: &Context, process: &Process) -> Result<Dynamic, Halt> {
        Ok(Dynamic {
            pid: process.pid,
            last_job: None,
            last_argument: Shared::new(cx, Vec::new())?,
            pipe_status: Vec::new(),
            command: None,
            subshells: 0,
            invocation: None,
            random: Cell::new(None),
            seconds: (Instant::now(), 0),
            forgotten: 0,
        })
    }

    pub(crate) fn enter_subshell(&mut self) {
        self.subshells += 1;
        self.random.set(None);
    }

    pub(crate) fn forget(&mut self, name: &str) {
        if let Ok(index) = NAMES.binary_search(&name) {
            self.forgotten |= 1 << index;
        }
    }

    fn has(&self, name: &str) -> bool {
        !name.starts_with(|first: char| first.is_ascii_lowercase())
            && NAMES
                .binary_search(&name)
                .is_ok_and(|index| self.forgotten >> index & 1 == 0)
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &'static str> {
        NAMES.into_iter().filter(|name| self.has(name))
    }

    /// Park and Miller's generator, folded as bash folds it, so that a seed gives bash's numbers.
    fn random(&self) -> u32 {
        let (mut state, last) = self.random.get().unwrap_or_else(|| (fastrand::u32(..), 0));
        loop {
            let seed = if state == 0 {
                123_459_876
            } else {
                u64::from(state)
            };
            state = (seed * 16_807 % 0x7fff_ffff) as u32;
            let number = ((state >> 16) ^ (state & 0xffff)) & 0x7fff;
            if number != last {
                self.random.set(Some((state, number)));
                return number;
            }
        }
    }
}

impl Shell {
    pub(crate) fn set_first_variables(&mut self) -> Result<(), Halt> {
        if let Some(pwd) = self.scalar("PWD").map(as_path)
            && pwd.is_absolute()
            && pwd != self.directory.physical
            && self.cx.access(pwd, 0).is_ok()
            && self
                .cx
                .resolve(pwd)
                .is_ok_and(|resolved| resolved == self.directory.physical)
        {
            self.directory = Arc::new(Directory {
                logical: pwd.into(),
                physical: self.directory.physical.clone(),
            });
        }
        let level = self
            .scalar("SHLVL")
            .and_then(integer)
            .unwrap_or(0)
            .clamp(0, 999)
            + 1;
        let plain = Attributes::default();
        let mut first = vec![
            ("IFS", b" \t\n".to_vec(), plain),
            ("OPTIND", b"1".to_vec(), Attributes::INTEGER),
            (
                "PWD",
                path_bytes(&self.directory.logical).to_vec(),
                Attributes::EXPORT,
            ),
            ("SHLVL", decimal(level), Attributes::EXPORT),
        ];
        for (name, value) in [("PS4", "+ "), ("PATH", "/usr/local/bin:/usr/bin:/bin")] {
            if self.scalar(name).is_none() {
                first.push((name, value.into(), plain));
            }
        }
        for (name, value, attributes) in first {
            self.scopes.put(
                &self.cx,
                0,
                name,
                Variable::new(Value::Scalar(value), attributes),
            )?;
        }
        self.scopes.modify(&self.cx, 0, "OLDPWD", |variable| {
            variable.attributes = Attributes::EXPORT
        })?;
        self.import_functions()
    }

    pub(crate) fn dynamic_attributes(&self, name: &str) -> Attributes {
        let mut attributes = Attributes::default();
        let identity = matches!(name, "UID" | "EUID" | "PPID");
        attributes.set(
            Attributes::READONLY,
            identity || matches!(name, "SHELLOPTS" | "BASHOPTS" | "BASH_VERSINFO"),
        );
        attributes.set(
            Attributes::INTEGER,
            identity || (matches!(name, "RANDOM" | "SECONDS") && self.dynamic.has(name)),
        );
        attributes
    }

    /// Says whether the assignment went to one of these variables.
    pub(crate) fn assign_dynamic(&mut self, name: &str, value: &[u8]) -> ShellResult<bool> {
        if !self.dynamic.has(name) || self.scopes.at(0, name).is_some() {
            return Ok(false);
        }
        let number = integer(value).unwrap_or(0);
        match name {
            "RANDOM" => self.dynamic.random.set(Some((number as u32, 0))),
            "SECONDS" => self.dynamic.seconds = (Instant::now(), number),
            "_" | "BASHPID" | "EPOCHREALTIME" | "EPOCHSECONDS" | "FUNCNAME" | "LINENO"
            | "PIPESTATUS" | "SRANDOM" => {}
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub(crate) fn dynamic_variable(&self, name: &str) -> Option<Variable> {
        if !self.dynamic.has(name) {
            return None;
        }
        let value = match self.dynamic_array(name) {
            Some(values) => Value::Array(Array::of(values)),
            None => Value::Scalar(self.dynamic_scalar(name)?),
        };
        Some(Variable::new(value, self.dynamic_attributes(name)))
    }

    fn dynamic_scalar(&self, name: &str) -> Option<Vec<u8>> {
        let dynamic = &self.dynamic;
        let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let enabled = |family| {
            let names = self
                .options
                .list(family)
                .filter(|row| row.1)
                .map(|row| row.0);
            names.collect::<Vec<_>>().join(":").into_bytes()
        };
        Some(match name {
            "_" => dynamic.last_argument.to_vec(),
            "BASH" | "SHELL" => "/bin/bash".into(),
            "BASHOPTS" => enabled(Family::Shopt),
            "BASHPID" => decimal(self.process.pid),
            "BASH_COMMAND" => dynamic
                .command
                .as_ref()
                .map(|text| text.trim_ascii().to_vec())
                .unwrap_or_default(),
            "BASH_SUBSHELL" => decimal(dynamic.subshells),
            "BASH_VERSION" => "5.2.0(1)-release".into(),
            "EPOCHREALTIME" => {
                let now = now();
                format!("{}.{:06}", now.as_secs(), now.subsec_micros()).into()
            }
            "EPOCHSECONDS" => decimal(now().as_secs()),
            "EUID" | "UID" => decimal(rustix::process::geteuid().as_raw()),
            "HOSTNAME" => "localhost".into(),
            "HOSTTYPE" => std::env::consts::ARCH.into(),
            "LINENO" => decimal(self.line),
            "MACHTYPE" => machine_type(),
            "OPTERR" | "PPID" => "1".into(),
            "OSTYPE" => "linux-gnu".into(),
            "RANDOM" => decimal(dynamic.random()),
            "SECONDS" => decimal(
                dynamic
                    .seconds
                    .1
                    .saturating_add_unsigned(dynamic.seconds.0.elapsed().as_secs()),
            ),
            "SHELLOPTS" => enabled(Family::Set),
            "SRANDOM" => decimal(fastrand::u32(..)),
            _ => return None,
        })
    }

    fn dynamic_array(&self, name: &str) -> Option<Vec<Vec<u8>>> {
        let frames = || self.frames.iter().rev();
        Some(match name {
            "BASH_LINENO" => frames().map(|frame| decimal(frame.line)).collect(),
            "BASH_SOURCE" => frames()
                .map(|frame| source_name(frame.source.as_deref()))
                .collect(),
            "BASH_VERSINFO" => ["5", "2", "0", "1", "release"]
                .map(Vec::from)
                .into_iter()
                .chain([machine_type()])
                .collect(),
            "DIRSTACK" => self.directories(),
            "FUNCNAME" if frames().any(|frame| frame.function.is_some()) => {
                frames().map(frame_name).collect()
            }
            "PIPESTATUS" => self.dynamic.pipe_status.iter().map(decimal).collect(),
            _ => return None,
        })
    }

    /// The line, function and file of the call that is `index` frames up, as `caller` prints them.
    pub(crate) fn caller(&self, index: usize) -> Option<(u32, Option<[Vec<u8>; 2]>)> {
        let mut frames = self.frames.iter().rev().skip(index);
        let line = frames.next()?.line;
        Some((
            line,
            frames
                .next()
                .map(|outer| [frame_name(outer), source_name(outer.source.as_deref())]),
        ))
    }
}

fn frame_name(frame: &Frame) -> Vec<u8> {
    match &frame.function {
        Some(function) => function.name.text.to_vec(),
        None if frame.line == 0 => "main".into(),
        None => "source".into(),
    }
}

fn source_name(source: Option<&Source>) -> Vec<u8> {
    source
        .map(|source| source.name.clone())
        .filter(|name| !name.is_empty())
        .unwrap_or_else(|| "environment".into())
}

fn machine_type() -> Vec<u8> {
    format!("{}-pc-linux-gnu", std::env::consts::ARCH).into()
}

//! Writes one run's records.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use pinfold_policy::{Policy, printable};

use super::chain::{self, Hash, NO_HASH};
use super::record::{Event, Record, VERSION};
use crate::engine::lock;
use crate::records::{Kind, create_in_state, hex, prune};

/// Records that may wait are written once there is this much of them.
const BUFFER: usize = 64 << 10;

/// How long another run may hold a log that is shared.
const LOCK_TIMEOUT: Duration = Duration::from_secs(10);

/// An open file to log to.
pub(crate) struct Place {
    file: File,
    pub(crate) path: PathBuf,
    /// The user named it, so other runs may add to it too.
    is_shared: bool,
}

impl Place {
    pub(crate) fn open(named: Option<&Path>, policy: &Policy, run: &str) -> io::Result<Place> {
        let Some(path) = named else {
            let (file, path) =
                create_in_state(policy.places(), Kind::Logs, &format!("{run}.jsonl"))?;
            // Keeps pruning away.
            let _ = file.try_lock_shared();
            return Ok(Place {
                file,
                path,
                is_shared: false,
            });
        };
        let file = OpenOptions::new()
            .read(true)
            .append(true)
            .create(true)
            .mode(0o600)
            .open(path);
        let file = file.map_err(|error| {
            io::Error::new(error.kind(), format!("{}: {error}", path.display()))
        })?;
        Ok(Place {
            is_shared: file.metadata()?.is_file(),
            file,
            path: path.to_owned(),
        })
    }
}

pub(crate) struct Log {
    run: String,
    started: Instant,
    is_pruned: bool,
    state: Mutex<State>,
}

struct State {
    place: Place,
    /// Bodies that are still to be chained and written, a line each.
    waiting: Vec<u8>,
    lines: Vec<u8>,
    last: Hash,
    length: u64,
    has_failed: bool,
    is_closed: bool,
}

impl Log {
    pub(crate) fn start(
        place: Place,
        is_pruned: bool,
        run: &str,
        policy: &Policy,
    ) -> io::Result<Log> {
        let log = Log {
            run: run.to_owned(),
            started: Instant::now(),
            is_pruned,
            state: Mutex::new(State {
                place,
                waiting: Vec::new(),
                lines: Vec::new(),
                last: NO_HASH,
                length: 0,
                has_failed: false,
                is_closed: false,
            }),
        };
        log.write(Event::Start {
            time: jiff::Timestamp::now().to_string(),
            pinfold: env!("CARGO_PKG_VERSION").to_owned(),
            workspace: printable(policy.workspace().as_os_str().as_bytes()),
            policy: policy.name().to_owned(),
            policy_hash: hex(&policy.fingerprint()),
        })?;
        Ok(log)
    }

    pub(crate) fn path(&self) -> PathBuf {
        lock(&self.state).place.path.clone()
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// Writes a record now, after all that wait. If that fails, the record is dropped.
    pub(crate) fn write(&self, event: Event<'_>) -> io::Result<()> {
        self.add(event, 0)
    }

    /// Adds a record that may wait for the next one that cannot.
    pub(crate) fn queue(&self, event: Event<'_>) -> io::Result<()> {
        self.add(event, BUFFER)
    }

    /// Writes the closing record. Every record after it fails.
    pub(crate) fn close(&self, denials: u64) -> io::Result<()> {
        let mut state = lock(&self.state);
        if state.is_closed {
            return Ok(());
        }
        let end = Event::End {
            time: jiff::Timestamp::now().to_string(),
            duration_ms: self.elapsed().as_millis() as u64,
            denials,
        };
        let written = state.add(&self.record(end), 0);
        state.is_closed = true;
        if self.is_pruned {
            prune(Kind::Logs, &state.place.path, state.length);
        }
        written
    }

    fn add(&self, event: Event<'_>, may_wait: usize) -> io::Result<()> {
        lock(&self.state).add(&self.record(event), may_wait)
    }

    fn record<'a>(&'a self, event: Event<'a>) -> Record<'a> {
        Record {
            v: VERSION,
            run: self.run.as_str().into(),
            event,
        }
    }
}

impl State {
    fn add(&mut self, record: &Record<'_>, may_wait: usize) -> io::Result<()> {
        if self.is_closed {
            return Err(io::Error::other("the run has been closed"));
        }
        let before = self.waiting.len();
        serde_json::to_writer(&mut self.waiting, record)?;
        // The hash goes in before the closing brace.
        self.waiting.pop();
        self.waiting.push(b'\n');
        if self.waiting.len() <= may_wait && !self.has_failed {
            return Ok(());
        }
        let flushed = if self.place.is_shared {
            self.flush_shared()
        } else {
            self.flush()
        };
        self.has_failed = flushed.is_err();
        self.waiting
            .truncate(if self.has_failed { before } else { 0 });
        flushed.map_err(|error| {
            io::Error::new(
                error.kind(),
                format!("{}: {error}", self.place.path.display()),
            )
        })
    }

    /// Takes up the chain wherever other runs have left it.
    fn flush_shared(&mut self) -> io::Result<()> {
        let began = Instant::now();
        while let Err(error) = self.place.file.try_lock() {
            if matches!(error, std::fs::TryLockError::Error(_)) || began.elapsed() > LOCK_TIMEOUT {
                return Err(error.into());
            }
            std::thread::sleep(Duration::from_micros(200));
        }
        let flushed = self.catch_up().and_then(|()| self.flush());
        self.place.file.unlock().and(flushed)
    }

    fn catch_up(&mut self) -> io::Result<()> {
        let length = self.place.file.metadata()?.len();
        if length < self.length {
            return Err(io::Error::other("it has been cut during this run"));
        }
        if length > self.length {
            let mut ending = [0; chain::ENDING];
            let read = self
                .place
                .file
                .read_exact_at(&mut ending, length.saturating_sub(chain::ENDING as u64));
            let foreign = || {
                io::Error::other(
                    "it does not end in an audit record, so it is left as it is; name another file",
                )
            };
            self.last = *read
                .ok()
                .and_then(|()| chain::split(&ending))
                .ok_or_else(foreign)?
                .1;
            self.length = length;
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        let (mut last, mut start) = (self.last, 0);
        self.lines.clear();
        for end in memchr::memchr_iter(b'\n', &self.waiting) {
            let body = self.waiting.get(start..end).unwrap_or_default();
            last = chain::link(&last, body);
            chain::append(&mut self.lines, body, &last);
            start = end + 1;
        }
        if let Err(error) = self.place.file.write_all(&self.lines) {
            // A torn line would make every later one look forged.
            let _ = self.place.file.set_len(self.length);
            return Err(error);
        }
        self.last = last;
        self.length += self.lines.len() as u64;
        Ok(())
    }
}

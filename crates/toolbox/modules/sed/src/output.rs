//! Where lines go: standard output, the file of a `w`, or the next contents of a file under `-i`.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};

use toolbox_common::{Context, Result, Stdout, lossy};
use toolbox_sys::{Replacement, SetTime, path};

enum Sink {
    Stdout,
    Stderr,
    /// Unbuffered, since `r` or a command may read it at any time.
    File(File),
    /// With the name that the contents have first, if they are to take the place of a link.
    InPlace(BufWriter<Replacement>, Option<Vec<u8>>),
}

pub struct Output {
    sink: Sink,
    name: Vec<u8>,
    line_end: u8,
    /// The last line had no terminator, and gets one if anything follows.
    owes_line_end: bool,
}

impl Output {
    fn new(sink: Sink, name: &[u8], line_end: u8) -> Output {
        Output {
            sink,
            name: name.to_vec(),
            line_end,
            owes_line_end: false,
        }
    }

    pub fn stdout(line_end: u8) -> Output {
        Output::new(Sink::Stdout, b"", line_end)
    }

    pub fn create(name: &[u8], line_end: u8) -> Result<Output> {
        let sink = match name {
            b"/dev/stdout" => Sink::Stdout,
            b"/dev/stderr" => Sink::Stderr,
            _ => Sink::File(
                File::create(path(name))
                    .context(|| format!("couldn't open file {}", lossy(name)))?,
            ),
        };
        Ok(Output::new(sink, name, line_end))
    }

    /// The file is untouched until [`Output::commit`].
    pub fn in_place(name: &[u8], line_end: u8) -> Result<Output> {
        let is_link = toolbox_sys::stat(path(name), false).is_ok_and(|stat| stat.is_symlink());
        let interim = is_link.then(|| unused_name(name));
        let replacement = Replacement::begin(path(interim.as_deref().unwrap_or(name)))
            .context(|| format!("couldn't edit {}", lossy(name)))?;
        let sink = Sink::InPlace(BufWriter::with_capacity(64 * 1024, replacement), interim);
        Ok(Output::new(sink, name, line_end))
    }

    /// Puts a file that is edited in place where it belongs, after a backup if there is a `suffix`.
    pub fn commit(self, suffix: &[u8]) -> Result<()> {
        let Sink::InPlace(writer, interim) = self.sink else {
            return Ok(());
        };
        let failed = || format!("couldn't edit {}", lossy(&self.name));
        let replacement = writer
            .into_inner()
            .map_err(io::IntoInnerError::into_error)
            .context(failed)?;
        let backup = match suffix.contains(&b'*') {
            true => Vec::from_iter(suffix.split(|&byte| byte == b'*')).join(self.name.as_slice()),
            false => [&self.name, suffix].concat(),
        };
        if backup != self.name {
            back_up(&self.name, &backup)
                .context(|| format!("cannot rename {}", lossy(&self.name)))?;
        }
        replacement.commit().context(failed)?;
        interim
            .map_or(Ok(()), |interim| move_over_link(&interim, &self.name))
            .context(failed)
    }

    #[inline]
    pub fn line(&mut self, text: &[u8], is_terminated: bool) -> Result<()> {
        let end = self.line_end;
        if matches!(self.sink, Sink::Stdout) && is_terminated && !self.owes_line_end {
            Stdout.line(text, end);
            return Ok(());
        }
        self.text(text)?;
        self.owes_line_end = !is_terminated;
        if is_terminated {
            self.write(&[end])
        } else {
            Ok(())
        }
    }

    /// Writes `text` as it is, after ending the line before it.
    pub fn text(&mut self, text: &[u8]) -> Result<()> {
        if std::mem::take(&mut self.owes_line_end) {
            self.write(&[self.line_end])?;
        }
        self.write(text)
    }

    /// The `l` command: `text` with every byte visible, folded to `width` unless that is 0.
    pub fn list(&mut self, text: &[u8], width: u64) -> Result<()> {
        let (mut listing, mut column) = (Vec::new(), 0);
        for &byte in text {
            let letter = b"abtnvfr".get(usize::from(byte.wrapping_sub(7)));
            let octal = [6, 3, 0].map(|shift| b'0' + (byte >> shift & 7));
            let shown: &[u8] = match (byte, letter) {
                (b'\\', _) => b"\\\\",
                (b' '..=b'~', _) => &[byte],
                (_, Some(&letter)) => &[b'\\', letter],
                _ => &[b'\\', octal[0], octal[1], octal[2]],
            };
            if width > 0 && column + shown.len() as u64 >= width {
                listing.extend([b'\\', self.line_end]);
                column = 0;
            }
            listing.extend_from_slice(shown);
            column += shown.len() as u64;
        }
        listing.push(b'$');
        self.line(&listing, true)
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        match &mut self.sink {
            Sink::Stdout => Stdout.write_all(bytes),
            Sink::Stderr => {
                Stdout.flush();
                toolbox_sys::stderr().write_all(bytes)
            }
            Sink::File(file) => file.write_all(bytes),
            Sink::InPlace(writer, _) => writer.write_all(bytes),
        }
        .context(|| format!("couldn't write to {}", lossy(&self.name)))
    }
}

fn unused_name(beside: &[u8]) -> Vec<u8> {
    let mut name = [beside, b".sed"].concat();
    while toolbox_sys::stat(path(&name), false).is_ok() {
        name.push(b'_');
    }
    name
}

/// As in GNU, an edited link becomes a file, and the file behind it stays as it was.
fn move_over_link(interim: &[u8], link: &[u8]) -> io::Result<()> {
    toolbox_sys::stat(path(link), true)
        .and_then(|stat| toolbox_sys::set_mode(path(interim), stat.mode & 0o777))
        .and_then(|()| fs::rename(path(interim), path(link)))
        .inspect_err(|_| _ = fs::remove_file(path(interim)))
}

/// A copy, not a rename, so that the file exists at every moment.
fn back_up(name: &[u8], backup: &[u8]) -> io::Result<()> {
    let mut original = File::open(path(name))?;
    let stat = toolbox_sys::fstat(&original)?;
    // What has the name now may be a link, which must not be written through.
    if toolbox_sys::stat(path(backup), false).is_ok() {
        if toolbox_sys::real_path(path(backup)).ok() == Some(toolbox_sys::real_path(path(name))?)
            && !toolbox_sys::stat(path(backup), false)?.is_symlink()
        {
            return Ok(());
        }
        fs::remove_file(path(backup))?;
    }
    let mut copy = File::create_new(path(backup))?;
    toolbox_sys::set_mode(path(backup), stat.mode & 0o777)?;
    io::copy(&mut original, &mut copy)?;
    toolbox_sys::set_times(
        path(backup),
        SetTime::Keep,
        SetTime::To(stat.modified),
        false,
    )
}

//! Buffered standard output.

use std::cell::RefCell;
use std::fmt;
use std::io::{self, Write};

use crate::run::exit_on_write_error;

const CAPACITY: usize = 64 * 1024;

thread_local! {
    static BUFFER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// Standard output, through one buffer for the whole command.
///
/// It is flushed before each warning, before a [`Reader`](crate::Reader) reads, and at the end.
/// Flush it yourself before starting another command. A failed write ends the command with an
/// error, so no caller can lose one.
#[derive(Clone, Copy)]
pub struct Stdout;

impl Stdout {
    /// Writes `bytes`.
    #[inline]
    pub fn put(self, bytes: &[u8]) {
        if bytes.len() >= CAPACITY / 2 {
            self.put_now(bytes);
        } else {
            self.append(|buffer| buffer.extend_from_slice(bytes));
        }
    }

    /// Writes `bytes` at once, with no copy.
    pub fn put_now(self, bytes: &[u8]) {
        self.flush();
        write_through(bytes);
    }

    /// Writes one byte.
    #[inline]
    pub fn byte(self, byte: u8) {
        self.append(|buffer| buffer.push(byte));
    }

    /// Writes `bytes`, then `end`.
    #[inline]
    pub fn line(self, bytes: &[u8], end: u8) {
        self.put(bytes);
        self.byte(end);
    }

    /// Writes `number` in decimal, padded on the left with spaces to `width`.
    pub fn number(self, mut number: u64, width: usize) {
        let mut digits = [0; 20];
        let mut count = 0;
        for digit in digits.iter_mut().rev() {
            *digit = b'0' + (number % 10) as u8;
            count += 1;
            number /= 10;
            if number == 0 {
                break;
            }
        }
        self.repeat(b' ', width.saturating_sub(count));
        self.put(digits.get(20 - count..).unwrap_or_default());
    }

    /// Writes `byte`, `count` times.
    pub fn repeat(self, byte: u8, mut count: usize) {
        while count > 0 {
            let step = count.min(CAPACITY);
            self.append(|buffer| buffer.resize(buffer.len() + step, byte));
            count -= step;
        }
    }

    /// Writes formatted text: `Stdout.print(format_args!(...))`.
    pub fn print(self, text: fmt::Arguments) {
        // `write` below never returns an error.
        let _ = Write::write_fmt(&mut Stdout, text);
    }

    /// Lets `fill` push onto the buffer itself. It must not use `Stdout`, or warn.
    #[inline]
    pub fn append(self, fill: impl FnOnce(&mut Vec<u8>)) {
        let is_full = BUFFER.with_borrow_mut(|buffer| {
            fill(buffer);
            buffer.len() >= CAPACITY
        });
        if is_full {
            self.flush();
        }
    }

    /// Writes out what is waiting.
    pub fn flush(self) {
        BUFFER.with_borrow_mut(|buffer| {
            write_through(buffer);
            buffer.clear();
        });
    }
}

fn write_through(bytes: &[u8]) {
    if let Err(error) = toolbox_sys::stdout().write_all(bytes) {
        exit_on_write_error(&error);
    }
}

impl Write for Stdout {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.put(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Stdout.flush();
        Ok(())
    }
}

//! Prompt strings: `$PS4` and `${name@P}`.

use pinfold_posix::escape::{Escapes, unescape};
use pinfold_syntax::Parser;

use crate::flow::ShellResult;
use crate::quote;
use crate::state::Shell;
use crate::text::{Cut, base_name, decimal, path_bytes};

impl Shell {
    pub(crate) fn expand_prompt(&mut self, mut text: &[u8]) -> ShellResult<Vec<u8>> {
        let mut decoded = Vec::new();
        while let Some((&byte, rest)) = text.split_first() {
            let (b'\\', Some((&letter, after))) = (byte, rest.split_first()) else {
                decoded.push(byte);
                text = rest;
                continue;
            };
            let length = match (letter, after) {
                (b'0'..=b'7', [b'0'..=b'7', b'0'..=b'7', ..]) => 4,
                (b'D', [b'{', ..]) => {
                    memchr::memchr(b'}', text).map_or(text.len(), |close| close + 1)
                }
                _ => 2,
            };
            match self.prompt_escape(letter, text.before(length))? {
                Some(value) => {
                    self.charge(value.len())?;
                    quote::escape_into(&value, b"$`\\", &mut decoded);
                }
                None if letter == b'\\' => decoded.push(letter),
                None => decoded.extend_from_slice(text.before(length)),
            }
            text = text.after(length);
        }
        let parts = self.parse_text(&decoded, Parser::whole_document)?;
        self.expand_quoted(&parts)
    }

    fn prompt_escape(&self, letter: u8, escape: &[u8]) -> ShellResult<Option<Vec<u8>>> {
        let cwd = path_bytes(&self.directory.logical);
        Ok(Some(match letter {
            b'a' | b'e' | b'n' | b'r' | b'0'..=b'7'
                if letter.is_ascii_alphabetic() || escape.len() == 4 =>
            {
                let mut out = Vec::new();
                unescape(escape, Escapes::AnsiC, &mut out);
                out.retain(|&byte| byte != 0);
                out
            }
            b'[' | b']' => Vec::new(),
            b'$' if rustix::process::geteuid().is_root() => "#".into(),
            b'$' => "$".into(),
            b'h' | b'H' => "localhost".into(),
            b'u' => self.scalar("USER").unwrap_or_default().to_vec(),
            b's' => base_name(&self.name).to_vec(),
            b'v' => "5.2".into(),
            b'V' => "5.2.0".into(),
            b'j' => decimal(self.jobs.len()),
            b'w' => self.abbreviate_home(cwd),
            b'W' if cwd == b"/" => cwd.to_vec(),
            b'W' => base_name(&self.abbreviate_home(cwd)).to_vec(),
            b'd' => self.format_time(b"%a %b %d", None)?,
            b't' => self.format_time(b"%H:%M:%S", None)?,
            b'T' => self.format_time(b"%I:%M:%S", None)?,
            b'@' => self.format_time(b"%I:%M %p", None)?,
            b'A' => self.format_time(b"%H:%M", None)?,
            b'D' if escape.len() > 2 => {
                self.format_time(escape.between(3, escape.len() - 1), None)?
            }
            _ => return Ok(None),
        }))
    }
}

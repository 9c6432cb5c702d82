//! `~`, `~+`, `~-` and `~N`. There is no user database, so `~name` stays as it is.

use pinfold_syntax::Part;

use super::Setting;
use super::buffer::{Buffer, Origin};
use crate::flow::ShellResult;
use crate::state::Shell;
use crate::text::Cut;

/// Where a `~` counts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tilde {
    Nowhere,
    Start,
    /// At the start and after each `:`.
    Assigned,
    /// In an argument that looks like an assignment: after its `=`, at this index, and after each `:`.
    AfterSign(usize),
}

impl Tilde {
    pub(super) fn of_argument(parts: &[Part]) -> Tilde {
        match parts.first() {
            Some(Part::Literal(text)) => memchr::memchr(b'=', text)
                .filter(|&sign| pinfold_syntax::is_name(text.before(sign)))
                .map_or(Tilde::Start, Tilde::AfterSign),
            _ => Tilde::Start,
        }
    }
}

impl Shell {
    /// Pushes unquoted text, which may be the `first` and the `last` part of its word.
    pub(super) fn push_with_tildes(
        &mut self,
        text: &[u8],
        first: bool,
        last: bool,
        setting: Setting,
        buffer: &mut Buffer,
    ) -> ShellResult<()> {
        let mut done = 0;
        for at in memchr::memchr_iter(b'~', text) {
            let after_colon = text.before(at).ends_with(b":");
            let counts = match setting.tilde {
                Tilde::Nowhere => false,
                Tilde::Start => first && at == 0,
                Tilde::Assigned => after_colon || (first && at == 0),
                Tilde::AfterSign(sign) => after_colon || (first && at == sign + 1),
            };
            let rest = text.after(at + 1);
            if counts
                && let Some(length) =
                    memchr::memchr2(b'/', b':', rest).or(last.then_some(rest.len()))
                && let Some(directory) = self.tilde_directory(rest.before(length))
            {
                self.push(buffer, setting.literal, text.between(done, at))?;
                self.push(buffer, Origin::Quoted, &directory)?;
                buffer.keep_field();
                done = at + 1 + length;
            }
        }
        self.push(buffer, setting.literal, text.after(done))
    }

    fn tilde_directory(&self, name: &[u8]) -> Option<Vec<u8>> {
        let variable = match name {
            b"" => "HOME",
            b"+" => "PWD",
            b"-" => "OLDPWD",
            _ => return self.directories().into_iter().nth(self.stack_index(name)?),
        };
        self.scalar(variable).map(<[u8]>::to_vec)
    }
}

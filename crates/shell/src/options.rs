//! The options of `set` and `shopt`.

/// An option that changes what the shell does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flag {
    Allexport,
    Braceexpand,
    Errexit,
    Errtrace,
    Functrace,
    Noclobber,
    Noexec,
    Noglob,
    Nounset,
    Physical,
    Pipefail,
    Posix,
    Verbose,
    Xtrace,
    Dotglob,
    ExpandAliases,
    Extglob,
    Failglob,
    Globstar,
    InheritErrexit,
    Lastpipe,
    LocalvarInherit,
    Nocaseglob,
    Nocasematch,
    Nullglob,
    PatsubReplacement,
    ShiftVerbose,
    Sourcepath,
    XpgEcho,
}

/// What switching an option does.
#[derive(Clone, Copy)]
enum Effect {
    Real(Flag),
    /// Remembered, and like in bash of no consequence to a script. It starts with this value.
    Interactive(bool),
    /// Only this value is supported.
    Fixed(bool),
}

use Effect::{Fixed, Interactive, Real};

/// An option's name, its letter (or 0) and its effect.
type Row = (&'static str, u8, Effect);

const SET: &[Row] = &[
    ("allexport", b'a', Real(Flag::Allexport)),
    ("braceexpand", b'B', Real(Flag::Braceexpand)),
    ("emacs", 0, Interactive(false)),
    ("errexit", b'e', Real(Flag::Errexit)),
    ("errtrace", b'E', Real(Flag::Errtrace)),
    ("functrace", b'T', Real(Flag::Functrace)),
    ("hashall", b'h', Interactive(true)),
    ("histexpand", b'H', Interactive(false)),
    ("history", 0, Fixed(false)),
    ("ignoreeof", 0, Interactive(false)),
    ("interactive-comments", 0, Interactive(true)),
    ("keyword", b'k', Fixed(false)),
    ("monitor", b'm', Interactive(false)),
    ("noclobber", b'C', Real(Flag::Noclobber)),
    ("noexec", b'n', Real(Flag::Noexec)),
    ("noglob", b'f', Real(Flag::Noglob)),
    ("nolog", 0, Interactive(false)),
    ("notify", b'b', Interactive(false)),
    ("nounset", b'u', Real(Flag::Nounset)),
    ("onecmd", b't', Fixed(false)),
    ("physical", b'P', Real(Flag::Physical)),
    ("pipefail", 0, Real(Flag::Pipefail)),
    ("posix", 0, Real(Flag::Posix)),
    ("privileged", b'p', Interactive(false)),
    ("verbose", b'v', Real(Flag::Verbose)),
    ("vi", 0, Interactive(false)),
    ("xtrace", b'x', Real(Flag::Xtrace)),
];

const SHOPT: &[Row] = &[
    ("autocd", 0, Interactive(false)),
    ("assoc_expand_once", 0, Fixed(false)),
    ("cdable_vars", 0, Fixed(false)),
    ("cdspell", 0, Interactive(false)),
    ("checkhash", 0, Interactive(false)),
    ("checkjobs", 0, Interactive(false)),
    ("checkwinsize", 0, Interactive(true)),
    ("cmdhist", 0, Interactive(true)),
    ("compat31", 0, Fixed(false)),
    ("compat32", 0, Fixed(false)),
    ("compat40", 0, Fixed(false)),
    ("compat41", 0, Fixed(false)),
    ("compat42", 0, Fixed(false)),
    ("compat43", 0, Fixed(false)),
    ("compat44", 0, Fixed(false)),
    ("complete_fullquote", 0, Interactive(true)),
    ("direxpand", 0, Interactive(false)),
    ("dirspell", 0, Interactive(false)),
    ("dotglob", 0, Real(Flag::Dotglob)),
    ("execfail", 0, Fixed(false)),
    ("expand_aliases", 0, Real(Flag::ExpandAliases)),
    ("extdebug", 0, Fixed(false)),
    ("extglob", 0, Real(Flag::Extglob)),
    ("extquote", 0, Fixed(true)),
    ("failglob", 0, Real(Flag::Failglob)),
    ("force_fignore", 0, Interactive(true)),
    ("globasciiranges", 0, Interactive(true)),
    ("globskipdots", 0, Fixed(true)),
    ("globstar", 0, Real(Flag::Globstar)),
    ("gnu_errfmt", 0, Fixed(false)),
    ("histappend", 0, Interactive(false)),
    ("histreedit", 0, Interactive(false)),
    ("histverify", 0, Interactive(false)),
    ("hostcomplete", 0, Interactive(true)),
    ("huponexit", 0, Interactive(false)),
    ("inherit_errexit", 0, Real(Flag::InheritErrexit)),
    ("interactive_comments", 0, Interactive(true)),
    ("lastpipe", 0, Real(Flag::Lastpipe)),
    ("lithist", 0, Interactive(false)),
    ("localvar_inherit", 0, Real(Flag::LocalvarInherit)),
    ("localvar_unset", 0, Fixed(false)),
    ("login_shell", 0, Fixed(false)),
    ("mailwarn", 0, Interactive(false)),
    ("no_empty_cmd_completion", 0, Interactive(false)),
    ("nocaseglob", 0, Real(Flag::Nocaseglob)),
    ("nocasematch", 0, Real(Flag::Nocasematch)),
    ("noexpand_translation", 0, Interactive(false)),
    ("nullglob", 0, Real(Flag::Nullglob)),
    ("patsub_replacement", 0, Real(Flag::PatsubReplacement)),
    ("progcomp", 0, Interactive(true)),
    ("progcomp_alias", 0, Interactive(false)),
    ("promptvars", 0, Fixed(true)),
    ("restricted_shell", 0, Fixed(false)),
    ("shift_verbose", 0, Real(Flag::ShiftVerbose)),
    ("sourcepath", 0, Real(Flag::Sourcepath)),
    ("varredir_close", 0, Fixed(false)),
    ("xpg_echo", 0, Real(Flag::XpgEcho)),
];

/// Whose option it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Family {
    Set,
    Shopt,
}

impl Family {
    /// The rows, each with the bit that an [`Interactive`] one is kept in.
    fn rows(self) -> impl Iterator<Item = (usize, &'static Row)> {
        match self {
            Family::Set => (0..).zip(SET),
            Family::Shopt => (SET.len()..).zip(SHOPT),
        }
    }
}

/// The name of the `set` option with this letter.
pub(crate) fn name_of_letter(letter: u8) -> Option<&'static str> {
    SET.iter().find(|row| row.1 == letter).map(|row| row.0)
}

#[derive(Clone, Copy)]
pub(crate) struct Options {
    flags: u32,
    /// The interactive options that differ from their first value.
    flipped: u128,
}

impl Options {
    pub(crate) fn new() -> Options {
        let mut options = Options {
            flags: 0,
            flipped: 0,
        };
        for flag in [Flag::Braceexpand, Flag::PatsubReplacement, Flag::Sourcepath] {
            options.set(flag, true);
        }
        options
    }

    pub(crate) fn has(&self, flag: Flag) -> bool {
        self.flags & (1 << flag as u32) != 0
    }

    pub(crate) fn set(&mut self, flag: Flag, on: bool) {
        self.flags = (self.flags & !(1 << flag as u32)) | (u32::from(on) << flag as u32);
    }

    /// Every option of a family with its value.
    pub(crate) fn list(&self, family: Family) -> impl Iterator<Item = (&'static str, bool)> {
        family.rows().map(|(bit, &(name, _, effect))| match effect {
            Real(flag) => (name, self.has(flag)),
            Interactive(first) => (name, first ^ (self.flipped >> bit & 1 == 1)),
            Fixed(value) => (name, value),
        })
    }

    pub(crate) fn get(&self, family: Family, name: &[u8]) -> Option<bool> {
        self.list(family)
            .find(|row| row.0.as_bytes() == name)
            .map(|row| row.1)
    }

    /// Switches an option, or says why not.
    pub(crate) fn switch(
        &mut self,
        family: Family,
        name: &[u8],
        on: bool,
    ) -> Result<(), &'static str> {
        match family.rows().find(|(_, row)| row.0.as_bytes() == name) {
            Some((_, &(_, _, Real(flag)))) => {
                self.set(flag, on);
                if flag == Flag::Posix {
                    self.set(Flag::ExpandAliases, on);
                    self.set(Flag::InheritErrexit, on || self.has(Flag::InheritErrexit));
                }
            }
            Some((bit, &(_, _, Interactive(first)))) => {
                self.flipped = (self.flipped & !(1 << bit)) | (u128::from(on != first) << bit);
            }
            Some((_, &(_, _, Fixed(value)))) if value == on => {}
            Some(_) => return Err("changing this option is not supported"),
            None if family == Family::Set => return Err("invalid option name"),
            None => return Err("invalid shell option name"),
        }
        Ok(())
    }

    /// The letters of `$-`.
    pub(crate) fn letters(&self) -> Vec<u8> {
        let on = |letter: &u8| {
            name_of_letter(*letter).and_then(|name| self.get(Family::Set, name.as_bytes()))
                == Some(true)
        };
        b"abefhkmnptuvxBCEHPT".iter().copied().filter(on).collect()
    }
}

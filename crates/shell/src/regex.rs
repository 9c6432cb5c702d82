//! The POSIX extended regular expressions of `[[ =~ ]]`, translated for `regex-automata`.

use std::fmt::Write;

use pinfold_gate::{Context, Halt, Memory};
use regex_automata::nfa::thompson::{self, NFA, pikevm::PikeVM};
use regex_automata::util::syntax;
use regex_automata::{Anchored, Input, MatchKind};

use crate::text::{Cut, Encoding, show};

/// What quoting must protect in a regular expression, outside brackets.
pub(crate) const SPECIAL: &[u8] = b"\\.[()*+?{|^$";
/// The most that a compiled expression, or the state of a search, may take.
const SIZE_LIMIT: usize = 8 << 20;

/// All that a compiled expression depends on.
#[derive(PartialEq)]
pub(crate) struct Request {
    pub(crate) text: Vec<u8>,
    pub(crate) ignore_case: bool,
    pub(crate) encoding: Encoding,
}

pub(crate) struct Regex {
    pub(crate) request: Request,
    /// Finds where the leftmost match starts.
    leftmost: PikeVM,
    /// Finds the longest match from there, which is the one that POSIX asks for.
    longest: PikeVM,
    _memory: Memory,
}

impl Regex {
    /// The inner error says what is wrong with the expression.
    pub(crate) fn new(cx: &Context, request: Request) -> Result<Result<Regex, String>, Halt> {
        let (leftmost, longest, size) = match compile(&request) {
            Ok(compiled) => compiled,
            Err(message) => return Ok(Err(message)),
        };
        let _memory = cx.reserve_memory(size as u64)?;
        Ok(Ok(Regex {
            request,
            leftmost,
            longest,
            _memory,
        }))
    }

    /// A search cannot be interrupted, so one that could take long is not begun.
    pub(crate) const WORK_LIMIT: usize = 2_000_000_000;

    pub(crate) fn can_search(&self, text: &[u8]) -> bool {
        self.leftmost
            .get_nfa()
            .states()
            .len()
            .saturating_mul(text.len())
            <= Regex::WORK_LIMIT
    }

    /// The whole match and each group's text.
    pub(crate) fn captures<'a>(&self, text: &'a [u8]) -> Option<Vec<&'a [u8]>> {
        let start = self
            .leftmost
            .find(&mut self.leftmost.create_cache(), text)?
            .start();
        let mut captures = self.longest.create_captures();
        let input = Input::new(text).range(start..).anchored(Anchored::Yes);
        self.longest
            .search(&mut self.longest.create_cache(), &input, &mut captures);
        Some(
            captures
                .iter()
                .map(|span| {
                    span.map(|span| text.between(span.start, span.end))
                        .unwrap_or_default()
                })
                .collect(),
        )
    }
}

fn compile(request: &Request) -> Result<(PikeVM, PikeVM, usize), String> {
    let too_large = || {
        format!(
            "larger than the limit of {} MiB, compiled",
            SIZE_LIMIT >> 20
        )
    };
    if request.text.len() > SIZE_LIMIT / 64 {
        return Err(too_large());
    }
    let syntax = syntax::Config::new()
        .utf8(false)
        .unicode(request.encoding == Encoding::Utf8)
        .case_insensitive(request.ignore_case)
        .nest_limit(100)
        .dot_matches_new_line(true);
    let nfa = NFA::compiler()
        .syntax(syntax)
        .configure(
            thompson::Config::new()
                .utf8(false)
                .nfa_size_limit(Some(SIZE_LIMIT)),
        )
        .build(&translate(&request.text, request.encoding)?)
        .map_err(|error| {
            if error.size_limit().is_some() {
                too_large()
            } else {
                "malformed".into()
            }
        })?;
    let size = nfa.memory_usage() + nfa.states().len() * nfa.group_info().slot_len() * 16;
    if size > SIZE_LIMIT {
        return Err(too_large());
    }
    let machine = |kind| {
        let built = PikeVM::builder()
            .configure(PikeVM::config().match_kind(kind))
            .build_from_nfa(nfa.clone());
        built.map_err(|error| error.to_string())
    };
    Ok((
        machine(MatchKind::LeftmostFirst)?,
        machine(MatchKind::All)?,
        size,
    ))
}

fn translate(mut text: &[u8], encoding: Encoding) -> Result<String, String> {
    let mut out = String::new();
    // Where the last atom starts, whether it is repeated already, and where the open groups start.
    let (mut atom, mut repeated, mut groups) = (None, false, Vec::new());
    while let Some((&byte, rest)) = text.split_first() {
        let start = out.len();
        if b"*+?{".contains(&byte) {
            let atom = atom.ok_or("nothing to repeat")?;
            // `a+?` repeats `a+`; it is not lazy.
            if std::mem::replace(&mut repeated, true) {
                out.insert_str(atom, "(?:");
                out.push(')');
            }
            let length = if byte == b'{' {
                memchr::memchr(b'}', text).ok_or("unmatched {")? + 1
            } else {
                1
            };
            out.push_str(&show(text.before(length)).replace("{,", "{0,"));
            text = text.after(length);
            continue;
        }
        (atom, repeated) = (Some(start), false);
        text = match (byte, rest.first()) {
            (b'[', _) => bracket(rest, encoding, &mut out)?,
            (b'\\', None) => return Err("trailing backslash".into()),
            (b'\\', Some(b'1'..=b'9')) => return Err("back-references are not supported".into()),
            (b'\\', Some(&letter @ (b'w' | b'W' | b's' | b'S' | b'b' | b'B' | b'<' | b'>'))) => {
                out.extend(['\\', letter.into()]);
                rest.after(1)
            }
            (b'\\', _) => literal(rest, encoding, &mut out),
            (b'(' | b'|' | b'^' | b'$' | b'.', _) => {
                groups.extend((byte == b'(').then_some(start));
                atom = atom.filter(|_| byte == b'.');
                out.push(byte.into());
                rest
            }
            (b')', _) if !groups.is_empty() => {
                atom = groups.pop();
                out.push(')');
                rest
            }
            _ => literal(text, encoding, &mut out),
        };
    }
    Ok(out)
}

/// Appends the text's first character, and gives the rest.
fn literal<'a>(text: &'a [u8], encoding: Encoding, out: &mut String) -> &'a [u8] {
    let (unit, length) = encoding.first(text).unwrap_or((0, 0));
    match char::from_u32(unit) {
        Some(_) => write!(out, "\\x{{{unit:x}}}"),
        None if encoding == Encoding::Bytes => write!(out, "\\x{:02x}", unit & 0xff),
        None => write!(out, "(?-u:\\x{:02x})", unit & 0xff),
    }
    .ok();
    text.after(length)
}

/// Appends the bracket expression whose `[` precedes `text`, and gives what follows it.
fn bracket<'a>(
    mut text: &'a [u8],
    encoding: Encoding,
    out: &mut String,
) -> Result<&'a [u8], String> {
    out.push('[');
    if let [b'^', rest @ ..] = text {
        out.push('^');
        text = rest;
    }
    let start = out.len();
    loop {
        text = match text {
            [] => return Err("unmatched [".into()),
            [b']', rest @ ..] if out.len() > start => {
                out.push(']');
                return Ok(rest);
            }
            [b'[', sign @ (b':' | b'.' | b'='), rest @ ..] => {
                let end = memchr::memmem::find(rest, &[*sign, b']']).ok_or("unmatched [")?;
                match rest.before(end) {
                    name if *sign != b':' => drop(literal(name, encoding, out)),
                    name => out.push_str(&class(&show(name), encoding)?),
                }
                rest.after(end + 2)
            }
            _ => match literal(text, encoding, out) {
                [b'-', rest @ ..] if rest.first() != Some(&b']') => {
                    out.push('-');
                    literal(rest, encoding, out)
                }
                rest => rest,
            },
        };
    }
}

fn class(name: &str, encoding: Encoding) -> Result<String, String> {
    Ok(match (name, encoding) {
        ("alpha", Encoding::Utf8) => r"\p{Alphabetic}".into(),
        ("alnum", Encoding::Utf8) => r"\p{Alphabetic}0-9".into(),
        ("lower", Encoding::Utf8) => r"\p{Lowercase}".into(),
        ("upper", Encoding::Utf8) => r"\p{Uppercase}".into(),
        ("print", Encoding::Utf8) => r"\P{Cc}".into(),
        (
            "alnum" | "alpha" | "blank" | "cntrl" | "digit" | "graph" | "lower" | "print" | "punct"
            | "space" | "upper" | "xdigit",
            _,
        ) => format!("[:{name}:]"),
        _ => return Err(format!("invalid character class `{name}`")),
    })
}

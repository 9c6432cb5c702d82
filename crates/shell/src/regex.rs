//! The regular expressions of `[[ =~ ]]`, held to the call's limits.

use pinfold_gate::{Context, Halt, Memory};
use pinfold_posix::regex::{Bounded, Options, Syntax, TOO_BIG};

use crate::state::Shell;
use crate::text::{Cut, Encoding};

/// What quoting must protect in a regular expression, outside brackets.
pub(crate) const SPECIAL: &[u8] = b"\\.[()*+?{|^$";
/// The most that a compiled expression may take.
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
    compiled: Bounded,
    _memory: Memory,
}

impl Regex {
    /// The inner error says what is wrong with the expression.
    pub(crate) fn new(cx: &Context, request: Request) -> Result<Result<Regex, String>, Halt> {
        let options = Options {
            ignore_case: request.ignore_case,
            bytes: request.encoding == Encoding::Bytes,
            ..Options::default()
        };
        let compiled = match request.text.len() > SIZE_LIMIT / 64 {
            true => Err(TOO_BIG),
            false => Bounded::new(&request.text, Syntax::Bash, options, SIZE_LIMIT),
        };
        Ok(match compiled {
            Ok(compiled) => Ok(Regex {
                request,
                _memory: cx.reserve_memory(compiled.size() as u64)?,
                compiled,
            }),
            Err(TOO_BIG) => Err(format!(
                "over the limit of {} MiB compiled, of 200 levels or of a count of 32767",
                SIZE_LIMIT >> 20
            )),
            Err(error) => Err(error.to_string()),
        })
    }

    /// The whole match and each group's text, or nothing.
    pub(crate) fn captures<'a>(
        &self,
        shell: &Shell,
        text: &'a [u8],
    ) -> Result<Vec<&'a [u8]>, Halt> {
        let Some(captures) = self.compiled.captures(shell, text)? else {
            return Ok(Vec::new());
        };
        let ranges = (0..=self.compiled.groups()).map(|index| captures.get(index).unwrap_or(0..0));
        Ok(ranges
            .map(|range| text.between(range.start, range.end))
            .collect())
    }
}

//! `tr`. As in GNU's, a character is a byte.

use toolbox_common::{Args, Context, Failure, Reader, Result, Stdout, Tool, curly, lossy, warn};

pub const TOOL: Tool = Tool::new("tr", run, "[-cdst] SET1 [SET2]");

fn run(args: Args) -> Result<u8> {
    let parsed = args.parse("+ c|C|complement d|delete s|squeeze-repeats t|truncate-set1")?;
    let (deletes, squeezes, is_complement) = (parsed.has("d"), parsed.has("s"), parsed.has("c"));
    let (least, most) = (
        1 + usize::from(deletes == squeezes),
        2 - usize::from(deletes && !squeezes),
    );
    parsed.expect_operands(least, most).map_err(|failure| {
        let hint = match parsed.operands.len() {
            1 if deletes => "\nTwo strings must be given when both deleting and squeezing repeats.",
            1 => "\nTwo strings must be given when translating.",
            2 => "\nOnly one string may be given when deleting without squeezing repeats.",
            _ => "",
        };
        Failure::usage([failure.message(), hint].concat())
    })?;
    let mut first = Set::parse(&parsed.operands[0]).map_err(Failure::new)?;
    if first.filler.is_some() {
        return Err(Failure::new(
            "the [c*] repeat construct may not appear in string1",
        ));
    }
    if is_complement {
        first.bytes = (0..=255)
            .filter(|byte| !first.bytes.contains(byte))
            .collect();
    }
    let mut second = parsed
        .operands
        .get(1)
        .map(|text| Set::parse(text))
        .transpose()
        .map_err(Failure::new)?;
    let mut map: [u8; 256] = std::array::from_fn(|byte| byte as u8);
    match &mut second {
        Some(second) if !deletes => {
            second
                .fit_to(&first, is_complement, parsed.has("t"))
                .map_err(Failure::new)?;
            for (&from, &to) in first.bytes.iter().zip(&second.bytes) {
                map[usize::from(from)] = to;
            }
        }
        Some(Set {
            filler: Some(_), ..
        }) => {
            return Err(Failure::new(
                "the [c*] construct may appear in string2 only when translating",
            ));
        }
        _ => {}
    }
    let deleted = first.members(deletes);
    let squeezed = second.as_ref().unwrap_or(&first).members(squeezes);
    let (mut reader, mut previous) = (Reader::stdin(), None);
    while let Some(block) = reader.next_block().context(|| "read error".into())? {
        Stdout.append(|out| {
            if !deletes && !squeezes {
                return out.extend(block.iter().map(|&byte| map[usize::from(byte)]));
            }
            out.reserve(block.len());
            for &byte in block.iter().filter(|&&byte| !deleted[usize::from(byte)]) {
                let byte = map[usize::from(byte)];
                if previous.replace(byte) != Some(byte) || !squeezed[usize::from(byte)] {
                    out.push(byte);
                }
            }
        });
    }
    Ok(0)
}

#[derive(Default)]
struct Set {
    bytes: Vec<u8>,
    /// Where a `[c*]` stands, and its byte.
    filler: Option<(usize, u8)>,
    /// Where each class starts, and whether it is `upper` or `lower`.
    classes: Vec<(usize, bool)>,
    ends_in_class: bool,
    has_equivalence: bool,
}

/// A byte, and whether it was written without an escape.
type Token = (u8, bool);

impl Set {
    fn parse(text: &[u8]) -> Result<Set, String> {
        let (tokens, mut set) = (unescape(text), Set::default());
        let mut rest = tokens.as_slice();
        while let [(first, _), tail @ ..] = rest {
            set.ends_in_class = false;
            if let Some(length) = set.take_bracket(rest)? {
                rest = &rest[length..];
            } else if let [(b'-', true), (last, _), tail @ ..] = tail {
                if last < first {
                    let (first, last) = (first.escape_ascii(), last.escape_ascii());
                    return Err(format!(
                        "range-endpoints of '{first}-{last}' are in reverse collating sequence order"
                    ));
                }
                set.bytes.extend(*first..=*last);
                rest = tail;
            } else {
                set.bytes.push(*first);
                rest = tail;
            }
        }
        Ok(set)
    }

    /// Reads `[:class:]`, `[=c=]` or `[c*n]`, and returns its length.
    fn take_bracket(&mut self, tokens: &[Token]) -> Result<Option<usize>, String> {
        let text = |tokens: &[Token]| tokens.iter().map(|token| token.0).collect::<Vec<_>>();
        let repeat = match tokens {
            [(b'[', true), (byte, _), (b'*', true), rest @ ..] => {
                let close = rest
                    .iter()
                    .take_while(|token| token.1)
                    .position(|token| token.0 == b']');
                close.map(|close| (*byte, text(&rest[..close])))
            }
            _ => None,
        };
        if let [(b'[', true), mark @ (b':' | b'=', true), rest @ ..] = tokens
            && let Some(close) = rest
                .windows(2)
                .position(|pair| pair == [*mark, (b']', true)])
            && !repeat
                .as_ref()
                .is_some_and(|(_, count)| count.iter().all(u8::is_ascii_digit))
        {
            match (mark.0, text(&rest[..close]).as_slice()) {
                (b':', b"") => return Err("missing character class name '[::]'".into()),
                (b':', name) => self.push_class(name)?,
                (_, b"") => return Err("missing equivalence class character '[==]'".into()),
                (_, [byte]) => {
                    self.bytes.push(*byte);
                    self.has_equivalence = true;
                }
                (_, name) => {
                    return Err(format!(
                        "{}: equivalence class operand must be a single character",
                        lossy(name)
                    ));
                }
            }
            return Ok(Some(close + 4));
        }
        let Some((byte, digits)) = repeat else {
            return Ok(None);
        };
        let radix = if digits.starts_with(b"0") { 8 } else { 10 };
        match u64::from_str_radix(&lossy(&[b"0", digits.as_slice()].concat()), radix) {
            Ok(0) if self.filler.is_some() => {
                return Err("only one [c*] repeat construct may appear in string2".into());
            }
            Ok(0) => self.filler = Some((self.bytes.len(), byte)),
            // No real first set is longer than this.
            Ok(count) => self
                .bytes
                .resize(self.bytes.len() + count.min(1 << 16) as usize, byte),
            Err(_) => {
                return Err(format!(
                    "invalid repeat count {} in [c*n] construct",
                    curly(&digits)
                ));
            }
        }
        Ok(Some(digits.len() + 4))
    }

    fn push_class(&mut self, name: &[u8]) -> Result<(), String> {
        let holds = pinfold_posix::class::named(name)
            .ok_or_else(|| format!("invalid character class {}", curly(name)))?;
        self.classes
            .push((self.bytes.len(), matches!(name, b"upper" | b"lower")));
        self.bytes
            .extend((0..0x80).filter(|&byte| holds(char::from(byte))));
        self.ends_in_class = true;
        Ok(())
    }

    /// Makes this second set as long as the first, and checks that they can be paired.
    fn fit_to(
        &mut self,
        first: &Set,
        is_complement: bool,
        truncates: bool,
    ) -> Result<(), &'static str> {
        if self.has_equivalence {
            return Err("[=c=] expressions may not appear in string2 when translating");
        }
        if self.classes.iter().any(|(_, is_case)| !is_case) {
            return Err(
                "when translating, the only character classes that may appear in\n\
                        string2 are 'upper' and 'lower'",
            );
        }
        let mut missing = first.bytes.len().saturating_sub(self.bytes.len());
        if let Some((at, byte)) = self.filler {
            let after = self.bytes.split_off(at);
            self.bytes.resize(at + missing, byte);
            self.bytes.extend(after);
            for (start, _) in self.classes.iter_mut().filter(|(start, _)| *start >= at) {
                *start += missing;
            }
            missing = 0;
        }
        let is_misplaced =
            |class: &(usize, bool)| class.0 <= first.bytes.len() && !first.classes.contains(class);
        if !is_complement && self.classes.iter().any(is_misplaced) {
            return Err("misaligned [:upper:] and/or [:lower:] construct");
        }
        if missing > 0 && !truncates {
            let last = *self
                .bytes
                .last()
                .ok_or("when not truncating set1, string2 must be non-empty")?;
            if self.ends_in_class {
                return Err("when translating with string1 longer than string2,\n\
                            the latter string must not end with a character class");
            }
            self.bytes.resize(first.bytes.len(), last);
        }
        let is_one_byte = self.bytes.len() == first.bytes.len()
            && self.bytes.windows(2).all(|pair| pair[0] == pair[1]);
        if is_complement && !first.classes.is_empty() && !is_one_byte {
            return Err("when translating with complemented character classes,\n\
                        string2 must map all characters in the domain to one");
        }
        Ok(())
    }

    fn members(&self, is_used: bool) -> [bool; 256] {
        let mut members = [false; 256];
        for &byte in &self.bytes {
            members[usize::from(byte)] = is_used;
        }
        members
    }
}

fn unescape(mut text: &[u8]) -> Vec<Token> {
    let mut tokens = Vec::new();
    while let Some(&byte) = text.split_off_first() {
        tokens.push(match (byte, text) {
            (b'\\', [b'0'..=b'7', ..]) => {
                let mut value = 0u8;
                for _ in 0..3 {
                    if let [digit @ b'0'..=b'7', rest @ ..] = text
                        && value < 32
                    {
                        (value, text) = (value * 8 + (digit - b'0'), rest);
                    }
                }
                (value, false)
            }
            (b'\\', [letter, rest @ ..]) => {
                text = rest;
                let control = b"abtnvfr".iter().position(|known| known == letter);
                (control.map_or(*letter, |index| index as u8 + 7), false)
            }
            (b'\\', []) => {
                warn("warning: an unescaped backslash at end of string is not portable");
                (byte, true)
            }
            _ => (byte, true),
        });
    }
    tokens
}

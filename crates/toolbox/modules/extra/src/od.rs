//! `od`.

use pinfold_posix::float::count_digits;
use pinfold_posix::printf::Spec;
use toolbox_common::{
    Args, Failure, Result, Stdout, Tool, choose, curly, parse_count, quote, warn,
};

use crate::dump::{self, Source};

pub const TOOL: Tool = Tool::new(
    "od",
    run,
    "[-abcdfilosvx] [-A d|n|o|x] [-t TYPE]... [-j SKIP] [-N COUNT] [-w[WIDTH]] [--endian=big] [FILE]...",
);

const CONTROLS: &str = "nul soh stx etx eot enq ack bel bs ht nl vt ff cr so si dle dc1 dc2 dc3 dc4 nak syn etb \
                        can em sub esc fs gs rs us sp";

pub struct Type {
    /// One of `a c d f o u x`.
    pub letter: u8,
    pub size: usize,
    pub shows_text: bool,
}

impl Type {
    fn parse_list(list: &[u8], types: &mut Vec<Type>) -> Result<()> {
        let mut rest = list;
        while let Some(&letter) = rest.split_off_first() {
            let (sizes, names, usual): (&[u64], &[u8], _) = match letter {
                b'a' | b'c' => (&[], b"", 1),
                b'd' | b'o' | b'u' | b'x' => (&[1, 2, 4, 8], b"CSIL", 4),
                b'f' => (&[4, 8], b"FD", 8),
                _ => {
                    let letter = char::from(letter);
                    return Err(Failure::new(format!(
                        "invalid character '{letter}' in type string {}",
                        curly(list)
                    )));
                }
            };
            let mut size = usual;
            if let Some(index) = names.iter().position(|name| rest.first() == Some(name)) {
                (size, rest) = (sizes[index], &rest[1..]);
            } else if !sizes.is_empty()
                && let Some(given) = rest.split_off(..count_digits(rest)).and_then(parse_count)
            {
                if !sizes.contains(&given) {
                    return Err(Failure::unsupported(format!(
                        "the {given}-byte type in {}",
                        curly(list)
                    )));
                }
                size = given;
            }
            let shows_text = rest.starts_with(b"z");
            rest = &rest[shows_text.into()..];
            types.push(Type {
                letter,
                size: size as usize,
                shows_text,
            });
        }
        Ok(())
    }

    fn width(&self) -> usize {
        let by_size = |widths: [usize; 4]| widths[self.size.ilog2() as usize];
        match self.letter {
            b'd' => by_size([4, 6, 11, 20]),
            b'u' => by_size([3, 5, 10, 20]),
            b'o' => by_size([3, 6, 11, 22]),
            b'x' => 2 * self.size,
            b'f' => by_size([0, 0, 15, 24]),
            _ => 3,
        }
    }

    /// One item. Missing bytes count as zeros.
    pub fn show(&self, item: &[u8], is_big_endian: bool) -> String {
        let mut bytes = [0; 8];
        bytes[..item.len()].copy_from_slice(item);
        if is_big_endian {
            bytes[..self.size].reverse();
        }
        let (value, width, spare) = (u64::from_le_bytes(bytes), self.width(), 64 - 8 * self.size);
        match (self.letter, bytes[0]) {
            (b'a', byte) => match byte & 0x7f {
                0x7f => "del".into(),
                low => CONTROLS
                    .split(' ')
                    .nth(low.into())
                    .map_or_else(|| char::from(low).into(), String::from),
            },
            (b'c', 0) => "\\0".into(),
            (b'c', byte @ 7..=13) => format!("\\{}", char::from(b"abtnvfr"[usize::from(byte - 7)])),
            (b'c', byte @ b' '..=b'~') => char::from(byte).into(),
            (b'c' | b'o', _) => format!("{value:0width$o}"),
            (b'd', _) => ((value << spare) as i64 >> spare).to_string(),
            (b'u', _) => value.to_string(),
            (b'f', _) if self.size == 4 => {
                let single = f32::from_bits(value as u32);
                shortest(
                    single.into(),
                    if single.is_subnormal() { 1 } else { 6 },
                    &|text| text.parse() == Ok(single),
                )
            }
            (b'f', _) => {
                let double = f64::from_bits(value);
                shortest(
                    double,
                    if double.is_subnormal() { 1 } else { 15 },
                    &|text| text.parse() == Ok(double),
                )
            }
            _ => format!("{value:0width$x}"),
        }
    }
}

fn shortest(value: f64, least: u16, reads_back: &dyn Fn(&str) -> bool) -> String {
    let with = |digits| {
        let (mut text, precision) = (Vec::new(), Some(usize::from(digits)));
        Spec {
            precision,
            ..Spec::default()
        }
        .float(&mut text, b'g', &value);
        toolbox_common::lossy(&text).into_owned()
    };
    (least..17)
        .map(with)
        .find(|text| reads_back(text))
        .unwrap_or_else(|| with(17))
}

fn run(args: Args) -> Result<u8> {
    let parsed = args.parse(
        "A|address-radix= endian= j|skip-bytes= N|read-bytes= t|format= v|output-duplicates w|width? \
         a b c d D f e|F h|x H|X i I|l|L o|B O s",
    )?;
    let mut types = Vec::new();
    for (key, value) in &parsed.options {
        let letters = [
            "a", "b", "c", "d", "D", "f", "e", "h", "H", "i", "I", "o", "O", "s",
        ];
        let meanings = [
            "a", "o1", "c", "u2", "u4", "f4", "f8", "x2", "x4", "d4", "d8", "o2", "o4", "d2",
        ];
        match letters.iter().position(|letter| letter == key) {
            Some(index) => Type::parse_list(meanings[index].as_bytes(), &mut types)?,
            None if *key == "t" => Type::parse_list(value, &mut types)?,
            None => {}
        }
    }
    if types.is_empty() {
        Type::parse_list(b"o2", &mut types)?;
    }
    let number = |key| {
        let fault = |text| Failure::new(format!("invalid -{key} argument {}", quote(text)));
        parsed
            .value(key)
            .map(|text| dump::number(text).ok_or_else(|| fault(text)))
            .transpose()
    };
    let radix = parsed
        .value("A")
        .map_or(b'o', |text| text.first().copied().unwrap_or(0));
    if !b"doxn".contains(&radix) {
        let radix = char::from(radix);
        return Err(Failure::new(format!(
            "invalid output address radix '{radix}'; it must be one character from [doxn]"
        )));
    }
    let address = |offset: u64| match radix {
        b'd' => format!("{offset:07}"),
        b'o' => format!("{offset:07o}"),
        b'x' => format!("{offset:06x}"),
        _ => String::new(),
    };
    let is_big_endian = choose(
        "--endian",
        parsed.value("endian").unwrap_or(b"little"),
        &["little", "big"],
    )? == "big";
    let largest = types.iter().map(|kind| kind.size).max().unwrap_or(1);
    let mut width = if parsed.value("w") == Some(b"") {
        32
    } else {
        number("w")?.unwrap_or(16).min(1 << 26) as usize
    };
    if width == 0 || width % largest != 0 {
        warn(format_args!(
            "warning: invalid width {width}; using {largest} instead"
        ));
        width = largest;
    }
    let (names, skipped) = (parsed.inputs(), number("j")?.unwrap_or(0));
    let mut source = Source::new(&names);
    source.left = number("N")?.unwrap_or(u64::MAX);
    source.skip(skipped);
    if !source.has_opened {
        return Ok(1);
    } else if source.offset < skipped {
        return Err(Failure::new("cannot skip past end of combined input"));
    }
    let line_width = types
        .iter()
        .map(|kind| (kind.width() + 1) * (width / kind.size))
        .max()
        .unwrap_or(0);
    source.rows(width, !parsed.has("v"), &mut |offset, row| {
        for (index, kind) in types.iter().enumerate() {
            Stdout.put(
                if index == 0 {
                    address(offset)
                } else {
                    " ".repeat(address(0).len())
                }
                .as_bytes(),
            );
            // The spare room is spread over the fields, so that all types line up.
            let (count, mut column) = ((width / kind.size) as u64, 0);
            for (done, item) in (1..).zip(row.chunks(kind.size)) {
                let (text, edge) = (
                    kind.show(item, is_big_endian),
                    (line_width as u64 * done).div_ceil(count) as usize,
                );
                Stdout.repeat(b' ', (edge - column).saturating_sub(text.len()));
                Stdout.put(text.as_bytes());
                column = edge;
            }
            if kind.shows_text {
                Stdout.repeat(b' ', line_width - column);
                Stdout.put(b"  >");
                Stdout.append(|out| {
                    out.extend(row.iter().copied().map(dump::printable).chain([b'<']))
                });
            }
            Stdout.byte(b'\n');
        }
    });
    if radix != b'n' {
        Stdout.line(address(source.offset).as_bytes(), b'\n');
    }
    Ok(source.status)
}

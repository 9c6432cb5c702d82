//! Calls of built-in functions, and those on numbers and times.

use pinfold_posix::time::Zone;
use toolbox_common::{Result, lossy};
use toolbox_sys::Time;

use super::Machine;
use crate::code::Builtin;
use crate::random::Random;
use crate::value::Value;
use crate::{fatal, number};

pub const TIME_FORMAT: &[u8] = b"%a %b %e %H:%M:%S %Z %Y";
/// The bits that a double holds exactly.
const EXACT_BITS: u64 = (1 << 53) - 1;

impl Machine<'_> {
    /// Pops `count` arguments, and returns the result.
    pub(super) fn builtin(&mut self, builtin: Builtin, count: usize) -> Result<Value> {
        let start = self.stack.len() - count;
        match builtin {
            Builtin::Sprintf => self.build_text(|machine, text| machine.render(text, true, start)),
            Builtin::And
            | Builtin::Or
            | Builtin::Xor
            | Builtin::Lshift
            | Builtin::Rshift
            | Builtin::Compl => {
                let result = bitwise(builtin, &self.stack[start..]);
                self.stack.truncate(start);
                result
            }
            _ => {
                let mut arguments: [Value; 4] = Default::default();
                for argument in arguments[..count].iter_mut().rev() {
                    *argument = self.pop();
                }
                self.apply(builtin, &arguments[..count])
            }
        }
    }

    fn apply(&mut self, builtin: Builtin, arguments: &[Value]) -> Result<Value> {
        let number = match (builtin, arguments) {
            (Builtin::Length, [Value::Array(array)]) => array.len() as f64,
            (Builtin::Length, [text]) => self.encoding_of(text).count(&self.bytes(text)) as f64,
            (Builtin::Substr, [text, start, length @ ..]) => {
                return Ok(self.substring(text, start, length.first()));
            }
            (Builtin::Index, [text, part]) => self.index(text, part) as f64,
            (Builtin::Split | Builtin::Patsplit, [text, array, rest @ ..]) => {
                self.split(builtin, text, array, rest)? as f64
            }
            (Builtin::Match, [text, pattern, groups @ ..]) => {
                self.find(text, pattern, groups.first())? as f64
            }
            (Builtin::Gensub, [pattern, replacement, which, text]) => {
                return self.gensub(pattern, replacement, which, text);
            }
            (Builtin::Tolower | Builtin::Toupper, [text]) => {
                return Ok(Value::text(
                    &self
                        .encoding
                        .change_case(&self.bytes(text), builtin == Builtin::Toupper),
                ));
            }
            (Builtin::Asort | Builtin::Asorti, [source, rest @ ..]) => {
                self.sort_array(source, rest, builtin == Builtin::Asorti)? as f64
            }
            (Builtin::Int, [value]) => value.number().trunc(),
            (Builtin::Sqrt, [value]) => value.number().sqrt(),
            (Builtin::Exp, [value]) => value.number().exp(),
            (Builtin::Log, [value]) => value.number().ln(),
            (Builtin::Sin, [value]) => value.number().sin(),
            (Builtin::Cos, [value]) => value.number().cos(),
            (Builtin::Atan2, [y, x]) => y.number().atan2(x.number()),
            (Builtin::Rand, _) => self.random.next(),
            (Builtin::Srand, _) => {
                let seed = arguments.first().map_or_else(now, Value::number) as i64;
                std::mem::replace(&mut self.random, Random::new(seed)).seed as f64
            }
            (Builtin::Strtonum, [Value::Number(number)]) => *number,
            (Builtin::Strtonum, [text]) => {
                number::scan_with_base(self.bytes(text).trim_ascii_start())
                    .map_or(0.0, |(number, _)| number)
            }
            (Builtin::Isarray, [value]) => {
                return Ok(Value::truth(matches!(value, Value::Array(_))));
            }
            (Builtin::Typeof, [value]) => return Ok(Value::text(value.type_name().as_bytes())),
            (Builtin::Systime, _) => now(),
            (Builtin::Strftime, _) => return Ok(self.strftime(arguments)),
            (Builtin::Mktime, [date, is_utc @ ..]) => {
                mktime(&lossy(&self.bytes(date)), is_utc.first())
            }
            (Builtin::System, [script]) => self.system(&self.bytes(script))?.into(),
            (Builtin::Close, [name]) => self
                .streams
                .close(&self.bytes(name))?
                .map_or(-1.0, f64::from),
            (Builtin::Fflush, [name]) if !self.bytes(name).is_empty() => {
                f64::from(self.streams.flush(&self.bytes(name))?) - 1.0
            }
            (Builtin::Fflush, _) => self.streams.flush_all().map(|()| 0.0)?,
            _ => {
                return Err(fatal(format_args!(
                    "wrong arguments for {}",
                    builtin.signature().0
                )));
            }
        };
        Ok(Value::Number(number))
    }

    fn strftime(&self, arguments: &[Value]) -> Value {
        let format = arguments
            .first()
            .map_or(TIME_FORMAT.into(), |format| self.bytes(format));
        let time = Time {
            seconds: arguments.get(1).map_or_else(now, Value::number) as i64,
            nanos: 0,
        };
        Value::text(&pinfold_posix::time::format(
            &format,
            time,
            &zone(arguments.get(2)),
        ))
    }
}

fn now() -> f64 {
    pinfold_posix::time::now().seconds as f64
}

fn zone(is_utc: Option<&Value>) -> Zone {
    if is_utc.is_some_and(Value::is_true) {
        Zone::utc()
    } else {
        Zone::local()
    }
}

fn mktime(date: &str, is_utc: Option<&Value>) -> f64 {
    let parts = date
        .split_ascii_whitespace()
        .map_while(|part| number::scan(part.as_bytes()));
    let parts: Vec<i32> = parts.map(|(part, _)| part as i32).collect();
    parts
        .first_chunk()
        .map_or(-1.0, |parts| zone(is_utc).moment(*parts) as f64)
}

fn bitwise(builtin: Builtin, arguments: &[Value]) -> Result<Value> {
    if arguments.iter().any(|argument| argument.number() < 0.0) {
        return Err(fatal(format_args!(
            "{}: negative values are not allowed",
            builtin.signature().0
        )));
    }
    let operands = arguments.iter().map(|argument| argument.number() as u64);
    let mut bits = operands
        .reduce(|left, right| match builtin {
            Builtin::And => left & right,
            Builtin::Or => left | right,
            Builtin::Lshift => left.unbounded_shl(right.min(64) as u32),
            Builtin::Rshift => left.unbounded_shr(right.min(64) as u32),
            _ => left ^ right,
        })
        .unwrap_or(0);
    if builtin == Builtin::Compl {
        bits = !bits;
    }
    // As in gawk, the bits that a double cannot hold are dropped from the top.
    Ok(Value::Number(
        (bits & EXACT_BITS.unbounded_shl(bits.trailing_zeros())) as f64,
    ))
}

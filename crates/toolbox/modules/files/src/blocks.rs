//! Sizes as `ls` and `du` print them, always rounded up.

use toolbox_common::{Failure, Parsed, Result, lossy, parse_size, quote};

#[derive(Clone)]
pub enum Scale {
    /// In the largest power of this base that fits.
    Human(u64),
    /// In this unit, followed by a suffix.
    Fixed(u64, String),
}

impl Scale {
    pub fn unit(bytes: u64) -> Scale {
        Scale::Fixed(bytes, String::new())
    }

    /// The scale that the options choose, if any does.
    pub fn of(parsed: &Parsed) -> Result<Option<Scale>> {
        let text = parsed.value("block-size").unwrap_or_default();
        Ok(Some(
            match (parsed.last_of(&["h", "si", "block-size"]), text) {
                (None, _) => return Ok(None),
                (Some("h"), _) | (Some("block-size"), b"human-readable") => Scale::Human(1024),
                (Some("si"), _) | (_, b"si") => Scale::Human(1000),
                _ => {
                    let text = text.strip_prefix(b"'").unwrap_or(text);
                    let unit = parse_size(text).filter(|unit| *unit > 0);
                    let unit = unit.ok_or_else(|| {
                        Failure::new(format!("invalid --block-size argument {}", quote(text)))
                    })?;
                    match text {
                        [b'0'..=b'9', ..] => Scale::unit(unit),
                        _ if unit == 1000 => Scale::Fixed(unit, "kB".into()),
                        _ => Scale::Fixed(
                            unit,
                            lossy(&[&text[..1].to_ascii_uppercase(), &text[1..]].concat()).into(),
                        ),
                    }
                }
            },
        ))
    }

    pub fn show(&self, bytes: u64) -> String {
        let base = match self {
            Scale::Fixed(unit, suffix) => return format!("{}{suffix}", bytes.div_ceil(*unit)),
            Scale::Human(base) if bytes < *base => return bytes.to_string(),
            Scale::Human(base) => u128::from(*base),
        };
        let (bytes, mut unit) = (u128::from(bytes), base);
        let mut letters = if base == 1000 { "kMGTPE" } else { "KMGTPE" }.chars();
        while bytes.div_ceil(unit) >= base {
            unit *= base;
            letters.next();
        }
        let (tenths, letter) = (
            (bytes * 10).div_ceil(unit) as u64,
            letters.next().unwrap_or('Z'),
        );
        match tenths {
            ..100 => format!("{}.{}{letter}", tenths / 10, tenths % 10),
            _ => format!("{}{letter}", tenths.div_ceil(10)),
        }
    }
}

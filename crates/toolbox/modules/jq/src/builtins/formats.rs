//! `@csv`, `@base64` and the other formats.

use crate::value::{Outcome, Value, error};

const BASE64: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const BASE32: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";

pub fn format(input: Value, name: Value) -> Outcome {
    let text = match name.as_str("is not a valid format")? {
        "text" => input.text().into_owned(),
        "json" => input.to_string(),
        "html" => escape(
            &input.text(),
            &[
                ('<', "&lt;"),
                ('>', "&gt;"),
                ('&', "&amp;"),
                ('\'', "&apos;"),
                ('"', "&quot;"),
            ],
        ),
        "uri" => input.text().bytes().map(percent_encoded).collect(),
        "csv" => row(
            input.as_array("cannot be csv-formatted, only array")?,
            "csv",
            |text| format!("\"{}\"", escape(text, &[('"', "\"\"")])),
        )?
        .join(","),
        "tsv" => {
            let quote = |text: &str| {
                escape(
                    text,
                    &[('\t', "\\t"), ('\r', "\\r"), ('\n', "\\n"), ('\\', "\\\\")],
                )
            };
            row(
                input.as_array("cannot be tsv-formatted, only array")?,
                "tsv",
                quote,
            )?
            .join("\t")
        }
        "sh" => shell_words(&input)?,
        "base64" => encode(input.text().as_bytes(), BASE64, 4),
        "base32" => encode(input.text().as_bytes(), BASE32, 8),
        "base64d" => return decode(&input, BASE64, "base64"),
        "base32d" => return decode(&input, BASE32, "base32"),
        other => return Err(error(format_args!("{other} is not a valid format"))),
    };
    Ok(text.into())
}

fn escape(text: &str, escapes: &[(char, &str)]) -> String {
    let mut out = String::with_capacity(text.len());
    for letter in text.chars() {
        match escapes.iter().find(|(special, _)| *special == letter) {
            Some((_, escaped)) => out.push_str(escaped),
            None => out.push(letter),
        }
    }
    out
}

fn percent_encoded(byte: u8) -> String {
    if byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) {
        char::from(byte).into()
    } else {
        format!("%{byte:02X}")
    }
}

fn row(items: &[Value], format: &str, quote: fn(&str) -> String) -> Outcome<Vec<String>> {
    let cell = |item: &Value| match item {
        Value::Null => Ok(String::new()),
        Value::Number(number, _) if number.is_nan() => Ok(String::new()),
        Value::String(text) => Ok(quote(text)),
        Value::Array(_) | Value::Object(_) => {
            Err(item.fault(&format!("is not valid in a {format} row")))
        }
        _ => Ok(item.to_string()),
    };
    items.iter().map(cell).collect()
}

fn shell_words(input: &Value) -> Outcome<String> {
    let word = |item: &Value| match item {
        Value::String(text) => {
            Ok(toolbox_common::lossy(&pinfold_posix::quote::single(text.as_bytes())).into_owned())
        }
        Value::Array(_) | Value::Object(_) => Err(item.fault("can not be escaped for shell")),
        _ => Ok(item.to_string()),
    };
    let items = if let Value::Array(items) = input {
        items
    } else {
        std::slice::from_ref(input)
    };
    Ok(items
        .iter()
        .map(word)
        .collect::<Outcome<Vec<_>>>()?
        .join(" "))
}

/// Regroups units of `from` bits into units of `to` bits. Bits left over are dropped.
fn regroup(units: impl Iterator<Item = u8>, from: u32, to: u32) -> Vec<u8> {
    let (mut out, mut bits, mut count) = (Vec::new(), 0u32, 0);
    for unit in units {
        (bits, count) = (bits << from | u32::from(unit), count + from);
        while count >= to {
            count -= to;
            out.push((bits >> count & ((1 << to) - 1)) as u8);
        }
    }
    out
}

fn encode(bytes: &[u8], alphabet: &[u8], block: usize) -> String {
    let width = alphabet.len().ilog2();
    let length = (bytes.len() as u64 * 8).div_ceil(width.into()) as usize;
    let digits = regroup(bytes.iter().copied().chain([0]), 8, width)
        .into_iter()
        .take(length);
    let letters = digits.map(|digit| char::from(alphabet[usize::from(digit)]));
    letters
        .chain(std::iter::repeat('='))
        .take(length.next_multiple_of(block))
        .collect()
}

fn decode(input: &Value, alphabet: &[u8], name: &str) -> Outcome {
    let text = input.text();
    let digits = text
        .bytes()
        .take_while(|&byte| byte != b'=')
        .map(|byte| memchr::memchr(byte, alphabet).map(|digit| digit as u8));
    let digits: Option<Vec<u8>> = digits.collect();
    let digits = digits.ok_or_else(|| input.fault(&format!("is not valid {name} data")))?;
    let width = alphabet.len().ilog2();
    // A whole digit that adds to no byte shows that the text was cut off.
    if digits.len() % 8 * width as usize % 8 >= width as usize {
        return Err(input.fault(&format!("trailing {name} byte found")));
    }
    Ok(Value::lossy(&regroup(digits.into_iter(), width, 8)))
}

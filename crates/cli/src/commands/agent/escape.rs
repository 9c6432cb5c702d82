//! Making text from a model or a repository safe for a terminal, which it may reach through any pipe.

use pinfold_policy::printable;
use serde_json::Value;

/// Text that stays on one line.
pub fn line(text: &str) -> String {
    printable(text.as_bytes())
}

/// Text that keeps its lines and tabs.
pub fn prose(text: &str) -> String {
    crate::output::inert(&text.replace("\r\n", "\n"))
}

/// The same value, with JSON's own escapes for the characters that JSON allows raw but a terminal obeys.
pub fn json(value: &Value) -> String {
    let text = value.to_string();
    let mut safe = String::with_capacity(text.len());
    let mut bytes = [0; 4];
    for character in text.chars() {
        let plain = character.encode_utf8(&mut bytes);
        if matches!(character, ' '..='~') || line(plain) == *plain {
            safe.push(character);
        } else {
            safe.extend(
                character
                    .encode_utf16(&mut [0; 2])
                    .iter()
                    .map(|unit| format!("\\u{unit:04x}")),
            );
        }
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_are_escaped_and_layout_is_kept() {
        assert_eq!(
            prose("é\t\\b\r\n\x1b[2J\rx\u{9b}"),
            "é\t\\b\n\\x1b[2J\\rx\\u009b"
        );
        let value = Value::from("é\x1b\x7f\u{9b}\u{202e}\u{e0041}");
        assert_eq!(json(&value), r#""é\u001b\u007f\u009b\u202e\udb40\udc41""#);
        assert_eq!(serde_json::from_str::<Value>(&json(&value)).unwrap(), value);
    }
}

//! The order of `sort -V` and `ls -v`.

const TILDE: u8 = 1;
const END_OF_TEXT: u8 = 2;

/// Appends bytes that compare as `name` does in version order. No key is a prefix of another.
pub fn push_version_key(name: &[u8], key: &mut Vec<u8>) {
    key.push(match name {
        b"" => 0,
        b"." => 1,
        b".." => 2,
        [b'.', ..] => 3,
        _ => 4,
    });
    push_parts(without_suffixes(name), key);
    push_parts(name, key);
}

/// `name` without endings such as `.tar.gz`.
fn without_suffixes(mut name: &[u8]) -> &[u8] {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'~';
    while let Some(dot) = name.iter().rposition(|byte| !is_word(byte))
        && dot > 0
        && matches!(name[dot..], [b'.', first, ..] if !first.is_ascii_digit())
    {
        name = &name[..dot];
    }
    name
}

fn push_parts(mut rest: &[u8], key: &mut Vec<u8>) {
    loop {
        while let [byte, tail @ ..] = rest
            && !byte.is_ascii_digit()
        {
            match byte {
                b'~' => key.push(TILDE),
                _ if byte.is_ascii_alphabetic() => key.push(*byte),
                _ => key.extend([0xff, *byte]),
            }
            rest = tail;
        }
        while let [b'0', tail @ ..] = rest {
            rest = tail;
        }
        let count = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        key.push(END_OF_TEXT);
        key.extend((count as u32).to_be_bytes());
        key.extend_from_slice(&rest[..count]);
        rest = &rest[count..];
        if rest.is_empty() {
            return key.push(END_OF_TEXT);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_rise_in_version_order() {
        let names = [
            "", ".", "..", ".a", "1.2~rc1", "1.2", "1.2.tar", "1.2a", "1.10", "a", "a-1",
        ];
        let keys = names.map(|name| {
            let mut key = Vec::new();
            push_version_key(name.as_bytes(), &mut key);
            key
        });
        assert!(keys.is_sorted_by(|a, b| a < b));
    }
}

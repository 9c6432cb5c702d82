//! Quoting, in the styles that bash and GNU's tools print.

pub mod bash;
pub mod gnu;

/// `'text'`, which any POSIX shell reads back unchanged.
pub fn single(text: &[u8]) -> Vec<u8> {
    let parts: Vec<&[u8]> = text.split(|&byte| byte == b'\'').collect();
    [b"'", parts.join(&br"'\''"[..]).as_slice(), b"'"].concat()
}

/// Each printable character, and each byte of anything else.
fn pieces(text: &[u8]) -> Vec<Result<char, u8>> {
    let mut pieces = Vec::new();
    for chunk in text.utf8_chunks() {
        for character in chunk.valid().chars() {
            if character.is_control() {
                pieces.extend(character.encode_utf8(&mut [0; 4]).bytes().map(Err));
            } else {
                pieces.push(Ok(character));
            }
        }
        pieces.extend(chunk.invalid().iter().copied().map(Err));
    }
    pieces
}

/// Appends C's escape for a byte: `\n`, or else `\377`.
pub fn push_escape(text: &mut String, byte: u8) {
    text.push('\\');
    match b"abtnvfr".get(usize::from(byte.wrapping_sub(7))) {
        Some(&letter) => text.push(letter.into()),
        None => text.extend([6, 3, 0].map(|shift| char::from(b'0' + (byte >> shift & 7)))),
    }
}

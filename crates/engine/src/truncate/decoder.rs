//! UTF-8 that comes in pieces, with U+FFFD for what is not valid.

#[derive(Default)]
pub(crate) struct Decoder {
    /// The start of a character that the next piece may complete.
    unfinished: Vec<u8>,
}

impl Decoder {
    pub(crate) fn push(&mut self, mut bytes: &[u8], take: &mut impl FnMut(&str)) {
        while !self.unfinished.is_empty()
            && let Some((&next, rest)) = bytes.split_first()
        {
            let mut joined = std::mem::take(&mut self.unfinished);
            joined.push(next);
            self.decode(&joined, take);
            bytes = rest;
        }
        self.decode(bytes, take);
    }

    pub(crate) fn finish(&mut self, take: &mut impl FnMut(&str)) {
        if !std::mem::take(&mut self.unfinished).is_empty() {
            take("\u{fffd}");
        }
    }

    fn decode(&mut self, bytes: &[u8], take: &mut impl FnMut(&str)) {
        if let Ok(text) = str::from_utf8(bytes) {
            return take(text);
        }
        let last_start = bytes
            .iter()
            .rev()
            .take(3)
            .position(|byte| byte & 0xc0 != 0x80);
        let (whole, end) = bytes.split_at(bytes.len() - last_start.map_or(0, |back| back + 1));
        match str::from_utf8(end) {
            Err(error) if error.error_len().is_none() => {
                take(&String::from_utf8_lossy(whole));
                self.unfinished = end.to_vec();
            }
            _ => take(&String::from_utf8_lossy(bytes)),
        }
    }
}

//! Server-sent events: bytes in, the `data` of each complete event out.

#[derive(Default)]
pub(super) struct Decoder {
    line: Vec<u8>,
    data: Vec<u8>,
    after_return: bool,
}

impl Decoder {
    /// The events that `bytes` completes. The split between calls may fall anywhere.
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<Vec<u8>> {
        let mut events = Vec::new();
        for &byte in bytes {
            let after_return = std::mem::replace(&mut self.after_return, byte == b'\r');
            match byte {
                b'\n' if after_return => {}
                b'\n' | b'\r' => events.extend(self.end_line()),
                _ => self.line.push(byte),
            }
        }
        events
    }

    /// The last event, if the stream ends without a blank line. It may have been cut anywhere.
    pub fn finish(&mut self) -> Option<Vec<u8>> {
        self.end_line().or_else(|| self.end_line())
    }

    fn end_line(&mut self) -> Option<Vec<u8>> {
        if self.line.is_empty() {
            let data = std::mem::take(&mut self.data);
            return (!data.trim_ascii().is_empty()).then_some(data);
        }
        let line = self
            .line
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(&self.line);
        if let Some(data) = line.strip_prefix(b"data:") {
            if !self.data.is_empty() {
                self.data.push(b'\n');
            }
            self.data
                .extend_from_slice(data.strip_prefix(b" ").unwrap_or(data));
        }
        self.line.clear();
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_line_ending_and_any_split_give_the_same_events() {
        let stream =
            "\u{feff}data: a\r\ndata:b\r\n\r\n: comment\n\nevent: x\rdata: é\r\rdata: last"
                .as_bytes();
        for split in 0..=stream.len() {
            let mut decoder = Decoder::default();
            let mut events = decoder.feed(&stream[..split]);
            events.extend(decoder.feed(&stream[split..]));
            events.extend(decoder.finish());
            assert_eq!(events, ["a\nb", "é", "last"].map(str::as_bytes));
        }
    }
}

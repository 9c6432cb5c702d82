//! Cuts long text, for every tool. Each cut leaves a notice with an exact count, and takes constant memory.

mod excerpt;
mod page;

use encoding_rs::{CoderResult, UTF_8};
pub use excerpt::Excerpt;
pub(crate) use page::Page;

/// UTF-8 that comes in pieces, with U+FFFD for what is not valid.
pub(crate) struct Decoder(encoding_rs::Decoder, String);

impl Default for Decoder {
    fn default() -> Decoder {
        Decoder(
            UTF_8.new_decoder_without_bom_handling(),
            String::with_capacity(16 << 10),
        )
    }
}

impl Decoder {
    pub(crate) fn push(&mut self, mut bytes: &[u8], is_last: bool, take: &mut impl FnMut(&str)) {
        loop {
            self.1.clear();
            let (result, read, _) = self.0.decode_to_string(bytes, &mut self.1, is_last);
            take(&self.1);
            bytes = bytes.get(read..).unwrap_or_default();
            if result == CoderResult::InputEmpty {
                return;
            }
        }
    }
}

/// "1 file", "2 files".
pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Keeps a text's head and tail, in at most `limit` characters.
pub(crate) fn middle(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let mut excerpt = Excerpt::new(limit);
    excerpt.push(text.as_bytes());
    excerpt.finish(limit)
}

/// The same for one line, which stays one line.
pub(crate) fn line(text: &str, limit: usize) -> String {
    let count = text.chars().count();
    match count <= limit {
        true => text.to_owned(),
        false => excerpt::join_characters(text, text, count as u64, limit),
    }
}

fn more_lines(count: u64) -> String {
    format!("... ({count} more lines)")
}

fn more_characters(count: u64) -> String {
    format!("... ({count} more characters)")
}

fn first_characters(text: &str, count: usize) -> &str {
    let end = text
        .char_indices()
        .nth(count)
        .map_or(text.len(), |(at, _)| at);
    text.get(..end).unwrap_or_default()
}

fn last_characters(text: &str, count: usize) -> &str {
    let start = text.char_indices().rev().take(count).last();
    text.get(start.map_or(text.len(), |(at, _)| at)..)
        .unwrap_or_default()
}

fn count_newlines(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn cut_output(bytes: &[u8], piece: usize, limit: usize) -> String {
        let mut excerpt = Excerpt::new(limit);
        bytes
            .chunks(piece.max(1))
            .for_each(|piece| excerpt.push(piece));
        excerpt.finish(limit)
    }

    fn output() -> impl Strategy<Value = Vec<u8>> {
        let pieces: Vec<&[u8]> = vec![
            b"a",
            b"\n",
            b"line\n",
            "é".as_bytes(),
            "数".as_bytes(),
            b"\xff",
            b"\xe6\x95",
        ];
        let run = (prop::sample::select(pieces), 1..60usize)
            .prop_map(|(piece, times)| piece.repeat(times));
        prop::collection::vec(run, 0..12).prop_map(|runs| runs.concat())
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_cut_fits_and_counts_exactly(bytes in output(), piece in 1..50usize, limit in 0..300usize) {
            let (whole, cut) = (String::from_utf8_lossy(&bytes), cut_output(&bytes, piece, limit));
            prop_assert!(cut.chars().count() <= limit);
            if whole.chars().count() <= limit {
                prop_assert_eq!(cut, whole);
            } else if limit >= 40 {
                let (head, rest) = cut.split_once("... (").unwrap();
                let (notice, tail) = rest.split_once(')').unwrap();
                let (count, unit) = notice.split_once(" more ").unwrap();
                let tail = if unit == "lines" { tail.strip_prefix('\n').unwrap() } else { tail };
                let left_out = whole.strip_prefix(head).unwrap().strip_suffix(tail).unwrap();
                let expected = if unit == "lines" { left_out.lines().count() } else { left_out.chars().count() };
                prop_assert_eq!(count.parse::<usize>().unwrap(), expected);
            }
        }
    }

    #[test]
    fn a_page_gives_up_lines_to_fit_its_notice() {
        let mut page = Page::new(40);
        let taken = (0..10)
            .take_while(|n| page.push(&format!("line {n}"), 0))
            .count() as u64;
        assert_eq!(
            page.finish(10 - taken, |_| String::new()),
            "line 0\nline 1\nline 2\n... (7 more lines)"
        );
    }

    #[test]
    fn a_first_line_that_cannot_fit_is_cut_within() {
        let mut page = Page::new(60);
        assert!(page.push(&"x".repeat(100), 900));
        assert!(!page.push("next", 0));
        assert_eq!(
            page.finish(1, |_| String::new()),
            format!(
                "{}... (985 more characters)\n... (1 more lines)",
                "x".repeat(15)
            )
        );
    }
}

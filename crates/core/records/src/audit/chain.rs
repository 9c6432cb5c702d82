//! Links lines. A line is `BODY,"hash":"HEX"}`, where HEX is the SHA-256 of the HEX before it and BODY.

use sha2::{Digest, Sha256};

/// In lowercase hex.
pub(super) type Hash = [u8; 64];

/// What the first line of a file follows.
pub(super) const NO_HASH: Hash = [b'0'; 64];

const BEFORE_HASH: &[u8] = b",\"hash\":\"";
const AFTER_HASH: &[u8] = b"\"}\n";

/// The length of a line's end, from its body on.
pub(super) const ENDING: usize = BEFORE_HASH.len() + 64 + AFTER_HASH.len();

pub(super) fn link(previous: &Hash, body: &[u8]) -> Hash {
    let digest = Sha256::new()
        .chain_update(previous)
        .chain_update(body)
        .finalize();
    let digit = |value: u8| value + if value < 10 { b'0' } else { b'a' - 10 };
    let mut hash = NO_HASH;
    for (pair, byte) in hash.as_chunks_mut().0.iter_mut().zip(digest) {
        *pair = [digit(byte >> 4), digit(byte & 15)];
    }
    hash
}

pub(super) fn append(lines: &mut Vec<u8>, body: &[u8], hash: &Hash) {
    for part in [body, BEFORE_HASH, hash, AFTER_HASH] {
        lines.extend_from_slice(part);
    }
}

/// A line's body and the hash that it claims.
pub(super) fn split(line: &[u8]) -> Option<(&[u8], &Hash)> {
    let (rest, hash) = line.strip_suffix(AFTER_HASH)?.split_last_chunk()?;
    Some((rest.strip_suffix(BEFORE_HASH)?, hash))
}

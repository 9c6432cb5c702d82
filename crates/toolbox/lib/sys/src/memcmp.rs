//! Replaces wasi-libc's `memcmp`, which goes byte by byte and would take most of `sort`'s time.
#![expect(unsafe_code, reason = "overrides two C functions")]

use std::arch::wasm32::{u8x16_bitmask, u8x16_ne, v128_load};

/// # Safety
/// Both pointers are valid for reads of `length` bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn memcmp(left: *const u8, right: *const u8, length: usize) -> i32 {
    // SAFETY: every read ends at or before `length`, and none of them needs alignment.
    unsafe {
        let difference = |at: usize| i32::from(*left.add(at)) - i32::from(*right.add(at));
        let mut at = 0;
        while length - at >= 16 {
            let (a, b) = (
                v128_load(left.add(at).cast()),
                v128_load(right.add(at).cast()),
            );
            let unequal = u8x16_bitmask(u8x16_ne(a, b));
            if unequal != 0 {
                return difference(at + unequal.trailing_zeros() as usize);
            }
            at += 16;
        }
        if length - at >= 8 {
            let word = |from: *const u8| from.add(at).cast::<u64>().read_unaligned();
            let unequal = word(left) ^ word(right);
            if unequal != 0 {
                return difference(at + unequal.trailing_zeros() as usize / 8);
            }
            at += 8;
        }
        while at < length {
            if difference(at) != 0 {
                return difference(at);
            }
            at += 1;
        }
        0
    }
}

/// # Safety
/// As for `memcmp`.
#[unsafe(no_mangle)]
unsafe extern "C" fn bcmp(left: *const u8, right: *const u8, length: usize) -> i32 {
    // SAFETY: the caller's promise is the same.
    unsafe { memcmp(left, right, length) }
}

//! What the fuzz targets share.

mod dice;
mod world;

pub use dice::Dice;
pub use world::{Output, World};

/// Makes `check` the target. Built without libFuzzer, it checks each file on its command line.
#[macro_export]
macro_rules! target {
    ($check:path) => {
        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_target!(|input: &[u8]| $check(input));

        #[cfg(not(fuzzing))]
        fn main() {
            for file in std::env::args_os().skip(1) {
                $check(&std::fs::read(file).expect("a file to replay"));
            }
        }
    };
}

/// A message that quotes hostile input must not be able to drive a terminal, or to add a line.
#[track_caller]
pub fn assert_inert(message: &str) {
    assert!(!message.contains(char::is_control), "{message:?}");
}

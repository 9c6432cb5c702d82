//! The built-in variables, which take the first slots among the globals.

macro_rules! variables {
    ($($name:ident)*) => {
        #[expect(clippy::upper_case_acronyms, reason = "these are awk's names")]
        enum Slot { $($name),* }
        $(pub const $name: usize = Slot::$name as usize;)*
        pub const NAMES: &[&str] = &[$(stringify!($name)),*];
    };
}

variables! {
    NF FS RS OFS CONVFMT OFMT FPAT FIELDWIDTHS IGNORECASE
    NR FNR ORS RT SUBSEP RSTART RLENGTH FILENAME ARGC ARGIND ERRNO ARGV ENVIRON PROCINFO
}

/// Does the machine have to act when this variable is set?
pub fn is_watched(slot: usize) -> bool {
    slot <= IGNORECASE
}

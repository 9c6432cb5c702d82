//! The less common commands.

mod base;
mod checksum;
mod column;
mod comm;
mod dd;
mod dump;
mod expr;
mod fold;
mod hexdump;
mod identity;
mod join;
mod od;
mod paste;
mod reverse;
mod shuf;
mod split;
mod strings;
mod tabs;
mod tsort;
mod xxd;

use toolbox_common::{
    Context, Failure, Parsed, Reader, Result, curly, parse_size, quote_if_needed,
};

fn main() -> std::process::ExitCode {
    toolbox_common::main(&[
        base::BASE32,
        base::BASE64,
        checksum::CKSUM,
        checksum::MD5,
        checksum::SHA1,
        checksum::SHA224,
        checksum::SHA256,
        checksum::SHA384,
        checksum::SHA512,
        column::TOOL,
        comm::TOOL,
        dd::TOOL,
        expr::TOOL,
        fold::TOOL,
        hexdump::TOOL,
        identity::ID,
        identity::NPROC,
        identity::UNAME,
        identity::WHOAMI,
        join::TOOL,
        od::TOOL,
        paste::TOOL,
        reverse::REV,
        reverse::TAC,
        shuf::TOOL,
        split::TOOL,
        strings::TOOL,
        tabs::EXPAND,
        tabs::UNEXPAND,
        tsort::TOOL,
        xxd::TOOL,
    ])
}

fn open(name: &[u8]) -> Result<Reader> {
    Reader::open(name).context(|| quote_if_needed(name))
}

/// The value of an option that counts something, and is at least `least`.
fn count(parsed: &Parsed, key: &str, what: &str, least: u64) -> Result<Option<u64>> {
    let Some(text) = parsed.value(key) else {
        return Ok(None);
    };
    let fault = |detail| Failure::new(format!("invalid {what}: {}{detail}", curly(text)));
    match parse_size(text).filter(|_| !text[0].is_ascii_alphabetic()) {
        Some(value) if value < least => Err(fault(": Numerical result out of range")),
        None => Err(fault("")),
        value => Ok(value),
    }
}

//! A WASI program for the tests: `probe VERB OPERAND...` does one thing, and reports a failure on standard error.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::process::ExitCode;
use std::time::Duration;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    match act(&arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("probe: {:?}", error.kind());
            ExitCode::FAILURE
        }
    }
}

fn act(arguments: &[&str]) -> io::Result<()> {
    let mut out = io::stdout();
    match *arguments {
        ["read", path] => out.write_all(&fs::read(path)?),
        ["write", path, text] => fs::write(path, text),
        ["copy"] => io::copy(&mut io::stdin(), &mut out).map(drop),
        ["variable", name] => writeln!(out, "{:?}", std::env::var(name).ok()),
        ["scratch"] => {
            let folder = std::env::var("TMPDIR").map_err(io::Error::other)?;
            fs::write(format!("{folder}/note"), "noted\n")
        }
        ["tour"] => tour(),
        ["connect", address] => std::net::TcpStream::connect(address).map(drop),
        ["sleep"] => {
            std::thread::sleep(Duration::from_secs(3600));
            Ok(())
        }
        ["spin"] => loop {
            std::hint::black_box(());
        },
        ["flood"] => loop {
            // Errors are ignored, so only the host can end this.
            let _ = writeln!(out, "y");
        },
        ["hoard"] => loop {
            std::mem::forget(std::hint::black_box(vec![1_u8; 1 << 20]));
        },
        #[cfg(target_env = "p2")]
        ["handles", count] => Ok(raw::take_handles(count.parse().unwrap())),
        #[cfg(target_env = "p2")]
        ["pass", bytes] => Ok(raw::write_at_once(&vec![0; bytes.parse().unwrap()])),
        _ => panic!("no such verb"),
    }
}

/// The everyday file operations.
fn tour() -> io::Result<()> {
    fs::create_dir_all("tour/deep")?;
    fs::write("tour/one", "first")?;
    let mut appending = File::options().append(true).open("tour/one")?;
    appending.write_all(b" second third")?;
    let mut file = File::options().read(true).write(true).open("tour/one")?;
    file.set_len(12)?;
    file.write_all(b"F")?;
    file.sync_all()?;
    file.seek(SeekFrom::End(-6))?;
    let mut end = String::new();
    file.read_to_string(&mut end)?;
    fs::rename("tour/one", "tour/deep/two")?;
    fs::hard_link("tour/deep/two", "kept")?;
    for number in 0..300 {
        File::create(format!("tour/deep/{number:040}"))?;
    }
    let count = fs::read_dir("tour/deep")?.count();
    println!("{end} {} {count}", fs::metadata("tour/deep/two")?.len());
    fs::remove_dir_all("tour")
}

/// Calls that the standard library would keep within bounds.
#[cfg(target_env = "p2")]
mod raw {
    #[link(wasm_import_module = "wasi:cli/stdout@0.2.0")]
    unsafe extern "C" {
        #[link_name = "get-stdout"]
        safe fn stdout() -> u32;
    }

    #[link(wasm_import_module = "wasi:io/streams@0.2.0")]
    unsafe extern "C" {
        #[link_name = "[method]output-stream.blocking-write-and-flush"]
        safe fn write(stream: u32, bytes: *const u8, length: usize, result: &mut [u32; 3]);
    }

    pub fn take_handles(count: usize) {
        for _ in 0..count {
            stdout();
        }
    }

    pub fn write_at_once(bytes: &[u8]) {
        write(stdout(), bytes.as_ptr(), bytes.len(), &mut [0; 3]);
    }
}

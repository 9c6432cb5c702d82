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

//! The files that are worked on. They come from a fixed seed, so every run has the same.

use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use fastrand::Rng;

use crate::world::World;

const WORDS: &str = "let mut self fn return match value error path buffer index result string option \
    config request handle state parse write read open close length count item name kind next first";

const FILES_IN_FOLDER: usize = 25;

pub const LITERAL: &str = "TODO_marker";
pub const REGEX: &str = "fn [a-z]+_[0-9]{3}x";

/// Lines that look like source code. One in 500 holds [`LITERAL`], and as many match [`REGEX`].
fn source(rng: &mut Rng, bytes: usize) -> String {
    let words: Vec<_> = WORDS.split(' ').collect();
    let mut text = String::new();
    while text.len() < bytes {
        text += &"    ".repeat(rng.usize(..4));
        for _ in 0..rng.usize(2..9) {
            text += words[rng.usize(..words.len())];
            text += [" ", " ", " ", "_", ".", "(", ") ", ", "][rng.usize(..8)];
        }
        match rng.usize(..500) {
            0 => writeln!(text, "// {LITERAL}").unwrap(),
            1 => writeln!(text, "fn check_{}x", rng.usize(100..1000)).unwrap(),
            _ => text += ";\n",
        }
    }
    text
}

/// Only a `README.md` of 2 kB.
pub fn readme(world: &World) -> PathBuf {
    world.workspace("readme", |folder| {
        let text = source(&mut Rng::with_seed(1), 2000);
        fs::write(folder.join("README.md"), text).unwrap();
    })
}

/// That many source files of 0.5 to 8 kB, three folders deep.
pub fn tree(world: &World, files: usize) -> PathBuf {
    world.workspace(&format!("tree{files}"), |root| {
        let mut rng = Rng::with_seed(2);
        for number in 0..files / FILES_IN_FOLDER {
            let folder = root.join(format!("part{}/src/module{}", number / 20, number % 20));
            fs::create_dir_all(&folder).unwrap();
            for file in 0..FILES_IN_FOLDER {
                let ending = ["rs", "py", "ts", "go", "md"][file % 5];
                let bytes = rng.usize(500..8000);
                let path = folder.join(format!("file_{file}.{ending}"));
                fs::write(path, source(&mut rng, bytes)).unwrap();
            }
        }
    })
}

/// Lines like a server's log, with a number in the third column.
fn records(rng: &mut Rng, bytes: usize) -> String {
    let words: Vec<_> = WORDS.split(' ').collect();
    let mut text = String::new();
    while text.len() < bytes {
        let [a, b, c, d] = [(); 4].map(|()| words[rng.usize(..words.len())]);
        let (id, size) = (rng.u32(..), rng.u32(..10_000));
        writeln!(text, "{a} {id:08x} {size} GET /api/v1/{b}/{c} status={d}").unwrap();
    }
    text
}

/// A `data.txt` of that many megabytes, in which no line comes twice.
pub fn table(world: &World, megabytes: usize) -> PathBuf {
    world.workspace(&format!("table{megabytes}"), |folder| {
        let text = records(&mut Rng::with_seed(3), megabytes * 1_000_000);
        fs::write(folder.join("data.txt"), text).unwrap();
    })
}

/// A `data.txt` of 1 GB, and how many lines it has.
pub fn gigabyte(world: &World) -> (PathBuf, usize) {
    let megabyte = records(&mut Rng::with_seed(4), 1_000_000);
    let folder = world.workspace("gigabyte", |folder| {
        let mut file = File::create(folder.join("data.txt")).unwrap();
        (0..1000).for_each(|_| file.write_all(megabyte.as_bytes()).unwrap());
    });
    (folder, 1000 * megabyte.lines().count())
}

/// Deny rules of six shapes, none of which matches a file of [`tree`].
pub fn file_rules(numbers: std::ops::Range<usize>) -> Vec<String> {
    let rule = |number| match number % 6 {
        0 => format!("Read(*.secret{number})"),
        1 => format!("Read(private{number}.txt)"),
        2 => format!("Read(src/vault{number}/**)"),
        3 => format!("Read(token{number}*)"),
        4 => format!("Read(*passwd{number}*)"),
        _ => format!("Read(./part*/**/key{number}-*.rs)"),
    };
    numbers.map(rule).collect()
}

pub fn policy(world: &World, name: &str, allow: &[String], deny: &[String]) -> PathBuf {
    let path = world.path(name);
    let text = format!("[permissions]\nallow = {allow:?}\ndeny = {deny:?}");
    fs::write(&path, text).unwrap();
    path
}

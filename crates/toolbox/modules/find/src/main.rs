//! find, with GNU's expressions, messages and statuses.

mod action;
mod clock;
mod exec;
mod expression;
mod format;
mod parse;
mod primary;
mod test;
mod visit;
mod walk;

use std::process::ExitCode;

use toolbox_common::{Args, Result, Tool};

const USAGE: &str = "[-H] [-L] [-P] [PATH]... [EXPRESSION]
Evaluate EXPRESSION for each file below each PATH. The defaults are . and -print.

Operators: ( )  ! -not  -a -and  -o -or  ,
Options:   -maxdepth N  -mindepth N  -depth  -xdev  -follow  -daystart  -regextype TYPE
           -files0-from FILE  -ignore_readdir_race
Names:     -name -iname -path -ipath -lname -ilname PATTERN  -regex -iregex PATTERN
Metadata:  -type -xtype [bcdpfls]  -size N[bcwkMG]  -empty  -perm [-/]MODE  -links N  -inum N
           -samefile FILE  -readable -writable -executable  -user -group NAME  -uid -gid N
           -nouser -nogroup  -true -false
Times:     -atime -ctime -mtime -amin -cmin -mmin -used N  -newer -anewer -cnewer -newerXY FILE
Actions:   -print -print0 -printf FORMAT -ls  -fprint -fprint0 -fprintf -fls FILE  -prune -quit
           -delete  -exec -execdir -ok -okdir COMMAND ;  -exec -execdir COMMAND {} +";

fn main() -> ExitCode {
    toolbox_common::main(&[Tool::new("find", run, USAGE)])
}

fn run(args: Args) -> Result<u8> {
    let (options, expression) = parse::command_line(&args.words)?;
    Ok(walk::run(&options, expression))
}

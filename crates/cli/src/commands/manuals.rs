//! `pinfold completions` and `pinfold man`.

use std::io;
use std::path::PathBuf;

use clap::{Args, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;

use crate::failure::Failure;
use crate::{Cli, output};

const COMPLETIONS_EXAMPLES: &str = "\
Examples:
  pinfold completions bash > ~/.local/share/bash-completion/completions/pinfold
  pinfold completions zsh > ~/.zfunc/_pinfold
  pinfold completions fish > ~/.config/fish/completions/pinfold.fish";

const MAN_EXAMPLES: &str = "\
Examples:
  pinfold man | man -l -
  pinfold man ~/.local/share/man/man1";

#[derive(Args)]
#[command(after_help = COMPLETIONS_EXAMPLES)]
pub struct Completions {
    /// The shell to write them for
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<u8, Failure> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut whole_tree(), "pinfold", &mut script);
        print(&script)
    }
}

#[derive(Args)]
#[command(after_help = MAN_EXAMPLES)]
pub struct Manual {
    /// Write a page for every subcommand to this folder [default: print the main page]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
}

impl Manual {
    pub fn run(self) -> Result<u8, Failure> {
        let Some(folder) = self.folder else {
            let mut page = Vec::new();
            Man::new(whole_tree()).render(&mut page)?;
            return print(&page);
        };
        write_pages(&folder).map_err(|error| {
            Failure::new(format!(
                "cannot write to {}: {error}",
                output::path(&folder)
            ))
        })?;
        Ok(0)
    }
}

#[expect(
    clippy::disallowed_methods,
    reason = "the folder is named by the user, not by a tool"
)]
fn write_pages(folder: &std::path::Path) -> io::Result<()> {
    std::fs::create_dir_all(folder)?;
    clap_mangen::generate_to(whole_tree(), folder)
}

/// Parsing builds only the subcommand in use.
fn whole_tree() -> clap::Command {
    let mut command = Cli::command().disable_help_subcommand(true);
    command.build();
    command
}

fn print(text: &[u8]) -> Result<u8, Failure> {
    output::write_line(String::from_utf8_lossy(text).trim_end())?;
    Ok(0)
}

//! `pinfold changes`.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::num::NonZeroUsize;

use clap::Args;
use pinfold_records::journal::Choice;
use pinfold_report::changes::{Listing, write_patch, write_stat};

use crate::failure::Failure;
use crate::flags::RunChoice;
use crate::output;

const EXAMPLES: &str = "\
Examples:
  pinfold changes --stat
  pinfold changes --calls 1
  pinfold changes > agent.patch && pinfold undo && git apply agent.patch";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Changes {
    #[command(flatten)]
    choice: RunChoice,
    /// Only its last N calls that changed something
    #[arg(long, value_name = "N")]
    calls: Option<NonZeroUsize>,
    /// List the paths with their added and removed lines, in place of a patch
    #[arg(long)]
    stat: bool,
}

impl Changes {
    pub fn run(self) -> Result<u8, Failure> {
        let choice = Choice {
            calls: self.calls.map(NonZeroUsize::get),
            ..Choice::default()
        };
        let Some(changes) = self.choice.changes(choice)? else {
            return Ok(0);
        };
        let (listing, mut stdout) = (Listing::of(&changes)?, BufWriter::new(io::stdout().lock()));
        let written = match self.stat {
            true => write_stat(&changes, &listing, &mut stdout),
            false => write_patch(&changes, &listing, io::stdout().is_terminal(), &mut stdout),
        };
        match written.and_then(|()| stdout.flush()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => return Err(error.into()),
            _ => {}
        }
        listing
            .notices(!self.stat)
            .iter()
            .for_each(|it| output::notice(it));
        Ok(u8::from(!self.stat && !listing.fits_patch()))
    }
}

//! `pinfold undo`.

use clap::Args;

use crate::failure::Failure;
use crate::flags::RunChoice;
use crate::output::{self, counted};

const EXAMPLES: &str = "\
Examples:
  pinfold undo                     the last run that changed this workspace; again, the one before
  pinfold undo --run 20261225-1208

Exit status: 0 if all was put back, 1 if something was not, which is named.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Undo {
    #[command(flatten)]
    choice: RunChoice,
    /// Also put back what has changed since the run, losing those changes
    #[arg(long)]
    force: bool,
}

impl Undo {
    pub fn run(self) -> Result<u8, Failure> {
        let Some(journal) = self.choice.journal()? else {
            return Ok(0);
        };
        let undone = journal.undo(self.force)?;
        for (path, why) in &undone.left {
            output::notice(&format!("left {} as it is: {why}", output::path(path)));
        }
        for (path, why) in journal
            .unkept
            .iter()
            .filter(|(path, _)| !undone.moved_back.contains(path))
        {
            output::notice(&format!(
                "the old state of {} was not kept: {why}",
                output::path(path)
            ));
        }
        if undone.has_spared {
            output::notice(
                "`pinfold changes` shows what is left; `pinfold undo --force` puts that back too",
            );
        }
        output::write_line(&format!(
            "put back {} of run {}",
            counted(undone.restored, "path"),
            journal.run
        ))?;
        Ok(u8::from(!undone.left.is_empty() || undone.has_lost))
    }
}

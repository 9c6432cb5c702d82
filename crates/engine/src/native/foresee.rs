//! What becomes of an admitted command, told without starting it.

use pinfold_gate::{Command, Context, Halt, OpenOptions};

use super::{Native, environment, obstacle, shell_for};

const UNIT: &str =
    "what it starts needs no allow rule; deny, ask, file and network rules still hold";

impl Native {
    /// A note on how it would run. A refusal that any host would make is reported to the gate.
    pub(crate) fn foresee(
        &self,
        cx: &Context,
        command: &Command,
        is_script_file: bool,
    ) -> Result<String, Halt> {
        let name = command.argv.first().map_or(&[][..], Vec::as_slice);
        let file = self.locate(cx, name, command.variable("PATH"), &command.cwd);
        let is_shell_script = || {
            let mut start = [0; 256];
            let length = cx
                .open(file.as_ref()?, OpenOptions::READ)
                .ok()?
                .read(cx, &mut start)
                .ok()?;
            shell_for(start.get(..length)?)
        };
        let missing = "there is no such program here now";
        match obstacle(cx) {
            Some(_) if is_script_file || is_shell_script().is_some() => {
                self.check_variables(cx, command)?;
                Ok(format!("it is a script file: {UNIT}"))
            }
            Some(_) if file.is_none() && name.contains(&b'/') => Ok(missing.to_owned()),
            Some(why) if !cx.policy().native().enabled => {
                Err(cx.refuse_command(&command.argv, why))
            }
            obstacle => {
                environment::for_program(cx, self.search(), command)?;
                Ok(match obstacle {
                    Some(why) => format!("this host would refuse it all the same: {why}"),
                    None if file.is_none() && !is_script_file => missing.to_owned(),
                    None => format!("it runs in the jail: {UNIT}"),
                })
            }
        }
    }
}

//! What this build lets through without an allow rule, for comparing policies.

use pinfold_policy::Surroundings;

/// The shell's builtins, the toolbox's commands and the jail's system folders.
pub fn surroundings() -> Surroundings {
    let mut surroundings = Surroundings::default();
    surroundings.builtins = pinfold_shell::builtins().map(String::from).collect();
    surroundings.toolbox = pinfold_wasi::commands().map(String::from).collect();
    surroundings.system_paths = pinfold_jail::SYSTEM_PATHS.iter().map(Into::into).collect();
    surroundings
}

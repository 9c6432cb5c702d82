//! What Pinfold provides without an allow rule. A comparison must know, since lifting a deny is then enough to grant it.

use std::path::PathBuf;

/// What needs no allow rule.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Baseline {
    /// The shell's builtins and wrappers.
    pub builtins: Vec<String>,
    /// The toolbox's commands. Unlike a native program's, each command that they start needs a rule.
    pub toolbox: Vec<String>,
    /// What native programs may read.
    pub system_paths: Vec<PathBuf>,
}

impl Baseline {
    /// That of this build.
    pub fn of_this_build() -> Baseline {
        Baseline {
            builtins: pinfold_shell::builtins().map(String::from).collect(),
            toolbox: pinfold_wasi::commands().map(String::from).collect(),
            system_paths: pinfold_jail::SYSTEM_PATHS.iter().map(Into::into).collect(),
        }
    }
}

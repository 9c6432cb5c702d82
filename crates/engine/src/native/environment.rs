//! The variables that a native program gets. Many make a program run other code, so a script may set few.

use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use pinfold_gate::{Command, Context, Halt, Scratch};
use pinfold_policy::{Policy, printable};

use super::search::{Search, search_path};

type Variables = Vec<(Vec<u8>, Vec<u8>)>;

/// Unset, these mean a folder in the user's home. A program's `$HOME` is another, so passing one spells it out.
const HOME_DEFAULTS: [(&str, &str); 6] = [
    ("CARGO_HOME", ".cargo"),
    ("RUSTUP_HOME", ".rustup"),
    ("PYENV_ROOT", ".pyenv"),
    ("PYTHONUSERBASE", ".local"),
    ("NVM_DIR", ".nvm"),
    ("VOLTA_HOME", ".volta"),
];

/// Refuses the command if it has a variable that the script had no right to set. The jail adds `HOME`.
pub(super) fn for_program(
    cx: &Context,
    search: &Search,
    command: &Command,
) -> Result<Variables, Halt> {
    let policy = cx.policy();
    let given = base_environment(policy, cx.scratch());
    let may_set = |name: &[u8]| policy.may_set(&String::from_utf8_lossy(name));
    let mut variables = Variables::new();
    for variable in command.env.iter().rev() {
        let (name, value) = variable;
        let is_unchanged = given.contains(variable);
        let vouched = (name == b"PATH").then(|| search.vouch_for(value)).flatten();
        match (name.as_slice(), vouched) {
            (b"HOME", _) if is_unchanged => {}
            (_, Some(path)) => offer(&mut variables, name, path),
            _ if is_unchanged || may_set(name) => offer(&mut variables, name, value.clone()),
            _ => {
                let name = printable(name);
                let why = format!(
                    "a script may not hand `{name}` to a native program or script file; to allow it, add `{name}` to `settable` under [env]"
                );
                return Err(cx.refuse_command(&command.argv, why));
            }
        }
    }
    variables.reverse();

    offer(&mut variables, b"PATH", search.trusted_path());
    // Taking a variable away is a change like any other.
    for (name, value) in &policy.env().set {
        if !may_set(name.as_bytes()) && name != "HOME" {
            offer(&mut variables, name.as_bytes(), value.clone().into_bytes());
        }
    }
    offer(
        &mut variables,
        b"TMPDIR",
        cx.scratch().tmp().as_os_str().as_bytes().to_vec(),
    );
    for (name, folder) in HOME_DEFAULTS {
        if let Some(home) = &policy.places().home
            && policy.env().pass.iter().any(|it| it == name)
        {
            offer(
                &mut variables,
                name.as_bytes(),
                home.join(folder).into_os_string().into_vec(),
            );
        }
    }
    for (name, value) in pinfold_git::ENVIRONMENT {
        offer(&mut variables, name.as_bytes(), value.into());
    }
    Ok(variables)
}

/// Adds a variable that is not there yet.
fn offer(variables: &mut Variables, name: &[u8], value: Vec<u8>) {
    if variables.iter().all(|(other, _)| other != name) {
        variables.push((name.to_vec(), value));
    }
}

/// The variables that every script starts with. Nothing else of the host's gets in.
pub(crate) fn base_environment(policy: &Policy, scratch: &Scratch) -> Vec<(Vec<u8>, Vec<u8>)> {
    let mut variables: Vec<(Vec<u8>, Vec<u8>)> = Vec::new();
    let mut set = |name: &str, value: Vec<u8>| {
        variables.retain(|(other, _)| other != name.as_bytes());
        variables.push((name.into(), value));
    };
    set("LANG", b"C.UTF-8".to_vec());
    for name in &policy.env().pass {
        if let Some(value) = std::env::var_os(name) {
            set(name, value.into_vec());
        }
    }
    for (name, value) in &policy.env().set {
        set(name, value.clone().into_bytes());
    }
    set("PATH", search_path(policy));
    set("HOME", bytes(scratch.home()));
    set("TMPDIR", bytes(scratch.tmp()));
    variables
}

fn bytes(path: &Path) -> Vec<u8> {
    path.as_os_str().as_bytes().to_vec()
}

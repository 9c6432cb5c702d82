//! Neither the supervisor nor the program has a capability or can leave its Landlock domain.
//!
//! The gate decides, and these hold if it errs. They also keep each process from the memory of those outside it.
//! Pinfold makes both sets of rules while the supervisor is being loaded, and sends them with the plan.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset,
    RulesetAttr, RulesetCreatedAttr, RulesetError, Scope,
};
use rustix::fs::{FileType, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use rustix::thread::{CapabilitySet, CapabilitySets};

use super::plan::Plan;
use crate::SYSTEM_PATHS;

const DEVICES: [&str; 4] = ["/dev/null", "/dev/zero", "/dev/urandom", "/dev/random"];

/// The latest version whose rights the supervisor's rules are written for.
const LATEST: ABI = ABI::V6;

type Rules = Vec<(OwnedFd, BitFlags<AccessFs>)>;

/// Gives up every capability for good, also across `execve` as root.
pub(super) fn drop_privileges() -> io::Result<()> {
    rustix::thread::set_no_new_privs(true)?;
    let none = CapabilitySet::empty();
    let sets = CapabilitySets {
        effective: none,
        permitted: none,
        inheritable: none,
    };
    Ok(rustix::thread::set_capabilities(None, sets)?)
}

fn abi(plan: &Plan) -> ABI {
    ABI::from(i32::from(plan.abi)).min(LATEST)
}

/// Rules that leave a process the places that the policy could allow, and what it needs to watch the program.
pub(super) fn supervisor(plan: &Plan) -> io::Result<OwnedFd> {
    let abi = abi(plan);
    let (read, all) = (AccessFs::from_read(abi), AccessFs::from_all(abi));
    let mut rules = Rules::new();
    let mut add = |handle: Option<OwnedFd>, rights| rules.extend(handle.map(|it| (it, rights)));
    let system = SYSTEM_PATHS.iter().filter(|it| !it.starts_with("/proc/"));
    // The resolver's settings are often a link into /run.
    for path in system.chain(&["/proc", "/etc/resolv.conf"]) {
        add(hold(path), read);
    }
    for device in DEVICES {
        add(hold(device), all);
    }
    for terminals in ["/dev/ptmx", "/dev/pts"] {
        add(
            hold(terminals),
            all & (AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::IoctlDev),
        );
    }
    add(plan.lasting_home.as_ref().and_then(hold), all);
    add(plan.installed.as_ref().and_then(hold), read);
    // The gate locks the folder of scratch folders, and looks for a file's other hard links.
    add(hold("/"), AccessFs::ReadDir.into());
    let own = [plan.workspace.as_ref(), plan.scratch(), plan.git.cache()];
    for folder in own.into_iter().chain(plan.git.git_folder()) {
        add(hold(folder), all);
    }
    add(plan.git.working_tree().and_then(hold), read);
    for (root, is_editable) in &plan.outside {
        add(
            hold_nearest(root.as_ref(), *is_editable),
            if *is_editable { all } else { read },
        );
    }
    rule_set(abi, rules, false)
}

/// Rules that leave a process nothing but executing files. It opens them through the supervisor.
pub(super) fn program(plan: &Plan) -> io::Result<OwnedFd> {
    let holds_programs = |path: &&&str| !path.starts_with("/proc/") && !path.starts_with("/sys/");
    let system = SYSTEM_PATHS.iter().filter(holds_programs).map(hold);
    let own = [&plan.workspace, &plan.scratch]
        .into_iter()
        .chain(&plan.installed)
        .chain(&plan.lasting_home)
        .map(hold);
    let hooks = plan.git.git_folder().map(hold);
    let outside = plan
        .outside
        .iter()
        .map(|(root, is_editable)| match is_editable {
            true => hold_nearest(root.as_ref(), true),
            false => hold_exact(root.as_ref()).ok(),
        });
    let handles = system.chain(own).chain(hooks).chain(outside).flatten();
    // The kernel reads a file to execute it.
    let rights = AccessFs::Execute | AccessFs::ReadFile;
    rule_set(abi(plan), handles.map(|it| (it, rights)).collect(), true)
}

fn hold(path: impl AsRef<Path>) -> Option<OwnedFd> {
    rustix::fs::open(path.as_ref(), OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()
}

/// A rule allows no path that leads through a link.
fn hold_exact(path: &Path) -> Result<OwnedFd, Errno> {
    let (flags, resolve) = (OFlags::PATH | OFlags::CLOEXEC, ResolveFlags::NO_SYMLINKS);
    rustix::fs::openat2(rustix::fs::CWD, path, flags, Mode::empty(), resolve)
}

/// A rule may name what is yet to be made, and a file is replaced through its folder.
fn hold_nearest(root: &Path, must_be_folder: bool) -> Option<OwnedFd> {
    for path in root.ancestors() {
        match hold_exact(path) {
            Ok(handle) if !must_be_folder || is_folder(&handle) => return Some(handle),
            Ok(_) | Err(Errno::NOENT) => {}
            Err(_) => break,
        }
    }
    None
}

fn is_folder(handle: &OwnedFd) -> bool {
    rustix::fs::fstat(handle).is_ok_and(|it| FileType::from_raw_mode(it.st_mode).is_dir())
}

fn rule_set(abi: ABI, rules: Rules, cut_network: bool) -> io::Result<OwnedFd> {
    let make = || -> Result<Option<OwnedFd>, RulesetError> {
        let mut set = (Ruleset::default().set_compatibility(CompatLevel::HardRequirement))
            .handle_access(AccessFs::from_all(abi))?;
        if cut_network && abi >= ABI::V4 {
            set = set.handle_access(AccessNet::from_all(abi))?;
        }
        if abi >= ABI::V6 {
            set = set.scope(Scope::from_all(abi))?;
        }
        let mut set = set.create()?;
        for (handle, mut rights) in rules {
            if !is_folder(&handle) {
                rights &= AccessFs::from_file(abi);
            }
            set = set.add_rule(PathBeneath::new(handle, rights))?;
        }
        Ok(set.into())
    };
    let set = make().map_err(io::Error::other)?;
    set.ok_or_else(|| io::Error::other("Landlock did not take every rule"))
}

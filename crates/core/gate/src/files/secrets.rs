//! A secret's contents are read only to tell that it is one, and to make a stand-in that holds no credential.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use pinfold_policy::{Access, Decision, Disk, SECRET_SAMPLE_BYTES};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use crate::Gate;

impl Disk for Gate {
    fn is_folder(&self, path: &Path) -> bool {
        self.stat_exact(path).is_ok_and(|found| found.is_dir())
    }

    fn start_of(&self, path: &Path) -> io::Result<Vec<u8>> {
        if !self.stat_exact(path).is_ok_and(|found| found.is_file()) {
            return Err(Errno::NOENT.into());
        }
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY;
        let (file, mut start) = (self.open_exact(path, flags, Mode::empty())?, Vec::new());
        File::from(file)
            .take(SECRET_SAMPLE_BYTES)
            .read_to_end(&mut start)?;
        Ok(start)
    }

    fn grant(&self, access: Access, resolved: &Path) -> Option<Decision> {
        self.grants.as_ref()?.decide(access, resolved)
    }
}

/// The disk as it will be once a folder has been made. A virtual environment is often called `.env`.
pub(super) struct NewFolder;

impl Disk for NewFolder {
    fn is_folder(&self, _: &Path) -> bool {
        true
    }
}

#[cfg(target_os = "linux")]
impl crate::Context {
    /// A file in memory that a native program reads in place of a secret, if this one has a stand-in.
    pub(super) fn stand_in(
        &self,
        target: &super::SafePath,
    ) -> io::Result<Option<std::os::fd::OwnedFd>> {
        use std::io::{Seek, Write};

        use pinfold_policy::{Call, Reason, StandIn};

        let decision = self.decide_path(Access::Read, &target.given, &target.resolved);
        let Reason::Secret(pinfold_policy::Secret {
            stand_in: Some(stand_in),
            ..
        }) = decision.reason
        else {
            return Ok(None);
        };
        let call = Call::Read(target.given.clone());
        let shown = self.policy().describe(&call);
        // The real file stays closed, which the log says, but the program has been refused nothing.
        let decided = crate::Decided {
            call,
            // If the program fails for any cause, this is shown, so it must not suggest opening the secret.
            decision: Decision::refuse(Reason::Other("the program got a stand-in".to_owned())),
            tier: self.tier,
            allowed: false,
            probe: true,
        };
        self.observer().decided(&decided)?;
        self.notice_once(match stand_in {
            StandIn::Comment => format!(
                "{shown} gave the program a stand-in with no variables, since the file is a secret"
            ),
            StandIn::Settings => {
                format!("{shown} gave the program the settings less their credentials")
            }
        });
        let mut file = File::from(rustix::fs::memfd_create(
            "stand-in",
            rustix::fs::MemfdFlags::CLOEXEC,
        )?);
        let mut contents = stand_in.contents(|| self.shared.gate.start_of(&target.resolved).ok());
        // Archivers, as in `npm pack`, give up on a file whose size is not the one in the listing.
        if stand_in == StandIn::Comment {
            let size = target.metadata()?.size.min(SECRET_SAMPLE_BYTES);
            contents.pop();
            contents.resize(usize::try_from(size).unwrap_or_default(), b' ');
            if let [_, .., end] = contents.as_mut_slice() {
                *end = b'\n';
            }
        }
        file.write_all(&contents)?;
        file.rewind()?;
        Ok(Some(file.into()))
    }
}

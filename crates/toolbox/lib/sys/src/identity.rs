//! The system and the user that a command runs under.

use std::io;

/// The layout of its text is the host's: see `crates/core/wasi/src/extension/identity.rs`.
#[derive(Debug)]
pub struct Identity {
    pub system: String,
    pub release: String,
    pub version: String,
    pub machine: String,
    pub processors: u32,
    pub user: u32,
    /// The effective group comes first.
    pub groups: Vec<u32>,
}

impl Identity {
    pub fn current() -> io::Result<Identity> {
        let text = crate::system::identity()?;
        Identity::parse(&String::from_utf8_lossy(&text)).ok_or(io::ErrorKind::InvalidData.into())
    }

    fn parse(text: &str) -> Option<Identity> {
        let mut items = text.lines();
        Some(Identity {
            system: items.next()?.into(),
            release: items.next()?.into(),
            version: items.next()?.into(),
            machine: items.next()?.into(),
            processors: items.next()?.parse().ok()?,
            user: items.next()?.parse().ok()?,
            groups: items
                .map(|group| group.parse().ok())
                .collect::<Option<_>>()?,
        })
    }
}

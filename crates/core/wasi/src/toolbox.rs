//! The toolbox's modules, which `build.rs` embeds, and their commands in byte order.

pub(crate) struct Module {
    pub(crate) index: usize,
    pub(crate) sha256: [u8; 32],
    pub(crate) wasm: &'static [u8],
}

include!(concat!(env!("OUT_DIR"), "/toolbox.rs"));

pub(crate) fn module_of(name: &[u8]) -> Option<&'static Module> {
    let found = COMMANDS.binary_search_by(|(command, _)| command.as_bytes().cmp(name));
    let (_, index) = COMMANDS.get(found.ok()?)?;
    MODULES.get(*index)
}

/// Whether the toolbox has a command of this name.
pub fn provides(name: &[u8]) -> bool {
    module_of(name).is_some()
}

/// The toolbox's commands, sorted.
pub fn commands() -> impl Iterator<Item = &'static str> {
    COMMANDS.iter().map(|(name, _)| *name)
}

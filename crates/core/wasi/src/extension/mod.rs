//! Pinfold's own imports, for what preview 1 lacks. Their other side is `crates/toolbox/lib/sys/src/wasi.rs`.

mod file;
mod identity;
mod names;
mod spawn;

use wasmtime::{Caller, Linker};

use crate::errno::Result;
use crate::guest::Guest;
use crate::module::define_import;
use crate::process::{Ending, Process};

pub(crate) use spawn::Children;

pub(crate) const MODULE: &str = "pinfold";

/// Defines one import. An unknown name is left for the linker to report.
pub(crate) fn define(linker: &mut Linker<Process>, name: &str) -> wasmtime::Result<()> {
    let umask = |caller: Caller<'_, Process>| caller.data().cx.umask();
    let wait = |mut caller: Caller<'_, Process>, child: u32| -> wasmtime::Result<i32> {
        Ok(spawn::wait(caller.data_mut(), child).map_err(Ending::Halt)?)
    };
    match name {
        "umask" => linker.func_wrap(MODULE, name, umask).map(drop),
        "wait" => linker.func_wrap(MODULE, name, wait).map(drop),
        _ => define_import! { linker, MODULE, name;
            file::access(path, length, mode);
            file::current_dir(out, size);
            file::duplicate(fd, out);
            file::fstat(fd, out);
            file::real_path(path, length, out, size);
            file::replace_begin(path, length, out);
            file::replace_commit(fd);
            file::set_mode(path, length, mode);
            file::set_times(path, length, follow, times);
            file::stat(path, length, follow, out);
            file::symlink(target, target_length, path, length);
            identity::identity(out, size);
            names::group_name(id, out, size);
            names::has_name(is_group, name, length);
            names::user_name(id, out, size);
            spawn::spawn(argv, argv_length, env, env_length, cwd, cwd_length, stdin, stdout, out);
        },
    }
}

/// `size` points to the size of the buffer, and is set to that of the text.
fn put_text(guest: &mut Guest, buffer: u32, size: u32, text: &[u8]) -> Result {
    if text.len() > u32::from_le_bytes(guest.field(size, 0)?) as usize {
        return Err(rustix::io::Errno::NAMETOOLONG.into());
    }
    guest.put(buffer, text)?;
    guest.put_size(size, text.len())
}

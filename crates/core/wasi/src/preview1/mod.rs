//! All of WASI preview 1, over the gate.

mod directory;
mod file;
mod layout;
mod path;
mod poll;
mod stream;
mod system;

use wasmtime::{Linker, Result};

use crate::module::{self, define_import};
use crate::process::Process;

pub(crate) const MODULE: &str = "wasi_snapshot_preview1";

/// Defines one import. An unknown name is left for the linker to report.
pub(crate) fn define(linker: &mut Linker<Process>, name: &str) -> Result<()> {
    if name == "proc_exit" {
        return linker.func_wrap(MODULE, name, module::exit).map(drop);
    }
    define_import! { linker, MODULE, name;
        directory::fd_prestat_dir_name(fd, out, size);
        directory::fd_prestat_get(fd, out);
        directory::fd_readdir(fd, buffer, size, cookie, out);
        file::fd_advise(fd, offset, length, advice);
        file::fd_allocate(fd, offset, length);
        file::fd_close(fd);
        file::fd_datasync(fd);
        file::fd_fdstat_get(fd, out);
        file::fd_fdstat_set_flags(fd, flags);
        file::fd_fdstat_set_rights(fd, base, inheriting);
        file::fd_filestat_get(fd, out);
        file::fd_filestat_set_size(fd, size);
        file::fd_filestat_set_times(fd, accessed, modified, flags);
        file::fd_renumber(fd, to);
        file::fd_sync(fd);
        path::path_create_directory(fd, path, length);
        path::path_filestat_get(fd, lookup, path, length, out);
        path::path_filestat_set_times(fd, lookup, path, length, accessed, modified, flags);
        path::path_link(fd, lookup, path, length, to_fd, to, to_length);
        path::path_open(fd, lookup, path, length, how, rights, inheriting, flags, out);
        path::path_readlink(fd, path, length, buffer, size, out);
        path::path_remove_directory(fd, path, length);
        path::path_rename(fd, path, length, to_fd, to, to_length);
        path::path_symlink(target, target_length, fd, path, length);
        path::path_unlink_file(fd, path, length);
        poll::poll_oneoff(subscriptions, events, count, out);
        stream::fd_pread(fd, vectors, count, offset, out);
        stream::fd_pwrite(fd, vectors, count, offset, out);
        stream::fd_read(fd, vectors, count, out);
        stream::fd_seek(fd, offset, whence, out);
        stream::fd_tell(fd, out);
        stream::fd_write(fd, vectors, count, out);
        stream::sock_accept(fd, flags, out);
        stream::sock_recv(fd, vectors, count, flags, out, out_flags);
        stream::sock_send(fd, vectors, count, flags, out);
        stream::sock_shutdown(fd, how);
        system::args_get(pointers, buffer);
        system::args_sizes_get(count, size);
        system::clock_res_get(clock, out);
        system::clock_time_get(clock, precision, out);
        system::environ_get(pointers, buffer);
        system::environ_sizes_get(count, size);
        system::proc_raise(signal);
        system::random_get(buffer, size);
        system::sched_yield();
    }
}

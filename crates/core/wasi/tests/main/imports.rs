//! The host's imports and the kinds of their arguments. The `wasi` fuzz target reads this list too.

/// `f` descriptor, `d` directory, `p` path and its length, `v` vectors and their count, `b` buffer and its length,
/// `a` address, `s` subscription, `n` flags, `L` 64 bits.
const PREVIEW1: &str = "args_get:aa args_sizes_get:aa clock_res_get:na clock_time_get:nLa environ_get:aa
    environ_sizes_get:aa fd_advise:fLLn fd_allocate:fLL fd_close:f fd_datasync:f fd_fdstat_get:fa
    fd_fdstat_set_flags:fn fd_fdstat_set_rights:fLL fd_filestat_get:fa fd_filestat_set_size:fL
    fd_filestat_set_times:fLLn fd_pread:fvLa fd_prestat_dir_name:fb fd_prestat_get:fa fd_pwrite:fvLa fd_read:fva
    fd_readdir:fbLa fd_renumber:ff fd_seek:fLna fd_sync:f fd_tell:fa fd_write:fva path_create_directory:dp
    path_filestat_get:dnpa path_filestat_set_times:dnpLLn path_link:dnpdp path_open:dnpnLLna path_readlink:dpba
    path_remove_directory:dp path_rename:dpdp path_symlink:pdp path_unlink_file:dp poll_oneoff:sana proc_raise:n
    random_get:b sched_yield: sock_accept:fna sock_recv:fvnaa sock_send:fvna sock_shutdown:fn";
const EXTENSION: &str = "access:pn duplicate:fa fstat:fa group_name:naa has_name:nb identity:aa real_path:paa
    replace_begin:pa replace_commit:f set_mode:pn set_times:pna spawn:pppnna stat:pna symlink:pp umask:
    user_name:naa wait:n";

/// The module, name and kinds of each.
pub fn imports() -> Vec<(&'static str, &'static str, &'static str)> {
    let lists = [("wasi_snapshot_preview1", PREVIEW1), ("pinfold", EXTENSION)].into_iter();
    let entries =
        lists.flat_map(|(from, list)| list.split_whitespace().map(move |entry| (from, entry)));
    let split = entries.map(|(from, entry)| (from, entry.split_once(':').unwrap()));
    split
        .map(|(from, (name, kinds))| (from, name, kinds))
        .collect()
}

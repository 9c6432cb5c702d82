//! How a call fails, and WASI preview 1's numbers for it. A guest learns an error number, and nothing else of the host.

use std::io::{self, ErrorKind};

use pinfold_gate::Halt;
use rustix::io::Errno;

use crate::process::Ending;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Fault {
    /// The guest is told, and goes on.
    Errno(Errno),
    End(Ending),
}

pub(crate) type Result<T = ()> = std::result::Result<T, Fault>;

impl From<Errno> for Fault {
    fn from(errno: Errno) -> Fault {
        Fault::Errno(errno)
    }
}

impl From<Halt> for Fault {
    fn from(halt: Halt) -> Fault {
        Fault::End(Ending::Halt(halt))
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Fault {
        Fault::Errno(Errno::from_io_error(&error).unwrap_or(match error.kind() {
            ErrorKind::AlreadyExists => Errno::EXIST,
            ErrorKind::BrokenPipe => Errno::PIPE,
            ErrorKind::InvalidInput => Errno::INVAL,
            ErrorKind::NotFound => Errno::NOENT,
            ErrorKind::PermissionDenied => Errno::ACCESS,
            ErrorKind::Unsupported => Errno::NOTSUP,
            _ => Errno::IO,
        }))
    }
}

const IO: u16 = 29;

/// The host's errors in WASI's order, which starts at 1.
#[rustfmt::skip]
const NUMBERED: [Errno; 75] = {
    use Errno as E;
    [
        E::TOOBIG, E::ACCESS, E::ADDRINUSE, E::ADDRNOTAVAIL, E::AFNOSUPPORT, E::AGAIN, E::ALREADY, E::BADF, E::BADMSG,
        E::BUSY, E::CANCELED, E::CHILD, E::CONNABORTED, E::CONNREFUSED, E::CONNRESET, E::DEADLK, E::DESTADDRREQ, E::DOM,
        E::DQUOT, E::EXIST, E::FAULT, E::FBIG, E::HOSTUNREACH, E::IDRM, E::ILSEQ, E::INPROGRESS, E::INTR, E::INVAL,
        E::IO, E::ISCONN, E::ISDIR, E::LOOP, E::MFILE, E::MLINK, E::MSGSIZE, E::MULTIHOP, E::NAMETOOLONG, E::NETDOWN,
        E::NETRESET, E::NETUNREACH, E::NFILE, E::NOBUFS, E::NODEV, E::NOENT, E::NOEXEC, E::NOLCK, E::NOLINK, E::NOMEM,
        E::NOMSG, E::NOPROTOOPT, E::NOSPC, E::NOSYS, E::NOTCONN, E::NOTDIR, E::NOTEMPTY, E::NOTRECOVERABLE, E::NOTSOCK,
        E::NOTSUP, E::NOTTY, E::NXIO, E::OVERFLOW, E::OWNERDEAD, E::PERM, E::PIPE, E::PROTO, E::PROTONOSUPPORT,
        E::PROTOTYPE, E::RANGE, E::ROFS, E::SPIPE, E::SRCH, E::STALE, E::TIMEDOUT, E::TXTBSY, E::XDEV,
    ]
};

pub(crate) fn to_wasi(errno: Errno) -> u16 {
    let mut numbered = (1..).zip(NUMBERED);
    (numbered.find(|(_, known)| *known == errno)).map_or(IO, |(number, _)| number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_those_of_the_specification() {
        let known = [
            (Errno::ACCESS, 2),
            (Errno::BADF, 8),
            (Errno::IO, IO),
            (Errno::NOENT, 44),
            (Errno::NOTSUP, 58),
            (Errno::XDEV, 75),
            (Errno::HOSTDOWN, IO),
        ];
        for (errno, number) in known {
            assert_eq!(to_wasi(errno), number, "{errno}");
        }
    }
}

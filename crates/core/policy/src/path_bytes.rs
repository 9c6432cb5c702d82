//! Serde for a path as bytes. Serde's own form refuses names that are not UTF-8.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub(crate) fn serialize<S: Serializer>(path: &Path, out: S) -> Result<S::Ok, S::Error> {
    path.as_os_str().as_bytes().serialize(out)
}

pub(crate) fn deserialize<'a, D: Deserializer<'a>>(input: D) -> Result<PathBuf, D::Error> {
    Vec::deserialize(input).map(|bytes| OsString::from_vec(bytes).into())
}

#[derive(Serialize, Deserialize)]
struct Bytes(#[serde(with = "self")] PathBuf);

/// The same for an `Option` or a `Vec` of paths.
pub(crate) mod many {
    use super::{Bytes, Deserialize, Deserializer, PathBuf, Serialize, Serializer};

    pub(crate) fn serialize<'a, S: Serializer>(
        paths: impl IntoIterator<Item = &'a PathBuf>,
        out: S,
    ) -> Result<S::Ok, S::Error> {
        paths
            .into_iter()
            .cloned()
            .map(Bytes)
            .collect::<Vec<_>>()
            .serialize(out)
    }

    pub(crate) fn deserialize<'a, D: Deserializer<'a>>(input: D) -> Result<Vec<PathBuf>, D::Error> {
        Ok(Vec::<Bytes>::deserialize(input)?
            .into_iter()
            .map(|it| it.0)
            .collect())
    }
}

pub(crate) mod optional {
    pub(crate) use super::many::serialize;
    use super::{Deserializer, PathBuf, many};

    pub(crate) fn deserialize<'a, D: Deserializer<'a>>(
        input: D,
    ) -> Result<Option<PathBuf>, D::Error> {
        Ok(many::deserialize(input)?.pop())
    }
}

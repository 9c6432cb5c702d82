//! A guest's memory. Every address that a guest hands over is checked here, and nowhere else.

use std::ops::Range;

use rustix::io::Errno;

use crate::errno::Result;

pub(crate) struct Guest<'a>(&'a mut [u8]);

fn range(address: u32, length: usize) -> Range<usize> {
    address as usize..(address as usize).saturating_add(length)
}

/// The address `distance` bytes further on.
pub(crate) fn after(address: u32, distance: usize) -> Result<u32> {
    Ok(u32::try_from(range(address, distance).end).map_err(|_| Errno::FAULT)?)
}

impl<'a> Guest<'a> {
    pub(crate) fn new(memory: &'a mut [u8]) -> Guest<'a> {
        Guest(memory)
    }

    pub(crate) fn bytes(&self, address: u32, length: u32) -> Result<&[u8]> {
        Ok((self.0.get(range(address, length as usize))).ok_or(Errno::FAULT)?)
    }

    pub(crate) fn bytes_mut(&mut self, address: u32, length: u32) -> Result<&mut [u8]> {
        Ok((self.0.get_mut(range(address, length as usize))).ok_or(Errno::FAULT)?)
    }

    /// The field `offset` bytes into the record at `address`.
    pub(crate) fn field<const N: usize>(&self, address: u32, offset: usize) -> Result<[u8; N]> {
        let rest = self.0.get(range(address, offset).end..);
        Ok(*rest.and_then(<[u8]>::first_chunk).ok_or(Errno::FAULT)?)
    }

    /// A place for a result. Take it before the work, so that a bad address loses nothing.
    pub(crate) fn slot<const N: usize>(&mut self, address: u32) -> Result<&mut [u8; N]> {
        let rest = self.0.get_mut(address as usize..);
        Ok(rest.and_then(<[u8]>::first_chunk_mut).ok_or(Errno::FAULT)?)
    }

    pub(crate) fn put(&mut self, address: u32, bytes: &[u8]) -> Result {
        let place = self.0.get_mut(range(address, bytes.len()));
        place.ok_or(Errno::FAULT)?.copy_from_slice(bytes);
        Ok(())
    }

    pub(crate) fn put_size(&mut self, address: u32, size: usize) -> Result {
        let size = u32::try_from(size).map_err(|_| Errno::OVERFLOW)?;
        self.put(address, &size.to_le_bytes())
    }

    /// Writes a record of 64-bit fields. Narrower ones are packed into them by the caller.
    pub(crate) fn put_words(&mut self, address: u32, words: &[u64]) -> Result {
        let place = self.0.get_mut(range(address, size_of_val(words)));
        let (fields, _) = place.ok_or(Errno::FAULT)?.as_chunks_mut();
        for (field, word) in fields.iter_mut().zip(words) {
            *field = word.to_le_bytes();
        }
        Ok(())
    }
}

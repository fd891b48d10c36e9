//! Keeps a body that is arriving. It counts against the allowance by the bytes that have come, and not by those that
//! the sender promised.

use baton_protocol::error::Result;

use super::share::Share;
use crate::platform::http::Body;

/// A body is read in pieces of about this size. Even a sender who has stalled holds one that is not yet counted.
pub const PIECE_BYTES: usize = 32 * 1024;

pub struct Inflow {
    share: Share,
    length: usize,
}

/// These bytes stay counted for as long as their share is kept.
pub struct Arrived {
    pub bytes: Vec<u8>,
    pub share: Share,
}

impl Inflow {
    pub fn new(share: Share, expected_bytes: Option<usize>) -> Self {
        share.edit(|holding| holding.expected_bytes = expected_bytes).ok();
        Self { share, length: 0 }
    }

    pub fn length(&self) -> usize {
        self.length
    }

    /// Notes that the sender is not stalling, even if what it sent is not kept.
    pub fn note_received(&self, bytes: usize) -> Result<()> {
        self.share.edit(|holding| holding.state = holding.state.after_moving(bytes, self.share.host.now()))
    }

    /// The next piece is not read until this returns, so a sender is slowed down while there is no room.
    pub async fn append(&mut self, mut piece: Vec<u8>) -> Result<()> {
        piece.shrink_to_fit();
        self.length += piece.len();
        if self.length > self.share.edit(|holding| holding.bytes)? {
            self.share.resize(self.length).await?;
        }
        self.share.edit(|holding| holding.pieces.push_back(piece))
    }

    pub fn cut_to(&mut self, length: usize) -> Result<()> {
        if length >= self.length {
            return Ok(());
        }
        self.share.edit(|holding| {
            while self.length > length
                && let Some(mut last) = holding.pieces.pop_back()
            {
                self.length -= last.len();
                last.truncate(length.saturating_sub(self.length));
                self.length += last.len();
                holding.pieces.extend(Some(last).filter(|last| !last.is_empty()));
            }
        })?;
        self.share.try_resize(length);
        Ok(())
    }

    pub fn finish(self) -> Result<Arrived> {
        let mut pieces = Vec::from(self.share.edit(|holding| std::mem::take(&mut holding.pieces))?);
        let bytes = if pieces.len() == 1 { pieces.pop().unwrap_or_default() } else { pieces.concat() };
        self.share.put_in_use();
        Ok(Arrived { bytes, share: self.share })
    }
}

/// Reads the whole of another server's reply, or a little more than `limit` bytes of it.
pub async fn read(share: Share, body: &mut Body, limit: usize) -> Result<Arrived> {
    let mut inflow = Inflow::new(share, None);
    while inflow.length <= limit
        && let Some(piece) = body.next_piece(PIECE_BYTES.min(limit - inflow.length + 1)).await?
    {
        inflow.note_received(piece.len())?;
        inflow.append(piece).await?;
    }
    inflow.finish()
}

//! Sends what is large a slice at a time. The rest stays counted against the allowance until its turn comes, and is
//! thrown away if the receiver stalls while others need the room.

use std::collections::VecDeque;

use baton_protocol::error::Result;
use futures::{StreamExt, stream};

use super::share::{SMALL_BYTES, Share};
use crate::platform::http::{Chunks, Payload};
use crate::platform::store::PIECE_BYTES;

/// A stored file is sent a piece at a time, at one offset of a parcel's text.
pub struct Enclosure {
    pub at: usize,
    pub length: u64,
    pub pieces: Box<dyn Iterator<Item = Result<Vec<u8>>>>,
}

/// A parcel is text to send, with stored files to be put in it.
#[derive(Default)]
pub struct Parcel {
    pub text: Vec<u8>,
    pub files: Vec<Enclosure>,
}

impl Parcel {
    pub fn of_text(text: impl Into<Vec<u8>>) -> Self {
        Self { text: text.into(), files: Vec::new() }
    }

    /// Gives the most that is in memory while the parcel is sent.
    pub fn held_bytes(&self) -> usize {
        let largest_file = self.files.iter().map(|file| file.length).max().unwrap_or_default();
        self.text.len() + largest_file.min(PIECE_BYTES as u64) as usize
    }

    pub fn length(&self) -> u64 {
        self.text.len() as u64 + self.files.iter().map(|file| file.length).sum::<u64>()
    }
}

/// In the share's queue of pieces, an empty one marks the place of the first of `files`.
pub struct Outflow {
    share: Share,
    files: VecDeque<Enclosure>,
    /// This much of the first piece has been taken.
    taken_bytes: usize,
}

impl Outflow {
    pub fn new(share: Share) -> Self {
        Self { share, files: VecDeque::new(), taken_bytes: 0 }
    }

    /// Queues a parcel, once the last has been taken. The share should already be large enough, or else the parcel
    /// waits for room in memory.
    pub async fn queue(&mut self, mut parcel: Parcel) -> Result<()> {
        // The allowance counts only the text, and a buffer that grew by doubling can hold as much again.
        if parcel.text.len() > SMALL_BYTES {
            parcel.text.shrink_to_fit();
        }
        self.share.resize(parcel.held_bytes()).await?;
        let Parcel { mut text, files } = parcel;
        self.share.edit(|holding| {
            for file in files.into_iter().rev() {
                push_front(&mut holding.pieces, text.split_off(file.at.min(text.len())));
                text.shrink_to_fit();
                holding.pieces.push_front(Vec::new());
                self.files.push_front(file);
            }
            push_front(&mut holding.pieces, text);
        })
    }

    /// Once all that was queued has been taken, this gives None, and the share is empty again.
    fn next_slice(&mut self) -> Result<Option<Vec<u8>>> {
        self.share.edit(|holding| {
            while holding.pieces.front().is_some_and(Vec::is_empty) {
                if let Some(piece) = self.files.front_mut().and_then(|file| file.pieces.next()) {
                    push_front(&mut holding.pieces, piece?);
                } else {
                    self.files.pop_front();
                    holding.pieces.pop_front();
                }
            }
            let Some(piece) = holding.pieces.front() else {
                holding.bytes = 0;
                return Ok(None);
            };
            if holding.bytes > 0 {
                holding.state = holding.state.renewed(self.share.host.now());
            }
            if piece.len() <= SMALL_BYTES {
                return Ok(holding.pieces.pop_front());
            }
            let slice = piece.chunks(SMALL_BYTES).nth(self.taken_bytes / SMALL_BYTES).map(<[u8]>::to_vec);
            self.taken_bytes += SMALL_BYTES;
            if self.taken_bytes >= piece.len() {
                self.taken_bytes = 0;
                holding.pieces.pop_front();
            }
            Ok(slice)
        })?
    }

    /// Sends what is queued, and then the parcels that `next_parcel` makes from `source`. Each is made only when the
    /// last has been taken.
    pub fn into_chunks<Source: 'static>(
        self,
        source: Source,
        next_parcel: impl AsyncFn(&mut Source, &Share) -> Result<Option<Parcel>> + Copy + 'static,
    ) -> Chunks {
        let next = move |(mut outflow, mut source): (Self, Source)| async move {
            loop {
                if let Some(slice) = outflow.next_slice()? {
                    return Ok(Some((slice, (outflow, source))));
                }
                let Some(parcel) = next_parcel(&mut source, &outflow.share).await? else { return Ok(None) };
                outflow.queue(parcel).await?;
            }
        };
        stream::try_unfold((self, source), next).boxed_local()
    }
}

fn push_front(pieces: &mut VecDeque<Vec<u8>>, piece: Vec<u8>) {
    if !piece.is_empty() {
        pieces.push_front(piece);
    }
}

/// Gives the payload that sends one parcel.
pub async fn payload(share: Share, parcel: Parcel) -> Result<Payload> {
    if parcel.files.is_empty() && parcel.text.len() <= SMALL_BYTES {
        return Ok(Payload::Bytes(parcel.text));
    }
    let length = Some(parcel.length());
    let mut outflow = Outflow::new(share);
    outflow.queue(parcel).await?;
    Ok(Payload::Stream { chunks: outflow.into_chunks((), async |(), _| Ok(None)), length })
}

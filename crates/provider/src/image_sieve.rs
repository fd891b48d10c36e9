//! Takes large generated images out of a stream before it is parsed. An event would otherwise be copied several times,
//! and the last event repeats every image, so that two large ones would pass the limit on its size.

use baton_protocol::digest::Checksum;
use baton_protocol::limits;
use memchr::memmem;

use crate::assembly::Assembly;

/// Within a JSON string a quote is escaped, so these bytes can only be the name of a field.
const NAMES: [(&[u8], Field); 2] = [(br#""result":"#, Field::Image), (br#""partial_image_b64":"#, Field::Preview)];
const LONGEST_NAME_BYTES: usize = 20;
const LARGE_BYTES: usize = 64 * 1024;
const MOST_BYTES: usize = limits::GENERATED_FILE_BYTES.div_ceil(3) * 4;
/// The reader finds this and the image's number where the image was. Base64 has no colon.
const STAND_IN: &str = "image:";

pub fn number_in(result: &str) -> Option<usize> {
    result.strip_prefix(STAND_IN)?.parse().ok()
}

#[derive(Default)]
pub struct ImageSieve {
    place: Place,
    /// A name may be split between two pieces, so this has the last few bytes that were passed on.
    tail: Vec<u8>,
    /// These are the images so far, with their numbers.
    known: Vec<(Checksum, usize)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Image,
    /// Baton shows no previews, so their data is dropped.
    Preview,
}

#[derive(Default)]
enum Place {
    #[default]
    Elsewhere,
    AfterName(Field),
    InPreview,
    /// The pieces are let go once their length is past the limit.
    InBase64 {
        pieces: Vec<Vec<u8>>,
        length: usize,
    },
}

/// The decoder is given these bytes in place of those that were taken.
pub enum Passed<'a> {
    Unchanged(&'a [u8]),
    Replaced(Vec<u8>),
}

impl ImageSieve {
    pub fn held_bytes(&self) -> usize {
        match self.place {
            Place::InBase64 { length, .. } if length <= MOST_BYTES => length,
            _ => 0,
        }
    }

    /// Forgets half an event, before the stream is resumed.
    pub fn reconnect(&mut self) {
        self.place = Place::Elsewhere;
        self.tail.clear();
    }

    /// Takes some bytes from the front of `rest`. It stops after a name, so that the decoder has read all earlier
    /// events by the time that it must say whether it `expects_image`.
    pub fn sift<'a>(&mut self, rest: &mut &'a [u8], expects_image: bool, assembly: &mut Assembly) -> Passed<'a> {
        let length = match &mut self.place {
            Place::Elsewhere => self.find_name(rest),
            Place::AfterName(field) => {
                self.place = match (rest.first(), *field) {
                    (Some(b' '), field) => Place::AfterName(field),
                    (Some(b'"'), Field::Preview) => Place::InPreview,
                    (Some(b'"'), Field::Image) if expects_image => Place::InBase64 { pieces: Vec::new(), length: 0 },
                    _ => Place::Elsewhere,
                };
                1
            }
            Place::InPreview => {
                *rest = rest.get(base64_length(rest)..).unwrap_or_default();
                if !rest.is_empty() {
                    self.place = Place::Elsewhere;
                }
                0
            }
            Place::InBase64 { pieces, length } => {
                let run = base64_length(rest);
                pieces.extend(rest.split_off(..run).map(<[u8]>::to_vec));
                *length += run;
                if *length > MOST_BYTES {
                    pieces.clear();
                }
                return Passed::Replaced(rest.first().map(|next| self.end_base64(*next, assembly)).unwrap_or_default());
            }
        };
        Passed::Unchanged(rest.split_off(..length).unwrap_or_default())
    }

    /// Gives the length up to the end of the next name, or else of all the bytes.
    fn find_name(&mut self, bytes: &[u8]) -> usize {
        let carried = self.tail.len();
        self.tail.extend(bytes.iter().take(LONGEST_NAME_BYTES));
        let split_name = first_name(&self.tail).map(|(end, field)| (end.saturating_sub(carried), field));
        if let Some((end, field)) = split_name.or_else(|| first_name(bytes)) {
            self.tail.clear();
            self.place = Place::AfterName(field);
            return end;
        }
        self.tail.truncate(carried);
        self.tail.extend(bytes.get(bytes.len().saturating_sub(LONGEST_NAME_BYTES)..).unwrap_or_default());
        self.tail.drain(..self.tail.len().saturating_sub(LONGEST_NAME_BYTES));
        bytes.len()
    }

    /// A small image, or a string that is not plain base64, is passed on after all.
    fn end_base64(&mut self, next: u8, assembly: &mut Assembly) -> Vec<u8> {
        let Place::InBase64 { pieces, length } = std::mem::take(&mut self.place) else { return Vec::new() };
        if length <= MOST_BYTES && (length < LARGE_BYTES || next != b'"') {
            return pieces.concat();
        }
        let base64 = String::from_utf8(pieces.concat()).unwrap_or_default();
        let checksum = Checksum::of([base64.as_str()]);
        let number = match self.known.iter().find(|(known, _)| *known == checksum) {
            Some((_, number)) => *number,
            None => {
                let number = assembly.add_image("image/png".to_owned(), base64);
                self.known.push((checksum, number));
                number
            }
        };
        format!("{STAND_IN}{number}").into_bytes()
    }
}

/// Gives the offset at which the first name ends.
fn first_name(bytes: &[u8]) -> Option<(usize, Field)> {
    let found = NAMES.into_iter().filter_map(|(name, field)| Some((memmem::find(bytes, name)? + name.len(), field)));
    found.min_by_key(|(end, _)| *end)
}

fn base64_length(bytes: &[u8]) -> usize {
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=');
    bytes.iter().position(|byte| !is_base64(byte)).unwrap_or(bytes.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sifted(stream: &str, piece_bytes: usize, expects_image: bool) -> (String, Vec<usize>) {
        let (mut sieve, mut assembly, mut passed) = (ImageSieve::default(), Assembly::default(), Vec::new());
        for mut piece in stream.as_bytes().chunks(piece_bytes) {
            while !piece.is_empty() {
                match sieve.sift(&mut piece, expects_image, &mut assembly) {
                    Passed::Unchanged(bytes) => passed.extend(bytes),
                    Passed::Replaced(bytes) => passed.extend(bytes),
                }
            }
        }
        (String::from_utf8(passed).unwrap(), assembly.images.iter().map(|image| image.base64.len()).collect())
    }

    #[test]
    fn takes_out_each_large_image_once_and_nothing_else_however_the_stream_is_split() {
        let [first, second] = ["A".repeat(LARGE_BYTES), "B".repeat(LARGE_BYTES + 4)];
        let kept =
            format!(r#"{{"result":null}} {{"result":"AAAA"}} {{"result":"{first} words"}} "\"result\":\"{first}\"""#);
        let stream = |first: &str, second: &str| {
            format!(r#"{{"result":"{first}"}} {kept} [{{"result": "{first}"}},{{"result":"{second}"}}]"#)
        };
        let whole = stream(&first, &second);
        for piece_bytes in (1..20).chain([4096, 1 << 20]) {
            assert!(
                sifted(&whole, piece_bytes, true) == (stream("image:0", "image:1"), vec![first.len(), second.len()])
            );
        }
        assert_eq!(sifted(r#"{"partial_image_b64":"AAAA"}"#, 3, true).0, r#"{"partial_image_b64":""}"#);
        assert!(sifted(&whole, 4096, false) == (whole, Vec::new()));
    }
}

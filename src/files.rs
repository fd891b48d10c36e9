//! Attachments and generated files. They are kept as base64, the form that requests need.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use baton_protocol::digest::Checksum;
use baton_protocol::error::{Error, Result};
use baton_protocol::event::FileInfo;
use baton_protocol::ids::FileId;
use baton_protocol::json;
use baton_provider::item::StoredFile;
use serde::{Deserialize, Serialize};

use crate::allowance::Share;
use crate::allowance::outflow::{self, Enclosure, Parcel};
use crate::platform::Host;
use crate::platform::http::{Response, url_component};
use crate::platform::store::{Batch, Store};
use crate::reply;

pub const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
pub const PDF: &str = "application/pdf";
const BINARY: &str = "application/octet-stream";
const DATA: &str = "data/";

/// This is a file's row. Its data is in another row, so that listing or checking a file never reads that.
#[derive(Clone, Serialize, Deserialize)]
pub struct File {
    #[serde(rename = "info")]
    description: Description,
    #[serde(rename = "length")]
    base64_length: u64,
    /// This tells that two uploads are the same file. A file from format 1 has none.
    #[serde(default)]
    checksum: Option<Checksum>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Description {
    file_id: FileId,
    filename: String,
    media_type: String,
    bytes: u64,
}

/// This is base64 that has been checked, and so is safe to splice into JSON as it is.
pub struct Base64<'a>(Cow<'a, str>);

impl<'a> Base64<'a> {
    pub fn encode(bytes: &[u8]) -> Self {
        Self(BASE64_STANDARD.encode(bytes).into())
    }

    /// Takes wrapped lines and missing padding, as command-line tools leave them.
    pub fn check(text: Cow<'a, str>) -> Option<Self> {
        let decodes = |text: &str| {
            let mut scratch = [0; 3 * 1024];
            let is_padded_early = text.trim_end_matches('=').contains('=');
            let mut pieces = text.as_bytes().chunks(4 * 1024);
            !text.is_empty()
                && !is_padded_early
                && pieces.all(|piece| BASE64_STANDARD.decode_slice(piece, &mut scratch).is_ok())
        };
        if decodes(&text) {
            return Some(Self(text));
        }
        let mut tidy = text.into_owned();
        tidy.retain(|character| !character.is_ascii_whitespace());
        let padding = tidy.len().next_multiple_of(4) - tidy.len();
        tidy.reserve_exact(padding);
        tidy.extend(std::iter::repeat_n('=', padding));
        decodes(&tidy).then(|| Self(tidy.into()))
    }

    /// Gives the bytes that it takes besides those of the text that it was read from.
    pub fn copied_bytes(&self) -> usize {
        if let Cow::Owned(copy) = &self.0 { copy.len() } else { 0 }
    }

    /// Gives the type that the first bytes show, since browsers label a file by its name alone.
    fn evident_type(&self) -> Option<&'static str> {
        match BASE64_STANDARD.decode(json::cut(&self.0, 16)).ok()?.as_slice() {
            [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
            [0xFF, 0xD8, 0xFF, ..] => Some("image/jpeg"),
            [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P'] => Some("image/webp"),
            [b'%', b'P', b'D', b'F', b'-', ..] => Some(PDF),
            // These are HEIC or AVIF, BMP, and TIFF, which providers refuse under any label.
            [0, 0, _, _, b'f', b't', b'y', b'p', ..]
            | [b'B', b'M', _, _, _, _, 0, 0, 0, 0, ..]
            | [b'I', b'I', b'*', 0, ..]
            | [b'M', b'M', 0, b'*', ..] => Some(BINARY),
            _ => None,
        }
    }
}

fn key(id: &FileId) -> String {
    format!("file/{id}")
}

fn data_key(id: &FileId) -> String {
    format!("{DATA}{id}")
}

impl File {
    pub fn new(host: &dyn Host, filename: Option<&str>, media_type: &str, data: &Base64) -> Self {
        let media_type = data.evident_type().unwrap_or(media_type);
        let mut known = IMAGE_TYPES.into_iter().chain([PDF, "text/csv", "text/plain", "application/json"]);
        let media_type = known.find(|known| *known == media_type).unwrap_or(BINARY);
        let name = filename.and_then(|name| name.rsplit(['/', '\\']).next()).unwrap_or_default();
        let filename = match json::cut(name.replace(char::is_control, "").trim(), 200) {
            "" => media_type.replace("application", "file").replace('/', "."),
            name => name.to_owned(),
        };
        let description = Description {
            file_id: FileId::new(format!("file_{}", host.nonce())),
            filename,
            media_type: media_type.to_owned(),
            bytes: data.0.trim_end_matches('=').len() as u64 * 3 / 4,
        };
        Self { description, base64_length: data.0.len() as u64, checksum: Some(Checksum::of([&*data.0])) }
    }

    pub fn load(store: &Store, id: &FileId) -> Result<Option<Self>> {
        if id.as_str().len() <= 64 { store.get(&key(id)) } else { Ok(None) }
    }

    pub fn save<'a>(&self, batch: &mut Batch<'a>, data: &'a Base64) {
        batch.put(&key(self.id()), self);
        batch.put_bytes(&data_key(self.id()), data.0.as_bytes());
    }

    pub fn id(&self) -> &FileId {
        &self.description.file_id
    }

    pub fn bytes(&self) -> u64 {
        self.description.bytes
    }

    pub fn checksum(&self) -> Option<&Checksum> {
        self.checksum.as_ref()
    }

    pub fn info(&self) -> FileInfo {
        let Description { file_id, filename, media_type, bytes } = self.description.clone();
        FileInfo { file_id, filename, media_type, bytes }
    }

    pub fn stored(&self) -> StoredFile {
        StoredFile {
            key: data_key(self.id()),
            length: self.base64_length,
            media_type: self.description.media_type.clone(),
        }
    }

    /// Whatever a model or a user put in the file, the browser must not run it as a page of this origin.
    pub async fn serve(&self, store: &Store, share: Share) -> Result<Response> {
        let Description { filename, media_type, bytes, .. } = &self.description;
        let decode = |piece: Result<Vec<u8>>| BASE64_STANDARD.decode(piece?).map_err(Error::unavailable);
        let pieces = Box::new(store.pieces(&data_key(self.id())).map(decode));
        let parcel = Parcel { text: Vec::new(), files: vec![Enclosure { at: 0, length: *bytes, pieces }] };
        let disposition = if IMAGE_TYPES.contains(&media_type.as_str()) { "inline" } else { "attachment" };
        let disposition = format!("{disposition}; filename*=UTF-8''{}", url_component(filename));
        let headers = [
            ("content-type", media_type.as_str()),
            ("content-disposition", &disposition),
            ("content-security-policy", "sandbox; default-src 'none'"),
            ("x-content-type-options", "nosniff"),
            ("cache-control", "private, no-store"),
        ];
        Ok(reply::with_headers(Response::new(outflow::payload(share, parcel).await?), headers))
    }
}

/// Has a file's base64 put into a parcel's text at this offset.
pub fn enclose(store: &Store, file: &StoredFile, at: usize) -> Enclosure {
    Enclosure { at, length: file.length, pieces: Box::new(store.pieces(&file.key)) }
}

pub fn media_type_of(filename: &str) -> &'static str {
    match filename.rsplit('.').next().unwrap_or_default().to_lowercase().as_str() {
        "png" => "image/png",
        "jpg" | "jpeg" => "image/jpeg",
        "gif" => "image/gif",
        "webp" => "image/webp",
        "pdf" => PDF,
        "csv" => "text/csv",
        "txt" | "md" => "text/plain",
        "json" => "application/json",
        _ => BINARY,
    }
}

pub fn id_of(file: &StoredFile) -> FileId {
    FileId::new(file.key.trim_start_matches(DATA))
}

/// Gives the number of bytes that the file had.
pub fn delete(store: &Store, batch: &mut Batch, id: &FileId) -> Result<u64> {
    batch.delete(&key(id))?;
    batch.delete(&data_key(id))?;
    size_of(store, id)
}

pub fn size_of(store: &Store, id: &FileId) -> Result<u64> {
    Ok(File::load(store, id)?.map_or(0, |file| file.bytes()))
}

//! Writes a request's JSON by hand, so that a stored file of many megabytes is never copied into it.

use serde::Serialize;
use serde_json::{Map, Value};

use crate::item::{Media, StoredFile};

/// To send the body, send each piece of text followed by its file's base64, and then the rest.
#[derive(PartialEq)]
pub struct RequestBody {
    pub before_files: Vec<(Vec<u8>, StoredFile)>,
    pub rest: Vec<u8>,
}

impl RequestBody {
    pub fn length(&self) -> u64 {
        let pieces = self.before_files.iter().map(|(text, file)| text.len() as u64 + file.length);
        pieces.sum::<u64>() + self.rest.len() as u64
    }
}

#[derive(Default)]
pub(crate) struct Writer {
    before_files: Vec<(Vec<u8>, StoredFile)>,
    text: Vec<u8>,
}

impl Writer {
    /// Opens the request object with `fields`, and then opens the list `name`.
    pub fn open(fields: Map<String, Value>, name: &str) -> Self {
        let mut writer = Self::default();
        writer.json(&fields).reopen().next().json(name).raw(":[");
        writer
    }

    pub fn raw(&mut self, json: &str) -> &mut Self {
        self.text.extend_from_slice(json.as_bytes());
        self
    }

    pub fn json(&mut self, value: &(impl Serialize + ?Sized)) -> &mut Self {
        serde_json::to_writer(&mut self.text, value).ok();
        self
    }

    /// Takes back the closing brace of the object just written.
    pub fn reopen(&mut self) -> &mut Self {
        self.text.pop();
        self
    }

    /// Writes a comma, unless this is the first member.
    pub fn next(&mut self) -> &mut Self {
        if matches!(self.text.last(), Some(b'[' | b'{')) { self } else { self.raw(",") }
    }

    /// Leaves a gap for the file's base64, in a JSON string that begins with `prefix`.
    pub fn file(&mut self, prefix: &str, file: &StoredFile) -> &mut Self {
        self.raw("\"").raw(prefix);
        self.before_files.push((std::mem::take(&mut self.text), file.clone()));
        self.raw("\"")
    }

    pub fn url(&mut self, media: &Media) -> &mut Self {
        match media {
            Media::Url(url) => self.json(url),
            Media::Stored(file) => self.file(&format!("data:{};base64,", file.media_type), file),
        }
    }

    pub fn finish(mut self) -> RequestBody {
        self.raw("]}");
        RequestBody { before_files: self.before_files, rest: self.text }
    }
}

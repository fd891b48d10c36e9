//! Writes a request's JSON by hand, so that a stored file of many megabytes is never copied into it.

use std::io::Write;
use std::iter;

use json_escape::escape_str;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::item::{Item, Media, StoredFile};

/// To send the body, send its text with each file's base64 put in at the offset that comes with the file.
#[derive(PartialEq)]
pub struct RequestBody {
    pub text: Vec<u8>,
    pub files: Vec<(usize, StoredFile)>,
}

#[derive(Default)]
pub(crate) struct Writer {
    text: Vec<u8>,
    files: Vec<(usize, StoredFile)>,
}

impl Writer {
    /// Opens the request object with `fields`, and then opens the list `name`. It makes room for the Items at once,
    /// because a buffer that grew by doubling would take up to three times their size.
    pub fn open(fields: Map<String, Value>, name: &str, items: &[Item]) -> Self {
        let mut writer = Self::default();
        writer.json(&fields).reopen().next().json(name).raw(":[");
        writer.text.reserve(items.iter().map(Item::request_bytes).sum());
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

    /// Writes the texts as one JSON string, without first making a copy of them all.
    pub fn joined(&mut self, texts: &[&str], separator: &str) -> &mut Self {
        self.raw("\"");
        for (separator, text) in iter::once("").chain(iter::repeat(separator)).zip(texts) {
            write!(self.text, "{}{}", escape_str(separator), escape_str(text)).ok();
        }
        self.raw("\"")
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
        self.files.push((self.text.len(), file.clone()));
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
        RequestBody { text: self.text, files: self.files }
    }
}

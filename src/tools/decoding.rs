//! Turns the bytes of a tool's reply into text.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};

/// A browser looks this far into a page for the encoding that the page itself declares.
const DECLARATION_BYTES: usize = 1024;
const BINARY_TYPES: [&str; 6] = ["image/", "audio/", "video/", "font/", "application/pdf", "application/zip"];
/// A type that ends in one of these is text, though it is not under `text/`.
const TEXT_ENDINGS: [&str; 10] =
    ["csv", "tab-separated-values", "tsv", "json", "jsonl", "yaml", "toml", "javascript", "sql", "urlencoded"];

/// Gives None if the bytes are not text. A byte order mark outranks a declared encoding.
pub fn text<'a>(content_type: &str, bytes: &'a [u8]) -> Option<Cow<'a, str>> {
    let media_type = media_type(content_type);
    let is_markup = media_type.ends_with("xml") || media_type.ends_with("html");
    if !is_markup && BINARY_TYPES.iter().any(|binary| media_type.starts_with(binary)) {
        return None;
    }
    let declared = named_after("charset=", content_type).or_else(|| is_markup.then(|| declared_within(bytes))?);
    let claims_to_be_text =
        is_markup || media_type.starts_with("text/") || TEXT_ENDINGS.iter().any(|ending| media_type.ends_with(ending));
    let guess = || if claims_to_be_text && has_only_stray_bytes(bytes) { WINDOWS_1252 } else { UTF_8 };
    let (text, ..) = declared.unwrap_or_else(guess).decode(bytes);

    // Servers label files as text, and text as `application/octet-stream`, so the content has the last word.
    let is_noise = |it: &char| match it {
        '\0'..='\x08' | '\x0E'..='\x1A' => true,
        &char::REPLACEMENT_CHARACTER => !claims_to_be_text,
        _ => false,
    };
    let is_noisy = text.chars().filter(is_noise).count() > 1 + text.chars().count() / 20;
    (!is_noisy).then_some(text)
}

/// Latin-1 has bytes beyond ASCII, and none of them forms a character of UTF-8. A last character that was cut in half
/// is no evidence of it.
fn has_only_stray_bytes(bytes: &[u8]) -> bool {
    let has_stray = str::from_utf8(bytes).is_err_and(|error| error.error_len().is_some());
    has_stray && bytes.utf8_chunks().all(|chunk| chunk.valid().is_ascii())
}

pub fn media_type(content_type: &str) -> String {
    content_type.split(';').next().unwrap_or_default().trim().to_lowercase()
}

fn declared_within(markup: &[u8]) -> Option<&'static Encoding> {
    let head = String::from_utf8_lossy(markup.get(..DECLARATION_BYTES).unwrap_or(markup)).to_lowercase();
    let declared = head.split('<').find_map(|tag| match tag.split_once('>')?.0 {
        tag if tag.starts_with("?xml") => named_after("encoding=", tag),
        tag if tag.starts_with("meta") => named_after("charset=", tag),
        _ => None,
    });
    // A declaration that could be read as ASCII is wrong if it says UTF-16, and this gives UTF-8 for that.
    declared.map(Encoding::output_encoding)
}

fn named_after(key: &str, text: &str) -> Option<&'static Encoding> {
    let text = text.to_lowercase();
    let label =
        text.split_once(key)?.1.trim_start_matches(['"', '\'', ' ']).split(['"', '\'', ' ', ';', '/']).next()?;
    Encoding::for_label_no_replacement(label.as_bytes())
}

//! Keeps other people's JSON as text, since Baton only passes it on and a tree of it could be a hundred times larger.

use std::fmt;
use std::marker::PhantomData;

use schemars::JsonSchema;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::decimal::Decimal;
use crate::lexer::{Outline, Token, tokens};
use crate::{json, limits, surrogates};

/// This is valid JSON. What Baton makes of it is on one line, as an event and a row of the log must be.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline, description = "")]
pub struct RawJson(Box<RawValue>);

impl PartialEq for RawJson {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

impl RawJson {
    pub fn of(value: &impl Serialize) -> Self {
        Self(RawValue::from_string(json::text(value)).unwrap_or_default())
    }

    /// Takes a tool's output as JSON if any client can read it as that, and otherwise as a string.
    pub fn json_or_string(text: &str) -> Self {
        let is_infinite = |(token, text)| token == Token::Scalar && as_str(text).parse().is_ok_and(f64::is_infinite);
        let is_readable = |_: &&RawValue| {
            Outline::of(text.as_bytes()).depth <= limits::JSON_DEPTH
                && !tokens(text.as_bytes()).any(is_infinite)
                && surrogates::next_lone_half(text.as_bytes(), 0).is_none()
        };
        match serde_json::from_str(text).ok().filter(is_readable) {
            Some(json) => rewritten(json, |_| false),
            None => Self::of(&text),
        }
    }

    pub fn text(&self) -> &str {
        self.0.get()
    }

    /// Gives a string as it is, and anything else as JSON without spaces.
    pub fn plain(&self) -> String {
        serde_json::from_str(self.text()).unwrap_or_else(|_| rewritten(&self.0, |_| false).text().to_owned())
    }

    /// JSON that is too large for a tree comes as a string.
    pub fn to_tree(&self) -> Value {
        json::foreign_or_string(self.text())
    }

    /// Turns each number that JavaScript would round into a string of its digits, for a client whose parser is not ours.
    pub fn for_javascript(&self) -> Self {
        let is_number = |scalar: &str| scalar.ends_with(|last: char| last.is_ascii_digit());
        rewritten(&self.0, |scalar| is_number(scalar) && !Decimal::parse(scalar).is_some_and(|it| it.fits_a_double()))
    }
}

/// A token ends at an ASCII character, so a token of valid text is valid text.
fn as_str(token: &[u8]) -> &str {
    str::from_utf8(token).unwrap_or_default()
}

/// Leaves out spaces and the needless escapes that would cost a model tokens. It also puts quotes around the scalars that need them.
fn rewritten(json: &RawValue, needs_quotes: impl Fn(&str) -> bool) -> RawJson {
    let mut rewritten = String::with_capacity(json.get().len());
    for (token, text) in tokens(json.get().as_bytes()) {
        match (token, as_str(text)) {
            (Token::Space, _) => {}
            (Token::Scalar, scalar) if needs_quotes(scalar) => rewritten.extend(["\"", scalar, "\""]),
            (Token::String, string) if string.contains("\\u") => {
                rewritten
                    .push_str(&serde_json::from_str::<String>(string).map_or(string.to_owned(), |it| json::text(&it)));
            }
            (_, text) => rewritten.push_str(text),
        }
    }
    RawJson(RawValue::from_string(rewritten).unwrap_or_default())
}

/// Within a tagged enum serde has lost the text, so it is written again from a tree.
pub(crate) fn by_way_of_tree<'de, D: Deserializer<'de>>(field: D) -> Result<RawJson, D::Error> {
    Value::deserialize(field).map(|value| RawJson::of(&value))
}

pub(crate) fn optional_by_way_of_tree<'de, D: Deserializer<'de>>(field: D) -> Result<Option<RawJson>, D::Error> {
    Ok(Option::<Value>::deserialize(field)?.as_ref().map(RawJson::of))
}

/// Visits the items of a list, or the fields of an object, without collecting them. An item has no name.
/// It gives None for any other value.
pub fn for_each_member<'a>(json: &'a RawValue, visit: &mut dyn FnMut(Option<&str>, &'a RawValue)) -> Option<()> {
    struct Members<'a, 'visit>(&'visit mut dyn FnMut(Option<&str>, &'a RawValue));

    impl<'a> Visitor<'a> for Members<'a, '_> {
        type Value = ();

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("a list or an object")
        }

        fn visit_seq<A: SeqAccess<'a>>(self, mut items: A) -> Result<(), A::Error> {
            while let Some(item) = items.next_element()? {
                self.0(None, item);
            }
            Ok(())
        }

        fn visit_map<A: MapAccess<'a>>(self, mut fields: A) -> Result<(), A::Error> {
            while let Some((name, value)) = fields.next_entry::<String, _>()? {
                self.0(Some(&name), value);
            }
            Ok(())
        }
    }

    let mut reader = serde_json::Deserializer::from_str(json.get());
    match json.get().starts_with('[') {
        true => reader.deserialize_seq(Members(visit)).ok(),
        false => reader.deserialize_map(Members(visit)).ok(),
    }
}

/// Reads a list, but keeps no more than one item beyond `most`. That is enough for the caller to refuse it.
pub(crate) struct ShortList<T> {
    most: usize,
    item: PhantomData<T>,
}

impl<T> ShortList<T> {
    pub fn of_at_most(most: usize) -> Self {
        Self { most, item: PhantomData }
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for ShortList<T> {
    type Value = Vec<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Vec<T>, A::Error> {
        let mut kept = Vec::new();
        while kept.len() <= self.most {
            let Some(item) = items.next_element()? else { return Ok(kept) };
            kept.push(item);
        }
        while items.next_element::<IgnoredAny>()?.is_some() {}
        Ok(kept)
    }
}

impl<'de, T: Deserialize<'de>> DeserializeSeed<'de> for ShortList<T> {
    type Value = Vec<T>;

    fn deserialize<D: Deserializer<'de>>(self, list: D) -> Result<Vec<T>, D::Error> {
        list.deserialize_seq(self)
    }
}

#[cfg(test)]
mod tests {
    use super::RawJson;

    #[test]
    fn an_output_is_put_on_one_line_or_else_is_a_string() {
        let shown = |text: &str| RawJson::json_or_string(text).text().to_owned();
        assert_eq!(shown(" {\n \"a b\": [1.10, true]\r\n}\n"), r#"{"a b":[1.10,true]}"#);
        let too_deep = "[".repeat(65) + &"]".repeat(65);
        for text in ["not\nJSON", "[1e999]", r#""\ud83d""#, &too_deep] {
            assert_eq!(shown(text), serde_json::to_string(text).unwrap());
        }
    }

    #[test]
    fn javascript_gets_a_string_for_each_number_that_it_would_round() {
        let json = RawJson::json_or_string(r#"[89014103211118510721,1.5,true,"89014103211118510721"]"#);
        assert_eq!(json.for_javascript().text(), r#"["89014103211118510721",1.5,true,"89014103211118510721"]"#);
    }
}

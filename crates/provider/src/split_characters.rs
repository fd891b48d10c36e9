//! Joins a character that a server has split between two events, with one of its two JSON escapes in each.

use std::borrow::Cow;

use baton_protocol::surrogates::{Half, next_lone_half};

#[derive(Default)]
pub struct CharacterJoiner {
    /// This escape ended a string in an earlier event.
    first_half: Option<String>,
}

impl CharacterJoiner {
    /// Gives the event with no lone halves, so that it can be parsed. A half that finds no partner is dropped.
    pub fn mend<'a>(&mut self, event: &'a str) -> Cow<'a, str> {
        if next_lone_half(event.as_bytes(), 0).is_none() {
            return Cow::Borrowed(event);
        }
        // An event may hold the same text in two fields, so the earlier half can be needed more than once.
        let earlier_half = self.first_half.take();
        let mut mended = String::with_capacity(event.len());
        let mut done = 0;
        while let Some((escape, half)) = next_lone_half(event.as_bytes(), done) {
            mended.push_str(event.get(done..escape.start).unwrap_or_default());
            done = escape.end;
            let text = event.get(escape).unwrap_or_default();
            match (half, &earlier_half) {
                (Half::First, _) => self.first_half = Some(text.to_owned()),
                (Half::Second, Some(first)) if mended.ends_with('"') => mended.extend([first.as_str(), text]),
                (Half::Second, _) => {}
            }
        }
        mended.push_str(event.get(done..).unwrap_or_default());
        Cow::Owned(mended)
    }
}

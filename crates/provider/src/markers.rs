/// Some models wrap citation codes in private-use characters, which a delta may split anywhere. The sources come
/// as annotations too, so the markers are dropped.
#[derive(Default)]
pub struct MarkerFilter {
    /// This is what has followed an opening marker so far.
    held: Option<String>,
}

const OPEN: char = '\u{E200}';
const CLOSE: char = '\u{E201}';
/// Past this it was no marker, and the text is given back.
const LONGEST: usize = 400;

impl MarkerFilter {
    pub fn push(&mut self, text: &str, shown: &mut String) {
        if self.held.is_none() && !text.contains(OPEN) {
            return shown.push_str(text);
        }
        for character in text.chars() {
            match &mut self.held {
                None if character == OPEN => self.held = Some(String::new()),
                None => shown.push(character),
                Some(_) if character == CLOSE => self.held = None,
                Some(held) => {
                    held.push(character);
                    if held.len() > LONGEST {
                        shown.push_str(&self.release());
                    }
                }
            }
        }
    }

    /// Gives back the text after a marker that never closed.
    pub fn release(&mut self) -> String {
        self.held.take().unwrap_or_default()
    }
}

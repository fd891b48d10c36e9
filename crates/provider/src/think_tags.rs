//! Some servers leave a model's reasoning in its answer, as a `<think>` block at the start. Anywhere else the tags
//! are ordinary text.

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";
/// An answer that begins with more white space than this is not held back in case a tag follows.
const LONGEST_LEAD: usize = 64;

/// A delta may split a tag anywhere, so text that could be the start of one is held until that is known.
#[derive(Default)]
pub struct ThinkFilter {
    stage: Stage,
    held: String,
}

#[derive(Default, PartialEq)]
enum Stage {
    #[default]
    Opening,
    Thinking,
    /// The block has closed, and the white space after it is not part of the answer.
    Closed,
    Answering,
}

#[derive(Default)]
pub struct Sorted {
    pub reasoning: String,
    pub answer: String,
}

impl ThinkFilter {
    /// From here on all text is the answer, and need not pass through the filter.
    pub fn is_done(&self) -> bool {
        self.stage == Stage::Answering
    }

    pub fn push(&mut self, delta: &str) -> Sorted {
        let text = std::mem::take(&mut self.held) + delta;
        let mut rest = text.as_str();
        let mut sorted = Sorted::default();
        if self.stage == Stage::Opening {
            match rest.trim_start().strip_prefix(OPEN) {
                Some(inside) => {
                    rest = inside;
                    self.stage = Stage::Thinking;
                }
                None if OPEN.starts_with(rest.trim_start()) && rest.len() <= LONGEST_LEAD => {
                    self.held = text;
                    return sorted;
                }
                None => self.stage = Stage::Answering,
            }
        }
        if self.stage == Stage::Thinking {
            let Some((reasoning, after)) = rest.split_once(CLOSE) else {
                let tag_start = rest.rfind('<').filter(|at| rest.get(*at..).is_some_and(|end| CLOSE.starts_with(end)));
                let (reasoning, held) = rest.split_at_checked(tag_start.unwrap_or(rest.len())).unwrap_or((rest, ""));
                self.held = held.to_owned();
                return Sorted { reasoning: reasoning.to_owned(), ..sorted };
            };
            sorted.reasoning = reasoning.to_owned();
            rest = after;
            self.stage = Stage::Closed;
        }
        if self.stage == Stage::Closed {
            rest = rest.trim_start();
        }
        if !rest.is_empty() {
            self.stage = Stage::Answering;
        }
        Sorted { answer: rest.to_owned(), ..sorted }
    }

    /// Gives back what was held when the message ends.
    pub fn release(&mut self) -> Sorted {
        let held = std::mem::take(&mut self.held);
        match self.stage {
            Stage::Thinking => Sorted { reasoning: held, ..Sorted::default() },
            _ => Sorted { answer: held, ..Sorted::default() },
        }
    }
}

//! Fixed limits. `docs/security.md` lists them for users.

const KB: usize = 1024;
const MB: usize = 1024 * KB;

/// Base64 makes this about 12 MB of attachments.
pub const TURN_BODY_BYTES: usize = 16 * MB;
/// `useChat` sends the whole history each time, earlier attachments included.
pub const USE_CHAT_BODY_BYTES: usize = 32 * MB;
pub const BODY_BYTES: usize = MB;
/// This counts the text as JSON, because that is how it is stored and sent.
pub const INPUT_TEXT_BYTES: usize = 4 * MB;
/// Clients may escape more characters than they must, so a body is refused unread only at twice the limit on its text.
pub const BODY_TEXT_BYTES: usize = 2 * INPUT_TEXT_BYTES;
pub const BODY_DEPTH: usize = 128;
pub const INPUT_PARTS: usize = 32;
pub const CONTEXT_BYTES: usize = 8 * KB;
pub const SETTINGS_INSTRUCTIONS_BYTES: usize = 64 * KB;
pub const TOKEN_BYTES: usize = 16 * KB;
pub const SUBJECT_BYTES: usize = 256;
pub const IDEMPOTENCY_KEY_BYTES: usize = 256;
pub const TITLE_CHARS: usize = 200;
pub const REASON_BYTES: usize = 2 * KB;
/// Other people's JSON is stored inside Baton's own, and the two together must stay within the parser's 128 levels.
pub const JSON_DEPTH: usize = 64;
/// A value in a tree takes up to 250 bytes. A model that wrote this many would be near the end of its longest reply.
pub const JSON_VALUES: usize = 50_000;

/// This is more than any model takes. Attachments do not count, since they are streamed.
pub const PROMPT_BYTES: usize = 10 * MB;
pub const UPSTREAM_EVENT_BYTES: usize = 16 * MB;
/// This bounds the text, reasoning and arguments of one response together. No model writes as much.
pub const REPLY_BYTES: usize = 6 * MB;
/// History loads a turn whole, so a turn takes no further step once its replies come to this much.
pub const TURN_REPLY_BYTES: usize = 2 * MB;
pub const REPLY_ITEMS: usize = 1024;
pub const CALLS_PER_STEP: usize = 64;
pub const GENERATED_FILE_BYTES: usize = 12 * MB;
pub const GENERATED_FILES_PER_REPLY: usize = 16;
pub const GENERATED_BYTES_PER_REPLY: usize = 24 * MB;
/// This bounds a tool's reply before `pick`, and is the most that `max_output_bytes` may be.
pub const TOOL_REPLY_BYTES: usize = 8 * MB;
/// History loads a turn whole, so this bounds the tool outputs that one turn shows the browser.
pub const SHOWN_OUTPUT_BYTES: usize = 4 * MB + MB / 8;
/// A page of history or of reviews ends before it passes this, but it always has one entry.
pub const PAGE_BYTES: usize = 4 * MB;

pub const READERS: u32 = 100;
pub const COMPARE_CASES: usize = 200;

//! Fixed limits. `docs/security.md` lists them for users.

const KB: usize = 1024;
const MB: usize = 1024 * KB;

/// Base64 makes this about 12 MB of attachments.
pub const TURN_BODY_BYTES: usize = 16 * MB;
/// `useChat` sends the whole history each time, earlier attachments included.
pub const USE_CHAT_BODY_BYTES: usize = 32 * MB;
pub const BODY_BYTES: usize = MB;
pub const INPUT_TEXT_BYTES: usize = 4 * MB;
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

pub const UPSTREAM_EVENT_BYTES: usize = 16 * MB;
/// This bounds the text, reasoning and arguments of one response together.
pub const REPLY_BYTES: usize = 8 * MB;
pub const REPLY_ITEMS: usize = 1024;
pub const CALLS_PER_STEP: usize = 64;
pub const GENERATED_FILE_BYTES: usize = 12 * MB;
/// This bounds a tool's reply before `pick`, and is the most that `max_output_bytes` may be.
pub const TOOL_REPLY_BYTES: usize = 8 * MB;

pub const READERS: u32 = 100;
pub const COMPARE_CASES: usize = 200;

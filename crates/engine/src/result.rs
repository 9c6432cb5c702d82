//! What a tool call gives back.

use serde::Serialize;

/// What a tool call gives back. As JSON, it is what `pinfold tool --json` prints.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ToolResult {
    /// The text for the model. It never passes the policy's `output_chars`.
    pub content: String,
    /// Whether the call failed.
    pub is_error: bool,
    /// A script's exit status; for other tools 0, 1, or the status of what stopped the call.
    pub exit_code: u8,
    /// What was refused on the way, each call once.
    pub denials: Vec<Denial>,
    /// Set if Pinfold ended the call: 124 for time, 126 for a refusal, 130 for a cancel, 137 for a limit.
    #[serde(skip)]
    pub stopped: Option<u8>,
}

/// A call that was refused.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Denial {
    /// The call, such as `Read(.env)`.
    pub call: String,
    /// The rule that decided, if one did.
    pub rule: Option<String>,
    /// That rule's file and line.
    pub source: Option<String>,
}

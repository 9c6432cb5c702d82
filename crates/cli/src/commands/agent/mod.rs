//! `pinfold agent`, and what `pinfold workflow` shares with it.

mod chat;
pub mod escape;
mod narrator;
pub mod records;
pub mod screen;
pub mod session;

use std::io::{self, IsTerminal, Read};

use clap::Args;
use pinfold_agent::Cancel;
use serde_json::json;

use self::session::{Audience, Format, Session, SessionFlags};
use crate::failure::Failure;

/// No request can be larger.
const MAX_PROMPT_MIB: u64 = 32;

const EXAMPLES: &str = "\
Examples:
  pinfold agent --allow 'Agent(explore)' 'Where is the retry logic?'
  pinfold agent --output-format json --fail-on-denial < task.md
  OPENAI_BASE_URL=http://127.0.0.1:8080/v1 pinfold agent --model local

The server and key come from ANTHROPIC_BASE_URL with ANTHROPIC_API_KEY or ANTHROPIC_AUTH_TOKEN, or from OPENAI_BASE_URL with OPENAI_API_KEY.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Agent {
    /// The task; `-` reads it from stdin [default: a conversation on a terminal, else stdin]
    prompt: Option<String>,
    #[command(flatten)]
    flags: SessionFlags,
}

impl Agent {
    pub fn run(self) -> Result<u8, Failure> {
        let prompt = match self.prompt {
            None if io::stdin().is_terminal() => {
                if self.flags.output_format != Format::Text || !io::stdout().is_terminal() {
                    return Err(Failure::new(
                        "a conversation is text on a terminal; for other output, give a prompt",
                    ));
                }
                return chat::converse(Session::start(self.flags, Audience::Conversation, None)?);
            }
            Some(prompt) if prompt != "-" => prompt,
            _ => read_prompt()?,
        };
        if prompt.trim().is_empty() {
            return Err(Failure::new(
                "the prompt is empty; give the task as an argument or on stdin",
            ));
        }
        let session = Session::start(self.flags, Audience::Task, None)?;
        let status = carry_out(&session, &prompt);
        session.finish(status)
    }
}

fn carry_out(session: &Session, prompt: &str) -> u8 {
    let mut conversation = session.run.conversation();
    if let Some(records) = &session.records {
        records.init(&session.run, conversation.model(), conversation.tools());
    }
    let cancel = Cancel::new();
    let outcome = session.supervise(&cancel, conversation.send(prompt, &cancel));
    let error = (!outcome.is_done()).then(|| format!("the agent stopped: {}", outcome.ending));
    match &session.records {
        Some(records) => {
            let more = json!({"num_turns": outcome.turns, "stop_reason": outcome.stop_reason, "structured_output": outcome.structured});
            records.result(
                &session.run,
                records::subtype(&outcome.ending),
                outcome.answer(),
                error.iter().cloned().collect(),
                more,
            );
        }
        None => session.print_answer(&outcome),
    }
    error
        .inspect(|error| session.notice(error))
        .map_or(0, |_| 1)
}

fn read_prompt() -> Result<String, Failure> {
    let mut bytes = Vec::new();
    io::stdin()
        .take((MAX_PROMPT_MIB << 20) + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_PROMPT_MIB << 20 {
        return Err(Failure::new(format!(
            "the prompt is over {MAX_PROMPT_MIB} MiB; let the agent read it from a file"
        )));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (prompt, _, false) => Ok(prompt.into_owned()),
        _ => Err(Failure::new(
            "the prompt on stdin is not UTF-8; convert it first",
        )),
    }
}

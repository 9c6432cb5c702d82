//! The tools that a model calls.

mod bash;
mod edit;
mod encoding;
mod glob;
mod grep;
mod input;
mod read;
mod saved_output;
mod spec;
mod web_fetch;
mod web_text;
mod write;

use pinfold_policy::{Call, Tool, Verdict, printable};
use serde_json::Value;

pub(crate) use glob::all_matches;
use input::Input;
pub use spec::ToolSpec;
pub(crate) use spec::offered;

use crate::ToolResult;
use crate::call::{Failure, OpenCall, RunningCall};

pub(crate) fn call(open: OpenCall, name: &str, input: &Value) -> ToolResult {
    let known = Tool::from_name(name).and_then(|tool| Some((tool, spec::fields(tool)?)));
    let Some((tool, fields)) = known else {
        if let Some(tool) = Tool::from_name(name).filter(|&it| !open.engine.policy().offers(it)) {
            let call = open.begin(tool.name(), None);
            let refusal = require_offered(&call, tool).map(|()| String::new());
            return call.end(refusal);
        }
        let names: Vec<_> = open
            .engine
            .tools()
            .into_iter()
            .map(|spec| spec.name)
            .collect();
        let (name, names) = (printable(name.as_bytes()), names.join(", "));
        let message = format!("there is no tool `{name}` here; the tools are: {names}");
        return open
            .begin("unknown", None)
            .end(Err(Failure::Message(message)));
    };
    let input = Input::check(tool, fields, input);
    let call = open.begin(tool.name(), input.as_ref().ok().and_then(bash::timeout));
    let input = match require_offered(&call, tool).and(input) {
        Ok(input) => input,
        Err(failure) => return call.end(Err(failure)),
    };
    let outcome = match tool {
        Tool::Bash => return bash::run(call, &input),
        Tool::Read => read::run(&call, &input),
        Tool::Write => write::run(&call, &input),
        Tool::Edit => edit::run(&call, &input),
        Tool::Glob => glob::run(&call, &input),
        Tool::Grep => grep::run(&call, &input),
        _ => web_fetch::run(&call, &input),
    };
    call.end(outcome)
}

/// Refuses a tool that the policy could never allow, and asks about one that it leaves to a person.
pub(crate) fn require_offered(call: &RunningCall, tool: Tool) -> Result<(), Failure> {
    let decision = call.cx.policy().decide_tool(tool);
    match decision.verdict == Verdict::Allow || call.cx.settle(Call::Tool(tool), decision) {
        true => Ok(()),
        false => Err(Failure::Reported),
    }
}

/// "1 file", "2 files".
pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

//! Pinfold's rules: the policy file, and the decision on each command, file, host and agent.
//!
//! A [`Policy`] is a stack of layers (the policy itself, ceilings, an agent's whitelist) in which
//! the strictest decides. Deciding changes nothing: enforcing is the gate's job.

#![forbid(unsafe_code)]

mod agents;
mod call;
mod ceiling;
mod check;
mod decide;
mod decision;
mod describe;
mod diff;
mod disk;
mod document;
mod draft;
mod error;
mod files;
mod import;
mod learn;
mod near_miss;
mod outside;
mod path_bytes;
mod places;
mod policy;
mod presets;
mod rule;
mod rule_set;
mod secrets;
mod select;
mod settings;
mod text;
mod trust;

pub use agents::Agent;
pub use call::{Access, Call, Standing, Tool};
pub use check::{Excerpt, Facts, Finding, Lint};
pub use decision::{Decision, Layer, Protection, Reason, Verdict};
pub use diff::{Change, Diff, Route, Surroundings, Widening};
pub use document::{Document, Files, Origin, SCHEMA, Subject, Test};
pub use error::Error;
pub use files::{Disk, SECRET_SAMPLE_BYTES, Secret, StandIn};
pub use import::{Import, Remark};
pub use learn::Learner;
pub use near_miss::NearMiss;
pub use places::Places;
pub use policy::Policy;
pub use presets::presets;
pub use rule::Rule;
pub use select::Selection;
pub use settings::{Env, Limits, Native, Program, Undo};
pub use text::printable;
pub use trust::{FILE, Trust};

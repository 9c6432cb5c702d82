//! The stream commands that nearly every script uses. Keep this module small.

mod cat;
mod cut;
mod ends;
mod head;
mod names;
mod nl;
mod seq;
mod sleep;
mod sort;
mod tail;
mod tee;
mod tr;
mod uniq;
mod wc;
mod yes;

fn main() -> std::process::ExitCode {
    toolbox_common::main(&[
        cat::TOOL,
        cut::TOOL,
        head::TOOL,
        names::BASENAME,
        names::DIRNAME,
        nl::TOOL,
        seq::TOOL,
        sleep::TOOL,
        sort::TOOL,
        tail::TOOL,
        tee::TOOL,
        tr::TOOL,
        uniq::TOOL,
        wc::TOOL,
        yes::TOOL,
    ])
}

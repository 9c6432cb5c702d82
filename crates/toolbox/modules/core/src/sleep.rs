//! `sleep`.

use std::time::Duration;

use pinfold_posix::float;
use toolbox_common::{Args, Failure, Result, Tool, curly};

pub const TOOL: Tool = Tool::new("sleep", run, "NUMBER[smhd]...");

const DAY: f64 = 86_400.0;

fn run(args: Args) -> Result<u8> {
    let parsed = args.parse("")?;
    parsed.expect_operands(1, usize::MAX)?;
    let mut left = 0.0;
    for operand in &parsed.operands {
        left += seconds(operand)
            .ok_or_else(|| Failure::usage(format!("invalid time interval {}", curly(operand))))?;
    }
    while left > 0.0 {
        std::thread::sleep(Duration::from_secs_f64(left.min(DAY)));
        left -= DAY;
    }
    Ok(0)
}

fn seconds(text: &[u8]) -> Option<f64> {
    let (count, unit) = float::parse_prefix(text)?;
    let unit = match unit {
        b"" | b"s" => 1.0,
        b"m" => 60.0,
        b"h" => 3600.0,
        b"d" => DAY,
        _ => return None,
    };
    (count >= 0.0).then_some(count * unit)
}

//! What `pinfold log verify` says.

use pinfold_records::audit::Verdict;

use crate::text::{counted, one_line};

/// Whether the log passes, and the lines that say so. `has_key` and `expected` are what it was checked against.
pub fn finding(verdict: &Verdict, has_key: bool, expected: Option<&str>) -> (bool, String) {
    let records = counted(verdict.records as usize, "record");
    let open = one_line(&Vec::from_iter(verdict.open_runs.iter().cloned()).join(", "));
    let fault = match (&verdict.broken, &verdict.unsigned, verdict.expected_at) {
        (Some(why), ..) => Some(format!("edited: {why}")),
        _ if verdict.is_torn => Some(format!("cut: the file ends inside a record, after {records} that are sound")),
        _ if verdict.records == 0 => Some("cut: the file is empty".to_owned()),
        _ if !open.is_empty() => Some(format!(
            "never closed: {records} are soundly chained, but run {open} has no closing record; it is still going, was killed, or its end was cut off"
        )),
        (_, Some(why), _) => Some(format!("not signed by this key: {}", one_line(why))),
        (.., None) if expected.is_some() => {
            Some("not as expected: no line has that hash, so the log has been cut or rewritten, or is another one".to_owned())
        }
        (.., Some(line)) if line < verdict.records => {
            Some(format!("not as expected: line {line} has that hash, but the log goes on to line {}", verdict.records))
        }
        _ => None,
    };
    let passes = fault.is_none();
    let how = if has_key {
        "chained, closed and signed"
    } else {
        "chained and closed"
    };
    let mut text = fault.unwrap_or_else(|| format!("sound: {records}, {how}"));
    if let Some(hash) = &verdict.last_hash {
        text += &format!(
            "\nlast {}hash: {hash}",
            if verdict.is_sound() { "" } else { "sound " }
        );
    }
    (passes, text)
}

//! Writes a record as JSON, less the closing brace, before which its hash goes.
//!
//! A search logs a decision for each file, so those are put together by hand. The bytes are the same as serde's.

use std::io;

use super::record::{Event, Record};

pub(super) fn write(out: &mut Vec<u8>, record: &Record<'_>) -> io::Result<()> {
    let Event::Decision {
        time,
        agent,
        tool_call,
        call,
        decision,
        rule,
        source,
        tier,
        asked: false,
        probe: false,
    } = &record.event
    else {
        serde_json::to_writer(&mut *out, record)?;
        out.pop();
        return Ok(());
    };
    out.extend_from_slice(br#"{"v":"#);
    serde_json::to_writer(&mut *out, &record.v)?;
    field(out, r#","run":"#, Some(&record.run))?;
    field(out, r#","type":"decision","time":"#, Some(time))?;
    field(out, r#","agent":"#, Some(agent))?;
    out.extend_from_slice(br#","tool_call":"#);
    serde_json::to_writer(&mut *out, tool_call)?;
    field(out, r#","call":"#, Some(call))?;
    field(out, r#","decision":"#, Some(decision))?;
    field(out, r#","rule":"#, rule.as_deref())?;
    field(out, r#","source":"#, source.as_deref())?;
    field(out, r#","tier":"#, Some(tier))
}

#[inline]
fn field(out: &mut Vec<u8>, before: &str, value: Option<&str>) -> io::Result<()> {
    out.extend_from_slice(before.as_bytes());
    // With no early exit, many bytes are tested at once.
    let needs_escape = |any, byte| any | (byte < b' ') | (byte == b'"') | (byte == b'\\');
    match value {
        Some(text) if !text.bytes().fold(false, needs_escape) => {
            out.push(b'"');
            out.extend_from_slice(text.as_bytes());
            out.push(b'"');
        }
        other => serde_json::to_writer(out, &other)?,
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decision_has_the_bytes_that_serde_gives_it() {
        for (number, character) in ('\0'..='\u{100}').chain(['\u{2028}', '🦀']).enumerate() {
            let text = format!("a{character}b");
            let record = Record {
                v: 1,
                run: "run".into(),
                event: Event::Decision {
                    time: crate::audit::now(),
                    agent: text.as_str().into(),
                    tool_call: number as u64,
                    call: format!("Read({text})").into(),
                    decision: "allow".into(),
                    rule: (number % 2 == 0).then(|| text.as_str().into()),
                    source: (number % 3 == 0).then(|| "team.toml:7".into()),
                    tier: "wasi".into(),
                    asked: number == 100,
                    probe: number == 101,
                },
            };
            let mut line = Vec::new();
            write(&mut line, &record).unwrap();
            line.push(b'}');
            assert_eq!(line, serde_json::to_vec(&record).unwrap(), "{character:?}");
        }
    }
}

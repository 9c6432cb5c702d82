//! Log lines as an `ExportLogsServiceRequest`. Each record's body is its line, so the chain can be verified from the copy.

use serde_json::{Map, Value, json};

const INFO: (u8, &str) = (9, "INFO");
const WARN: (u8, &str) = (13, "WARN");

/// The request in OTLP's JSON encoding.
pub(super) fn request(lines: &[u8], resource: &[(String, String)]) -> Value {
    let records: Vec<_> = String::from_utf8_lossy(lines)
        .split_terminator('\n')
        .map(record)
        .collect();
    let attributes: Vec<_> = resource
        .iter()
        .filter_map(|(key, value)| attribute(key, &value.as_str().into()))
        .collect();
    let scope = json!({"name": "pinfold", "version": env!("CARGO_PKG_VERSION")});
    json!({"resourceLogs": [{"resource": {"attributes": attributes}, "scopeLogs": [{"scope": scope, "logRecords": records}]}]})
}

fn record(line: &str) -> Value {
    let fields: Map<_, _> = serde_json::from_str(line).unwrap_or_default();
    let text = |name| fields.get(name).and_then(Value::as_str).unwrap_or_default();
    let now = jiff::Timestamp::now();
    let is_denial = text("decision") == "deny" && !fields.contains_key("probe");
    let (number, name) = if is_denial { WARN } else { INFO };
    let attributes = fields
        .iter()
        .filter_map(|(key, value)| attribute(&format!("pinfold.{key}"), value));
    json!({
        "timeUnixNano": text("time").parse().unwrap_or(now).as_nanosecond().to_string(),
        "observedTimeUnixNano": now.as_nanosecond().to_string(),
        "severityNumber": number,
        "severityText": name,
        "body": {"stringValue": line},
        "attributes": Vec::from_iter(attributes),
    })
}

fn attribute(key: &str, value: &Value) -> Option<Value> {
    let value = match value {
        Value::String(text) => json!({"stringValue": text}),
        Value::Bool(switch) => json!({"boolValue": switch}),
        Value::Number(number) => json!({"intValue": number.as_i64()?.to_string()}),
        _ => return None,
    };
    Some(json!({"key": key, "value": value}))
}

/// The same request in protobuf. Each name that it uses has one field number, in whichever message.
pub(super) fn protobuf(message: &Value) -> Vec<u8> {
    let mut out = Vec::new();
    for (name, values) in message.as_object().into_iter().flatten() {
        let field: u64 = match name.as_str() {
            "attributes" if message.get("body").is_some() => 6,
            "scopeLogs" | "logRecords" | "version" | "value" | "severityNumber" | "boolValue" => 2,
            "severityText" | "intValue" => 3,
            "body" => 5,
            "observedTimeUnixNano" => 11,
            _ => 1,
        };
        for value in values
            .as_array()
            .map_or(std::slice::from_ref(values), Vec::as_slice)
        {
            let whole = || {
                value
                    .as_u64()
                    .or_else(|| value.as_str()?.parse().ok())
                    .unwrap_or(u64::from(*value == true))
            };
            let (wire_type, payload) = match value {
                _ if name.ends_with("UnixNano") => (1, whole().to_le_bytes().to_vec()),
                Value::Object(_) => (2, with_length(&protobuf(value))),
                Value::String(text) if name != "intValue" => (2, with_length(text.as_bytes())),
                _ => (0, varint(whole())),
            };
            out.extend(varint(field << 3 | wire_type));
            out.extend(payload);
        }
    }
    out
}

fn with_length(bytes: &[u8]) -> Vec<u8> {
    [&varint(bytes.len() as u64), bytes].concat()
}

fn varint(mut value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}

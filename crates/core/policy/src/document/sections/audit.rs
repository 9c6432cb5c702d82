//! `[audit]`. A value of the wrong kind is an error, so no demand is dropped.

use super::keys::AUDIT;
use crate::Error;
use crate::document::Document;
use crate::document::value::Value;

pub(super) fn audit(document: &mut Document, table: &Value) -> Result<(), Error> {
    for field in table.fields(AUDIT)? {
        match field.key {
            "require_signing" => document.audit.require_signing = field.switch()?,
            _ => document.audit.require_export = field.switch()?,
        }
    }
    Ok(())
}

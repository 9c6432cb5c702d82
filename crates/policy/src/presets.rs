//! The `builtin:` policies, embedded from `policies/`.

/// Each preset keeps its `[[test]]` entries last, so that a run need not parse them.
const PRESETS: &[(&str, &str)] = &[(
    "read-only",
    include_str!("../../../policies/read-only.toml"),
)];

/// The name (without `builtin:`) and the text of each preset.
pub fn presets() -> impl Iterator<Item = (&'static str, &'static str)> {
    PRESETS.iter().copied()
}

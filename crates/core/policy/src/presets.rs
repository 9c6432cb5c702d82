//! The `builtin:` policies are embedded from `policies/`, so no file on the host can change them.

/// Each preset keeps its `[[test]]` entries last, so that a run need not parse them.
const PRESETS: &[(&str, &str)] = &[
    (
        "read-only",
        include_str!("../../../../policies/read-only.toml"),
    ),
    (
        "workspace-write",
        include_str!("../../../../policies/workspace-write.toml"),
    ),
    ("develop", include_str!("../../../../policies/develop.toml")),
    ("git", include_str!("../../../../policies/git.toml")),
    ("rust", include_str!("../../../../policies/rust.toml")),
    ("python", include_str!("../../../../policies/python.toml")),
    ("node", include_str!("../../../../policies/node.toml")),
    (
        "ci-review",
        include_str!("../../../../policies/ci-review.toml"),
    ),
];

/// The name (without `builtin:`) and the text of each preset.
pub fn presets() -> impl Iterator<Item = (&'static str, &'static str)> {
    PRESETS.iter().copied()
}

//! The pages on security and limits name tests as their evidence, so each must exist.

use std::fs;
use std::path::Path;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// Each ``[`NAME`](../FILE.rs)`` in a page.
fn cited_tests(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("[`").skip(1).filter_map(|link| {
        let (name, file) = link.split_once(')')?.0.split_once("`](../")?;
        file.ends_with(".rs").then_some((name, file))
    })
}

#[test]
fn every_test_that_the_docs_cite_exists() {
    let read = |file: &str| fs::read_to_string(Path::new(ROOT).join(file)).unwrap_or_default();
    for page in ["docs/security.md", "docs/limits.md"] {
        let text = read(page);
        let is_missing = |(name, file): &(&str, &str)| {
            let source = read(file).split_whitespace().collect::<Vec<_>>().join(" ");
            let before = source.split_once(&format!("] fn {name}()"));
            let attributes = before.and_then(|(before, _)| before.rsplit('}').next());
            !attributes.is_some_and(|it| it.contains("#[test"))
        };
        let missing: Vec<_> = cited_tests(&text).filter(is_missing).collect();
        assert!(missing.is_empty(), "{page} cites {missing:?}");
        let cited = cited_tests(&text).count();
        assert!(cited > 0 && cited == text.matches(".rs)").count(), "{page}");
    }
}

//! The ignore files that apply in a folder, read through the gate.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use pinfold_gate::{Context, OpenOptions};
use pinfold_policy::{Access, Verdict};

/// The entry that shows each may be there, and the file. Later ones win.
const SOURCES: [(&str, &str); 3] = [
    (".git", ".git/info/exclude"),
    (".gitignore", ".gitignore"),
    (".ignore", ".ignore"),
];

const MAX_BYTES: u64 = 1 << 20;

#[derive(Clone, Default)]
pub(super) struct Ignores(Option<Arc<(Gitignore, Ignores)>>);

impl Ignores {
    /// Those of the folders from the workspace down to just above `folder`.
    pub(super) fn above(cx: &Context, folder: &Path) -> Ignores {
        let inside = |it: &&Path| it.starts_with(cx.policy().workspace());
        let folders: Vec<_> = folder.ancestors().skip(1).take_while(inside).collect();
        (folders.into_iter().rev()).fold(Ignores::default(), |outer, it| {
            outer.inside(cx, it, |_| true)
        })
    }

    /// These, and those of a folder, which `has` some of the entries.
    pub(super) fn inside(
        &self,
        cx: &Context,
        folder: &Path,
        has: impl Fn(&str) -> bool,
    ) -> Ignores {
        let mut texts = (SOURCES.iter().filter(|(entry, _)| has(entry)))
            .filter_map(|(_, file)| read(cx, &folder.join(file)))
            .peekable();
        if texts.peek().is_none() {
            return self.clone();
        }
        let mut builder = GitignoreBuilder::new(folder);
        for text in texts {
            for line in text.lines() {
                // As in git, a malformed pattern matches nothing.
                let _ = builder.add_line(None, line);
            }
        }
        match builder.build() {
            Ok(own) if !own.is_empty() => Ignores(Some(Arc::new((own, self.clone())))),
            _ => self.clone(),
        }
    }

    pub(super) fn ignore(&self, path: &Path, is_dir: bool) -> bool {
        let mut next = self;
        while let Some((own, outer)) = next.0.as_deref() {
            match own.matched(path, is_dir) {
                ignore::Match::None => next = outer,
                found => return found.is_ignore(),
            }
        }
        false
    }
}

/// An ignore file that may not be read ignores nothing, and is no refusal.
fn read(cx: &Context, file: &Path) -> Option<String> {
    let (_, decision) = cx.preview(file, true, Access::Read).ok()?;
    if decision.verdict != Verdict::Allow || !cx.metadata(file, true).ok()?.is_file() {
        return None;
    }
    let (stream, mut bytes) = (cx.open(file, OpenOptions::READ).ok()?, Vec::new());
    stream
        .reading(cx)
        .take(MAX_BYTES)
        .read_to_end(&mut bytes)
        .ok()?;
    Some(
        encoding_rs::UTF_8
            .decode_with_bom_removal(&bytes)
            .0
            .into_owned(),
    )
}

//! Closes the objects that hold a hidden blob. If a store cannot be searched, all of it is closed.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pinfold_gate::{Context, Purpose};
use pinfold_policy::{Access, Decision};

use super::Guard;
use crate::store::{Hidden, Part, Search};
use crate::{cache, disk, lock, refusal};

impl Guard {
    pub(super) fn against_object(
        &self,
        cx: &Context,
        access: Access,
        path: &Path,
    ) -> Option<Decision> {
        let (store, part) = Part::of(path)?;
        let exists = disk::exists(path);
        if access == Access::Read && (!exists || cx.purpose() == Purpose::Vetted) {
            return None;
        }
        let found = match (&part, access) {
            (Part::Pack(..), Access::Edit) => self.hidden_now(cx, &store),
            _ => self.hidden(cx, &store, Some(path)),
        };
        let hidden = match found {
            Ok(hidden) => hidden,
            Err(_) if !disk::is_folder(&store) => return None,
            Err(error) => {
                return Some(refusal(format!(
                    "the repository could not be searched for secrets: {error}"
                )));
            }
        };
        if !exists && cx.purpose() == Purpose::Any && matches!(part, Part::Loose(_)) {
            lock(&self.written).insert(path.to_owned());
        }
        let is_closed = match (&part, access) {
            _ if matches!(cx.purpose(), Purpose::Vetted | Purpose::Remove) => false,
            (Part::Loose(id), _) => hidden.has_blob(id),
            (Part::LargeFile(name), _) => hidden.has_large_file(name),
            (Part::Pack(name, extension), Access::Read) => {
                extension == "pack" && !hidden.is_searched(name)
            }
            (Part::Pack(name, extension), _) => {
                hidden.is_closed(name) && matches!(extension.as_str(), "pack" | "idx")
            }
            (Part::Overview, Access::Read) => false,
            // It would record the places that objects have in Pinfold's copies.
            (Part::Overview, _) => !hidden.is_empty(),
        };
        is_closed.then(|| {
            refusal("it holds a file that may not be read, which is hidden in git's history too")
        })
    }

    /// What is hidden in a store, searched again if `object` is newer than the last search.
    pub(crate) fn hidden(
        &self,
        cx: &Context,
        store: &Path,
        object: Option<&Path>,
    ) -> io::Result<Arc<Hidden>> {
        let known = lock(&self.stores).get(store).cloned();
        let is_covered = |until| {
            object.is_none_or(|it| disk::stamp(it).2 < until || lock(&self.written).contains(it))
        };
        match known {
            Some((until, hidden)) if is_covered(until) => return Ok(hidden),
            Some(_) => {}
            // Another store can hold the same blobs with no tree that names them.
            None => match self.main(cx).map(|it| it.common.join("objects")) {
                Some(main) if main != store && disk::is_folder(&main) => {
                    drop(self.hidden(cx, &main, None)?)
                }
                _ => {}
            },
        }
        self.search_again(cx, store)
    }

    /// The same, as the store is now.
    pub(crate) fn hidden_now(&self, cx: &Context, store: &Path) -> io::Result<Arc<Hidden>> {
        let is_known = lock(&self.stores).contains_key(store);
        if is_known {
            self.search_again(cx, store)
        } else {
            self.hidden(cx, store, None)
        }
    }

    fn search_again(&self, cx: &Context, store: &Path) -> io::Result<Arc<Hidden>> {
        let until = disk::settled();
        let hidden = Arc::new(self.search(cx, store).hidden()?);
        lock(&self.stores).insert(store.to_owned(), (until, Arc::clone(&hidden)));
        Ok(hidden)
    }

    pub(crate) fn search<'a>(&'a self, cx: &'a Context, store: &'a Path) -> Search<'a> {
        let (cache, rights) = self.cache.get_or_init(|| {
            let (policy, root) = (cx.policy(), self.cache_root.get_or_init(|| cache::root(cx)));
            let rights = cache::digest(&(env!("CARGO_PKG_VERSION"), policy.fingerprint()));
            (
                root.join(cache::digest(&policy.workspace().as_os_str())),
                rights,
            )
        });
        Search {
            cx,
            main: self.main(cx),
            cache,
            rights,
            store,
        }
    }

    /// Lets native programs read a store's placeholders, and says where they are.
    pub(crate) fn offer_alternate(&self, cx: &Context, store: &Path) -> io::Result<PathBuf> {
        let alternate = self.search(cx, store).alternate();
        cache::make(&alternate.join("pack"))?;
        lock(&self.alternates).insert(alternate.clone());
        Ok(alternate)
    }
}

//! Which policy applies. No deny that the user chose is left out: what cannot be read stops the run.

use std::path::PathBuf;

use crate::disk::{self, Chooser};
use crate::{Document, Error, Layer, Origin, Places, Policy, Rule, Verdict, trust};

/// What the command line says about the policy.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// `--policy`: a file or `builtin:NAME`.
    pub policy: Option<String>,
    /// `--allow` rules, added to the policy.
    pub allow: Vec<String>,
    /// `--deny` rules, added to the policy.
    pub deny: Vec<String>,
    /// `--ceiling`: a file or `builtin:NAME`.
    pub ceiling: Option<PathBuf>,
}

impl Policy {
    /// The policy in force: `--policy`, else the workspace's trusted `pinfold.toml`, else the
    /// user's `policy.toml`, else `builtin:read-only`; with the flags' rules, under both ceilings.
    pub fn select(places: &Places, selection: &Selection) -> Result<Policy, Error> {
        let found = match &selection.policy {
            Some(_) => trust::Found::default(),
            None => trust::find(places)?,
        };
        let documents = match (&selection.policy, found.trusted) {
            (Some(name), _) => Document::open_for_use(name, places)?.with_extended(places)?,
            (None, Some(documents)) => documents,
            (None, None) => user_policy(places)?,
        };
        let mut more = found.denies;
        let flags = [
            ("--allow", Verdict::Allow, &selection.allow),
            ("--deny", Verdict::Deny, &selection.deny),
        ];
        for (flag, verdict, texts) in flags {
            for text in texts {
                let mut rule = Rule::parse(text, verdict, Origin::named(flag), places)?;
                rule.layer = Layer::Flag;
                more.push(rule);
            }
        }
        let mut policy = Policy::from_documents(documents, more, places)?;
        if let Some(path) = &selection.ceiling {
            policy = policy.under(match path.to_str() {
                Some(name) => Document::open_for_use(name, places)?,
                None => Document::read(path, Chooser::User, places)?,
            })?;
        }
        let policy = policy.under_system_ceiling()?;
        if found.notes.is_empty() {
            return Ok(policy);
        }
        Ok(policy.changed(|contents| {
            contents.notes.extend(found.notes);
            contents.caveat = found.caveat;
        }))
    }

    /// This policy, capped by the system's ceiling if there is one.
    pub fn under_system_ceiling(self) -> Result<Policy, Error> {
        let places = self.places();
        match places
            .system_ceiling
            .as_ref()
            .filter(|path| !disk::is_absent(path))
        {
            Some(path) => self.under(Document::read(path, Chooser::Policy, places)?),
            None => Ok(self),
        }
    }

    fn under(&self, ceiling: Document) -> Result<Policy, Error> {
        let documents = ceiling.with_extended(self.places())?;
        Ok(self.narrowed(&Policy::from_documents(
            documents,
            Vec::new(),
            self.places(),
        )?))
    }
}

fn user_policy(places: &Places) -> Result<Vec<Document>, Error> {
    let path = places
        .config
        .as_ref()
        .map(|folder| folder.join("policy.toml"));
    // A home that this user cannot enter, as under `sudo -u`, holds no policy of theirs.
    let document = match path.filter(|path| disk::is_visible(path)) {
        Some(path) => Document::read(&path, Chooser::Policy, places)?,
        None => Document::open_for_use("builtin:read-only", places)?,
    };
    document.with_extended(places)
}

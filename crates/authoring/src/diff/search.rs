//! Finds what one stack of layers lets through and another does not.
//!
//! The product of all rules would be far too large. Instead there is one search for each possible
//! cause, which starts from that rule alone and takes in another only when the example at hand
//! fails by it. Leaving rules out only adds examples, so the first that survives is a shortest,
//! and if none is left there is none at all.

use super::automata::{Automata, Language, TooLarge};

/// What one layer lets through: whatever a grant matches and no restriction does.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Filter {
    pub(super) grants: Vec<Language>,
    pub(super) restrictions: Vec<Language>,
}

/// One question: what in `domain` passes all of `new` and fails one of `old`?
pub(super) struct Question {
    pub(super) domain: Language,
    /// Parts of the domain that do not count.
    pub(super) ignored: Vec<Language>,
    pub(super) old: Vec<Filter>,
    pub(super) new: Vec<Filter>,
}

impl Question {
    /// A shortest example for each restriction that was lifted and each grant that was added.
    pub(super) fn examples(&self, automata: &mut Automata) -> Vec<Result<Vec<u8>, TooLarge>> {
        let passes_new = self.conditions(automata);
        let is_kept = |it: &Language| {
            self.new
                .iter()
                .any(|filter| filter.restrictions.contains(it))
        };
        let added = self.new.first().map_or(&[][..], |filter| &filter.grants);
        let mut examples = Vec::new();
        for old in self.old.iter().filter(|old| !self.new.contains(old)) {
            for &lifted in old.restrictions.iter().filter(|it| !is_kept(it)) {
                let start = automata.all(&[self.domain, lifted]);
                examples.extend(satisfy(automata, start, &passes_new).transpose());
            }
            let mut conditions: Vec<Language> =
                old.grants.iter().map(|&it| automata.not(it)).collect();
            conditions.extend(&passes_new);
            for &grant in added.iter().filter(|it| !old.grants.contains(it)) {
                let start = automata.all(&[self.domain, grant]);
                examples.extend(satisfy(automata, start, &conditions).transpose());
            }
        }
        examples
    }

    /// Whether anything in the domain passes all of `new`.
    pub(super) fn anything_passes(&self, automata: &mut Automata) -> Result<bool, TooLarge> {
        let conditions = self.conditions(automata);
        Ok(satisfy(automata, self.domain, &conditions)?.is_some())
    }

    /// What an example must be in to pass `new`, the small conditions first.
    fn conditions(&self, automata: &mut Automata) -> Vec<Language> {
        let restrictions = self.new.iter().flat_map(|filter| &filter.restrictions);
        let mut conditions: Vec<Language> = restrictions
            .chain(&self.ignored)
            .map(|&it| automata.not(it))
            .collect();
        conditions.extend(self.new.iter().map(|filter| automata.any(&filter.grants)));
        conditions
    }
}

/// A shortest text in `language` that is in all of `conditions` too.
fn satisfy(
    automata: &mut Automata,
    mut language: Language,
    conditions: &[Language],
) -> Result<Option<Vec<u8>>, TooLarge> {
    while let Some(text) = automata.shortest(language)? {
        match conditions
            .iter()
            .find(|&&condition| !automata.holds(condition, &text))
        {
            Some(&unmet) => language = automata.all(&[language, unmet]),
            None => return Ok(Some(text)),
        }
    }
    Ok(None)
}

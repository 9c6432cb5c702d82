//! Finds what one stack of layers lets through and another does not.
//!
//! The product of all rules would be far too large. Instead there is one search for each possible
//! cause, which starts from that rule alone and takes in another only when the example at hand
//! fails by it. Leaving rules out only adds examples, so the first that survives is a shortest,
//! and if none is left there is none at all.

use std::rc::Rc;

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

/// The search for the examples of one cause.
pub(super) struct Search {
    language: Language,
    conditions: Rc<[Language]>,
}

impl Question {
    /// A search for each restriction that was lifted and each grant that was added.
    pub(super) fn searches(&self, automata: &mut Automata) -> Vec<Search> {
        let passes_new: Rc<[Language]> = self.conditions(automata).into();
        let is_kept = |it: &Language| {
            self.new
                .iter()
                .any(|filter| filter.restrictions.contains(it))
        };
        let added = self.new.first().map_or(&[][..], |filter| &filter.grants);
        let mut searches = Vec::new();
        for old in self.old.iter().filter(|old| !self.new.contains(old)) {
            for &lifted in old.restrictions.iter().filter(|it| !is_kept(it)) {
                let start = automata.all(&[self.domain, lifted]);
                searches.push(Search {
                    language: start,
                    conditions: passes_new.clone(),
                });
            }
            let mut conditions: Vec<Language> =
                old.grants.iter().map(|&it| automata.not(it)).collect();
            conditions.extend(&*passes_new);
            let conditions: Rc<[Language]> = conditions.into();
            for &grant in added.iter().filter(|it| !old.grants.contains(it)) {
                let start = automata.all(&[self.domain, grant]);
                searches.push(Search {
                    language: start,
                    conditions: conditions.clone(),
                });
            }
        }
        searches
    }

    /// Whether anything in the domain passes all of `new`.
    pub(super) fn anything_passes(&self, automata: &mut Automata) -> Result<bool, TooLarge> {
        let mut search = Search {
            language: self.domain,
            conditions: self.conditions(automata).into(),
        };
        Ok(search.shortest(automata)?.is_some())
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

impl Search {
    /// A shortest text that meets all the conditions.
    pub(super) fn shortest(
        &mut self,
        automata: &mut Automata,
    ) -> Result<Option<Vec<u8>>, TooLarge> {
        while let Some(text) = automata.shortest(self.language)? {
            match self
                .conditions
                .iter()
                .find(|&&it| !automata.holds(it, &text))
            {
                Some(&unmet) => self.language = automata.all(&[self.language, unmet]),
                None => return Ok(Some(text)),
            }
        }
        Ok(None)
    }

    pub(super) fn exclude(&mut self, automata: &mut Automata, texts: Language) {
        self.language = automata.without(self.language, texts);
    }
}

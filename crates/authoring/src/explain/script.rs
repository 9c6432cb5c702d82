//! Every command and redirect in a script, and in what its wrappers run. All branches count.

use pinfold_policy::{Access, Call, Reason, Verdict, printable};
use pinfold_shell::Action;
use pinfold_syntax::{Command, CommandKind, List, Part, Redirect, Redirection, Simple};

use super::rehearsal::Rehearsal;
use super::words::{Guess, State};
use super::{Step, Unexplained};

const MAX_DEPTH: usize = 16;

/// `whole` is the text as one command, if it can be read so.
pub(super) fn steps(
    rehearsal: &Rehearsal,
    script: &str,
    whole: Option<Call>,
) -> Result<Vec<Step>, Unexplained> {
    let mut walk = Walk {
        rehearsal,
        steps: Vec::new(),
        functions: Vec::new(),
    };
    let state = &mut State {
        env: rehearsal.environment(),
        cwd: rehearsal.policy().places().directory(),
        has_moved: false,
    };
    match (pinfold_syntax::parse(script.as_bytes()), whole) {
        (Ok(list), _) => walk.list(&list, state, Place::default()),
        // A log or a witness may name a program `if`.
        (_, Some(Call::Command(argv))) if matches!(argv.as_slice(), [name] if pinfold_syntax::is_keyword(name)) =>
        {
            walk.start(
                argv.into_iter().map(Guess::known).collect(),
                state,
                Place::default(),
            );
        }
        (Err(error), _) => {
            return Err(Unexplained::Call(printable(
                format!("bad script: {error}").as_bytes(),
            )));
        }
    }
    if walk.steps.is_empty() {
        walk.steps.push(rehearsal.step(
            Call::Tool(pinfold_policy::Tool::Bash),
            rehearsal.policy().decide_tool(pinfold_policy::Tool::Bash),
        ));
    }
    Ok(walk.steps)
}

struct Walk<'a> {
    rehearsal: &'a Rehearsal,
    steps: Vec<Step>,
    /// The functions that are sure to be defined by now.
    functions: Vec<Vec<u8>>,
}

/// Where a command stands.
#[derive(Clone, Copy, Default)]
struct Place<'a> {
    depth: usize,
    /// Whether the text that it comes from depends on expansion.
    is_guessed: bool,
    /// Whether it is started as `exec` would, so that a mere builtin does not count.
    is_program: bool,
    /// The here-document or here-string that it reads.
    input: Option<&'a Guess>,
}

impl Walk<'_> {
    fn list(&mut self, list: &List, state: &mut State, place: Place) {
        let alone = list
            .items
            .iter()
            .filter(|item| !item.background && item.first.commands.len() == 1);
        let sure: Vec<&Command> = alone.flat_map(|item| &item.first.commands).collect();
        let known_functions = self.functions.len();
        // For each subshell that is open: the number of its last command, and the state before it.
        let (mut subshells, mut number) = (Vec::new(), 0_usize);
        list.visit(&mut |command| {
            number += 1;
            while let Some((_, before)) = subshells.pop_if(|(last, _)| *last < number) {
                *state = before;
            }
            let before = state.clone();
            match &command.kind {
                CommandKind::Simple(simple) => {
                    self.simple(simple, &command.redirects, state, place)
                }
                CommandKind::Function(function)
                    if sure.iter().any(|it| std::ptr::eq(*it, command)) =>
                {
                    self.functions.extend(function.name.constant());
                }
                CommandKind::Subshell(body) => {
                    let mut last = number;
                    body.visit(&mut |_| last += 1);
                    subshells.push((last, before.clone()));
                }
                _ => {}
            }
            command
                .redirects
                .iter()
                .for_each(|redirect| self.redirect(redirect, &before, place));
        });
        self.functions.truncate(known_functions);
    }

    fn simple(&mut self, simple: &Simple, redirects: &[Redirect], state: &mut State, place: Place) {
        let words: Vec<Guess> = simple
            .arguments
            .iter()
            .map(|it| state.argument(it))
            .collect();
        let outer = state.env.clone();
        for assignment in &simple.assignments {
            state.assign(&state.assignment(assignment).text, !words.is_empty());
        }
        let Some(name) = words.first().map(|word| word.text.clone()) else {
            return;
        };
        let input = redirects
            .iter()
            .rev()
            .find_map(|redirect| match &redirect.operator {
                Redirection::HereString => Some(state.word(&redirect.target)),
                Redirection::HereDocument(document) => document.body().map(|body| state.word(body)),
                _ => None,
            });
        let operands = words
            .iter()
            .skip(1)
            .filter(|word| !word.text.starts_with(b"-"));
        match name.as_slice() {
            b"export" => operands.for_each(|word| state.assign(&word.text, true)),
            b"unset" => self.functions.clear(),
            _ => {}
        }
        if !self.functions.contains(&name) {
            self.start(
                words,
                state,
                Place {
                    input: input.as_ref(),
                    is_program: false,
                    ..place
                },
            );
        }
        if !simple.assignments.is_empty() {
            state.env = outer;
        }
    }

    fn start(&mut self, words: Vec<Guess>, state: &mut State, place: Place) {
        let mut argv: Vec<Vec<u8>> = words.iter().map(|word| word.text.clone()).collect();
        let is_served = pinfold_shell::action(&argv).is_some()
            && (!place.is_program
                || argv
                    .first()
                    .is_some_and(|name| pinfold_shell::provides(name)));
        let (mut step, own_name) = match is_served {
            true => (self.rehearsal.free(&argv), argv.first().cloned()),
            false => self.rehearsal.launch(state.command(argv.clone())),
        };
        step.depends_on_expansion = words.iter().any(|word| !word.is_known);
        if !own_name
            .as_ref()
            .is_some_and(|name| is_served || pinfold_shell::provides(name))
            && step.decision.verdict != Verdict::Deny
        {
            step.notes.extend(
                words
                    .iter()
                    .skip(1)
                    .filter_map(|word| self.denied_operand(word, state)),
            );
        }
        self.push(step, place);
        let Some(name) = own_name else {
            return;
        };
        if place.depth >= MAX_DEPTH {
            return self.doubt("what it starts lies too deep to follow");
        }
        let inner = Place {
            depth: place.depth + 1,
            is_program: true,
            ..place
        };
        match name.as_slice() {
            b"find" => return self.find(&words, state, inner),
            b"alias" if words.len() > 1 => {
                self.doubt("an alias can change what later commands mean")
            }
            b"awk" | b"gawk"
                if argv.iter().any(|word| {
                    word.contains(&b'|') || word.windows(6).any(|it| it == b"system")
                }) =>
            {
                self.doubt("any command that awk starts is checked when it starts");
            }
            _ => {}
        }
        argv.splice(..1, [name]);
        if let Some(action) = pinfold_shell::action(&argv) {
            self.follow(action, &words, state, inner);
        }
    }

    fn follow(&mut self, action: Action, words: &[Guess], state: &mut State, mut place: Place) {
        let guess = |text: Vec<u8>| {
            let is_known = !words.iter().any(|word| !word.is_known && word.text == text);
            Guess { text, is_known }
        };
        match action {
            Action::Nothing => {}
            Action::Command(wrapped) => {
                let mut child = state.clone();
                child.env.retain(|_| !wrapped.clears_variables);
                wrapped
                    .variables
                    .iter()
                    .for_each(|it| child.assign(it, true));
                wrapped
                    .directory
                    .iter()
                    .for_each(|folder| child.enter(Some(folder)));
                place.is_guessed |= wrapped.takes_input;
                place.is_program = !wrapped.is_in_shell;
                let state = if wrapped.is_in_shell {
                    state
                } else {
                    &mut child
                };
                self.start(wrapped.argv.into_iter().map(guess).collect(), state, place);
            }
            Action::Script { text, is_child } => {
                place.is_guessed |= words.iter().any(|word| !word.is_known);
                self.script(&text, is_child, state, place);
            }
            Action::Input => match place.input {
                Some(input) => self.script(
                    &input.text,
                    true,
                    state,
                    Place {
                        is_guessed: place.is_guessed || !input.is_known,
                        ..place
                    },
                ),
                None => {
                    self.doubt("it runs the commands on its input, each checked when it starts")
                }
            },
            Action::File(index) => {
                self.doubt("it runs the commands in that file, each checked when it starts");
                words
                    .get(index)
                    .into_iter()
                    .for_each(|name| self.open(name, Access::Read, state, place));
            }
            Action::Directory(index) => state.enter(
                index
                    .and_then(|it| words.get(it))
                    .map(|it| it.text.as_slice()),
            ),
        }
    }

    fn script(&mut self, text: &[u8], is_child: bool, state: &mut State, place: Place) {
        match pinfold_syntax::parse(text) {
            Ok(list) if is_child => {
                let outer = std::mem::take(&mut self.functions);
                self.list(&list, &mut state.clone(), place);
                self.functions = outer;
            }
            Ok(list) => self.list(&list, state, place),
            Err(error) => self.doubt(&format!("its script cannot be read: {error}")),
        }
    }

    fn find(&mut self, words: &[Guess], state: &State, place: Place) {
        let mut rest = words.iter();
        while let Some(word) = rest.next() {
            if !matches!(
                word.text.as_slice(),
                b"-exec" | b"-execdir" | b"-ok" | b"-okdir"
            ) {
                continue;
            }
            let mut command: Vec<Guess> = Vec::new();
            for word in rest.by_ref() {
                if word.text == b";"
                    || (word.text == b"+" && command.last().is_some_and(|it| it.text == b"{}"))
                {
                    break;
                }
                let is_known = word.is_known && !word.text.windows(2).any(|it| it == b"{}");
                command.push(Guess {
                    is_known,
                    ..word.clone()
                });
            }
            if !command.is_empty() {
                let has_moved = state.has_moved || word.text.ends_with(b"dir");
                self.start(
                    command,
                    &mut State {
                        has_moved,
                        ..state.clone()
                    },
                    place,
                );
            }
        }
    }

    fn redirect(&mut self, redirect: &Redirect, state: &State, place: Place) {
        let target = state.word(&redirect.target);
        let is_descriptor = !target.is_known
            || target
                .text
                .iter()
                .all(|byte| byte.is_ascii_digit() || *byte == b'-');
        let access = match &redirect.operator {
            _ if matches!(
                redirect.target.parts.as_slice(),
                [Part::ProcessInput(_) | Part::ProcessOutput(_)]
            ) =>
            {
                return;
            }
            Redirection::HereString
            | Redirection::HereDocument(_)
            | Redirection::DuplicateInput => return,
            Redirection::DuplicateOutput if is_descriptor => return,
            Redirection::Read => Access::Read,
            _ => Access::Edit,
        };
        self.open(
            &target,
            access,
            state,
            Place {
                depth: place.depth + 1,
                ..place
            },
        );
    }

    fn open(&mut self, name: &Guess, access: Access, state: &State, place: Place) {
        let mut step = self.rehearsal.file(&state.path(&name.text), access);
        step.depends_on_expansion =
            !name.is_known || (state.has_moved && !name.text.starts_with(b"/"));
        self.push(step, place);
    }

    /// Which words a program takes for files is its own affair, so this is a note and no step.
    fn denied_operand(&self, word: &Guess, state: &State) -> Option<String> {
        let step = self.rehearsal.file(&state.path(&word.text), Access::Read);
        let why = match &step.decision.reason {
            _ if !word.is_known || step.decision.verdict != Verdict::Deny => return None,
            Reason::Rule(rule) => format!("is denied by `{}` at {}", rule.text(), rule.source()),
            Reason::Secret(secret) if secret.stand_in.is_some() => {
                "is a secret: a native program gets a stand-in, and any other is refused".to_owned()
            }
            Reason::Secret(_) => "is a secret, and is refused".to_owned(),
            _ => return None,
        };
        let note = format!("if it opens that file, {} {why}", step.text);
        Some(printable(note.as_bytes()))
    }

    fn push(&mut self, mut step: Step, place: Place) {
        step.depth = place.depth;
        step.depends_on_expansion |= place.is_guessed;
        self.steps.push(step);
    }

    /// Marks the last step as one of which it cannot be known what it starts.
    fn doubt(&mut self, note: &str) {
        if let Some(step) = self.steps.last_mut() {
            step.depends_on_expansion = true;
            step.notes.push(printable(note.as_bytes()));
        }
    }
}

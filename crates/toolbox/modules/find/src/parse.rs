//! The command line: starting points, operators and options.

use pinfold_posix::regex::Syntax;
use toolbox_common::{Context, Failure, Result, curly, lossy, parse_count};
use toolbox_sys::Time;

use crate::action::{Action, Destination};
use crate::clock;
use crate::expression::Expression;
use crate::test::Test;
use crate::walk::{Follow, Options};

/// Parsing and evaluating recurse on parentheses.
const MAX_NESTING: usize = 200;

pub struct Parser<'a> {
    pub rest: &'a [Vec<u8>],
    pub options: Options,
    pub regex_syntax: Syntax,
    /// What ages are counted from.
    pub now: Time,
    /// The files of `-fprint` and its kin, each opened once.
    pub destinations: Vec<(&'a [u8], Destination)>,
    /// The last operator or predicate, for messages.
    previous: &'a [u8],
    nesting: usize,
    has_action: bool,
    has_prune: bool,
    has_delete: bool,
}

pub fn command_line(words: &[Vec<u8>]) -> Result<(Options, Expression)> {
    let mut parser = Parser {
        rest: words,
        options: Options::default(),
        regex_syntax: Syntax::Emacs,
        now: pinfold_posix::time::now(),
        destinations: Vec::new(),
        previous: b"",
        nesting: 0,
        has_action: false,
        has_prune: false,
        has_delete: false,
    };
    parser.starting_points()?;
    let mut expression = match parser.rest {
        [] => Expression::Test(Test::Always(true)),
        _ => parser.list()?,
    };
    if !parser.rest.is_empty() {
        return Err(Failure::new("you have too many ')'"));
    }
    if !parser.has_action {
        let print = Expression::Action(Action::Print(Destination::Stdout, b'\n'));
        expression = Expression::All(vec![expression, print]);
    }
    let mut options = parser.options;
    if parser.has_delete && parser.has_prune && !options.is_depth_first {
        return Err(Failure::new(
            "The -delete action automatically turns on -depth, but -prune does nothing when -depth is in effect.  \
             If you want to carry on anyway, just explicitly use the -depth option.",
        ));
    }
    options.is_depth_first |= parser.has_delete;
    Ok((options, expression))
}

fn starts_expression(word: &[u8]) -> bool {
    matches!(word, [b'-', _, ..] | b"(" | b"!")
}

impl<'a> Parser<'a> {
    pub fn take(&mut self) -> Option<&'a [u8]> {
        self.rest.split_off_first().map(Vec::as_slice)
    }

    pub fn argument(&mut self, name: &str) -> Result<&'a [u8]> {
        self.take()
            .ok_or_else(|| Failure::new(format!("missing argument to `{name}'")))
    }

    fn peek(&self) -> Option<&'a [u8]> {
        self.rest.first().map(Vec::as_slice)
    }

    fn eat(&mut self, names: &[&str]) -> bool {
        let found = self
            .peek()
            .filter(|&word| names.iter().any(|name| name.as_bytes() == word));
        self.previous = found.unwrap_or(self.previous);
        found.is_some() && self.take().is_some()
    }

    fn starting_points(&mut self) -> Result<()> {
        while let Some(word) = self.peek() {
            match word {
                b"-P" => self.options.follow = Follow::Never,
                b"-H" => self.options.follow = Follow::StartingPoints,
                b"-L" => self.options.follow = Follow::Always,
                b"-D" => return Err(Failure::unsupported("-D")),
                b"--" | [b'-', b'O', b'0'..=b'9'] => {}
                _ => break,
            }
            self.take();
        }
        while let Some(root) = self.peek().filter(|word| !starts_expression(word)) {
            self.options.roots.push(root.to_vec());
            self.take();
        }
        let is_listed = self.rest.iter().any(|word| word == b"-files0-from");
        if self.options.roots.is_empty() && !is_listed {
            self.options.roots.push(b".".to_vec());
        }
        Ok(())
    }

    fn list(&mut self) -> Result<Expression> {
        let mut parts = vec![self.alternatives()?];
        while self.eat(&[","]) {
            parts.push(self.alternatives()?);
        }
        Ok(joined(parts, Expression::Each))
    }

    fn alternatives(&mut self) -> Result<Expression> {
        let mut parts = vec![self.conjunction()?];
        while self.eat(&["-o", "-or"]) {
            parts.push(self.conjunction()?);
        }
        Ok(joined(parts, Expression::Any))
    }

    fn conjunction(&mut self) -> Result<Expression> {
        let mut parts = vec![self.negation()?];
        while !matches!(self.peek(), None | Some(b"-o" | b"-or" | b"," | b")")) {
            self.eat(&["-a", "-and"]);
            parts.push(self.negation()?);
        }
        Ok(joined(parts, Expression::All))
    }

    fn negation(&mut self) -> Result<Expression> {
        let mut is_negated = false;
        while self.eat(&["!", "-not"]) {
            is_negated = !is_negated;
        }
        let operand = self.operand()?;
        Ok(if is_negated {
            Expression::Not(Box::new(operand))
        } else {
            operand
        })
    }

    fn operand(&mut self) -> Result<Expression> {
        let previous = lossy(self.previous);
        let fault = match (self.take(), self.previous) {
            (Some(b"("), _) => return self.group(),
            (None, b"(") => "invalid expression; expected to find a ')' but didn't see one. \
                Perhaps you need an extra predicate after '('"
                .to_owned(),
            (None, _) => format!("expected an expression after '{previous}'"),
            (Some(b")"), b"(") => {
                "invalid expression; empty parentheses are not allowed.".to_owned()
            }
            (Some(b")"), _) => format!("expected an expression between '{previous}' and ')'"),
            (Some(word @ (b"-o" | b"-or" | b"-a" | b"-and" | b",")), _) => format!(
                "invalid expression; you have used a binary operator '{}' with nothing before it.",
                lossy(word)
            ),
            (Some(word), _) if starts_expression(word) => {
                self.previous = word;
                return self.predicate(&lossy(word));
            }
            (Some(word), _) => {
                let mut fault = format!("paths must precede expression: `{}'", lossy(word));
                if toolbox_sys::access(toolbox_sys::path(word), toolbox_sys::Access::Exists).is_ok()
                {
                    fault +=
                        &format!("\nfind: possible unquoted pattern after predicate `{previous}'?");
                }
                fault
            }
        };
        Err(Failure::new(fault))
    }

    fn group(&mut self) -> Result<Expression> {
        if self.nesting == MAX_NESTING {
            return Err(Failure::new(
                "invalid expression; parentheses are nested too deeply",
            ));
        }
        self.previous = b"(";
        self.nesting += 1;
        let inner = self.list()?;
        self.nesting -= 1;
        match self.eat(&[")"]) {
            true => Ok(inner),
            false => Err(Failure::new(
                "invalid expression; I was expecting to find a ')' somewhere but did not see one.",
            )),
        }
    }

    fn predicate(&mut self, name: &str) -> Result<Expression> {
        if let Some(test) = self.test(name)? {
            return Ok(Expression::Test(test));
        }
        if let Some(action) = self.action(name)? {
            self.has_prune |= matches!(action, Action::Prune);
            self.has_delete |= matches!(action, Action::Delete);
            self.has_action |= !matches!(action, Action::Prune | Action::Quit);
            return Ok(Expression::Action(action));
        }
        self.option(name)?;
        Ok(Expression::Test(Test::Always(true)))
    }

    fn option(&mut self, name: &str) -> Result<()> {
        match name {
            "-maxdepth" => self.options.max_depth = Some(self.depth(name)?),
            "-mindepth" => self.options.min_depth = self.depth(name)?,
            "-depth" | "-d" => self.options.is_depth_first = true,
            "-xdev" | "-mount" => self.options.stays_on_device = true,
            "-follow" => self.options.follow = Follow::Always,
            "-ignore_readdir_race" => self.options.ignores_races = true,
            "-noignore_readdir_race" => self.options.ignores_races = false,
            "-noleaf" | "-warn" | "-nowarn" => {}
            "-daystart" => self.now = clock::parse(b"tomorrow 00:00").unwrap_or(self.now),
            "-regextype" => self.regex_syntax = regex_syntax(self.argument(name)?)?,
            "-files0-from" => {
                let list = self.argument(name)?;
                if let Some(root) = self.options.roots.first() {
                    return Err(Failure::new(format!(
                        "extra operand {}\nfind: file operands cannot be combined with -files0-from",
                        curly(root)
                    )));
                }
                let names = toolbox_common::read_all(list)
                    .context(|| format!("cannot open {} for reading", curly(list)))?;
                self.options.roots = toolbox_common::lines(&names, 0)
                    .map(<[u8]>::to_vec)
                    .collect();
            }
            "-help" | "--help" => return Err(Failure::help()),
            "-version" | "--version" => return Err(Failure::version()),
            "-fstype" | "-context" => return Err(Failure::unsupported(name)),
            _ => return Err(Failure::new(format!("unknown predicate `{name}'"))),
        }
        Ok(())
    }

    fn depth(&mut self, name: &str) -> Result<u64> {
        let text = self.argument(name)?;
        parse_count(text)
            .filter(|_| text.iter().all(u8::is_ascii_digit))
            .ok_or_else(|| {
                Failure::new(format!(
                    "Expected a positive decimal integer argument to {name}, but got {}",
                    curly(text)
                ))
            })
    }
}

fn joined(parts: Vec<Expression>, join: fn(Vec<Expression>) -> Expression) -> Expression {
    <[Expression; 1]>::try_from(parts).map_or_else(join, |[only]| only)
}

fn regex_syntax(name: &[u8]) -> Result<Syntax> {
    const TYPES: [(&str, Syntax); 13] = [
        ("findutils-default", Syntax::Emacs),
        ("ed", Syntax::Basic),
        ("emacs", Syntax::Emacs),
        ("gnu-awk", Syntax::Awk),
        ("grep", Syntax::Basic),
        ("posix-awk", Syntax::Awk),
        ("awk", Syntax::Awk),
        ("posix-basic", Syntax::Basic),
        ("posix-egrep", Syntax::Extended),
        ("egrep", Syntax::Extended),
        ("posix-extended", Syntax::Extended),
        ("posix-minimal-basic", Syntax::Basic),
        ("sed", Syntax::Basic),
    ];
    let found = TYPES.iter().find(|(known, _)| known.as_bytes() == name);
    found.map(|&(_, syntax)| syntax).ok_or_else(|| {
        let valid = TYPES.map(|(known, _)| curly(known.as_bytes())).join(", ");
        Failure::new(format!(
            "Unknown regular expression type {}; valid types are {valid}.",
            curly(name)
        ))
    })
}

//! A function's tree as text, laid out as `declare -f` does.

use pinfold_syntax::{
    AndOr, Argument, ArmEnd, Command, CommandKind, Condition, Connector, Descriptor, Function,
    Iteration, List, Pipeline, Redirect, Redirection, Timing,
};

use crate::text::decimal;

pub(crate) fn function(function: &Function) -> Vec<u8> {
    [&*function.name.text, b" () \n", &function_body(function)].concat()
}

pub(crate) fn function_body(function: &Function) -> Vec<u8> {
    let mut printer = Printer::default();
    printer.body(function);
    printer.documents();
    printer.out
}

/// `for name in words`
pub(crate) fn loop_header(keyword: &str, iteration: &Iteration) -> Vec<u8> {
    let words = match &iteration.words {
        Some(words) => words
            .iter()
            .map(|word| &*word.text)
            .collect::<Vec<_>>()
            .join(&b' '),
        None => b"\"$@\"".to_vec(),
    };
    [keyword.as_bytes(), b" ", &iteration.name, b" in ", &words].concat()
}

#[derive(Default)]
struct Printer {
    out: Vec<u8>,
    indent: usize,
    /// The here-documents that follow the current line.
    pending: Vec<u8>,
}

impl Printer {
    fn put(&mut self, text: impl AsRef<[u8]>) {
        self.out.extend_from_slice(text.as_ref());
    }

    fn documents(&mut self) {
        if !self.pending.is_empty() {
            self.out.push(b'\n');
            self.out.append(&mut self.pending);
        }
    }

    fn line(&mut self, text: &str) {
        self.documents();
        self.put(format!("\n{:1$}{text}", "", self.indent));
    }

    /// Ends a command, unless `&` or a here-document does.
    fn semicolon(&mut self) {
        if self.pending.is_empty() && !self.out.ends_with(b" &") {
            self.put(";");
        }
    }

    fn body(&mut self, function: &Function) {
        if matches!(function.body.kind, CommandKind::Group(_)) {
            return self.command(&function.body);
        }
        self.put("{ ");
        self.indent += 4;
        self.line("");
        self.command(&function.body);
        self.indent -= 4;
        self.line("}");
    }

    fn list(&mut self, list: &List) {
        for (index, item) in list.items.iter().enumerate() {
            if index > 0 {
                self.semicolon();
                self.line("");
            }
            self.and_or(item);
        }
    }

    /// An indented list, and the word that closes it.
    fn block(&mut self, list: &List, closer: &str) {
        self.indent += 4;
        self.line("");
        self.list(list);
        if closer != "}" && !closer.starts_with(';') {
            self.semicolon();
        }
        self.indent -= 4;
        self.line(closer);
    }

    fn and_or(&mut self, item: &AndOr) {
        self.pipeline(&item.first);
        for (connector, pipeline) in &item.rest {
            self.put(if *connector == Connector::And {
                " && "
            } else {
                " || "
            });
            self.pipeline(pipeline);
        }
        self.put(if item.background { " &" } else { "" });
    }

    fn pipeline(&mut self, pipeline: &Pipeline) {
        self.put(pipeline.timing.map_or("", |timing| {
            if timing == Timing::Posix {
                "time -p "
            } else {
                "time "
            }
        }));
        self.put(if pipeline.negated { "! " } else { "" });
        for (index, command) in pipeline.commands.iter().enumerate() {
            self.put(if index > 0 { " | " } else { "" });
            self.command(command);
        }
    }

    /// `keyword condition; opener`
    fn head(&mut self, keyword: &str, condition: &List, opener: &str) {
        self.put(keyword);
        self.list(condition);
        self.semicolon();
        if self.pending.is_empty() {
            self.put(format!(" {opener}"))
        } else {
            self.line(opener)
        }
    }

    fn command(&mut self, command: &Command) {
        match &command.kind {
            CommandKind::Simple(simple) => {
                let arguments = simple.arguments.iter().map(|argument| match argument {
                    Argument::Word(word) => &*word.text,
                    Argument::Assignment(assignment) => &*assignment.text,
                });
                let words: Vec<&[u8]> = simple
                    .assignments
                    .iter()
                    .map(|assignment| &*assignment.text)
                    .chain(arguments)
                    .collect();
                self.put(words.join(&b' '));
            }
            CommandKind::Group(list) => {
                self.put("{ ");
                self.block(list, "}");
            }
            CommandKind::Subshell(list) => {
                self.put("( ");
                self.list(list);
                self.documents();
                self.put(" )");
            }
            CommandKind::If(branches, otherwise) => {
                for (index, (condition, body)) in branches.iter().enumerate() {
                    self.head(if index == 0 { "if " } else { " " }, condition, "then");
                    self.block(
                        body,
                        if index + 1 < branches.len() {
                            "elif"
                        } else if otherwise.is_some() {
                            "else"
                        } else {
                            "fi"
                        },
                    );
                }
                otherwise.iter().for_each(|body| self.block(body, "fi"));
            }
            CommandKind::While(condition, body) | CommandKind::Until(condition, body) => {
                self.head(
                    if matches!(command.kind, CommandKind::While(..)) {
                        "while "
                    } else {
                        "until "
                    },
                    condition,
                    "do",
                );
                self.block(body, "done");
            }
            CommandKind::For(iteration) | CommandKind::Select(iteration) => {
                self.put(loop_header(
                    if matches!(command.kind, CommandKind::For(_)) {
                        "for"
                    } else {
                        "select"
                    },
                    iteration,
                ));
                self.put(";");
                self.line("do");
                self.block(&iteration.body, "done");
            }
            CommandKind::ArithmeticFor(header, body) => {
                let header = header.each_ref().map(|word| word.text.trim_ascii_start());
                self.put([b"for ((", &*header.join(&b"; "[..]), b"))"].concat());
                self.line("do");
                self.block(body, "done");
            }
            CommandKind::Case(subject, arms) => {
                self.put([b"case ", &*subject.text, b" in "].concat());
                self.indent += 4;
                for arm in arms {
                    self.line("");
                    self.put(
                        arm.patterns
                            .iter()
                            .map(|word| &*word.text)
                            .collect::<Vec<_>>()
                            .join(&b" | "[..]),
                    );
                    self.put(")");
                    self.block(
                        &arm.body,
                        match arm.end {
                            ArmEnd::Break => ";;",
                            ArmEnd::FallThrough => ";&",
                            ArmEnd::Resume => ";;&",
                        },
                    );
                }
                self.indent -= 4;
                self.line("esac");
            }
            CommandKind::Arithmetic(expression) => {
                self.put([b"((", &*expression.text, b"))"].concat())
            }
            CommandKind::Conditional(condition) => {
                self.put([b"[[ ", &*condition_text(condition), b" ]]"].concat())
            }
            CommandKind::Function(function) => {
                self.put([b"function ", &*function.name.text, b" () "].concat());
                self.line("");
                self.body(function);
            }
            CommandKind::Coprocess(name, command) => {
                self.put(if matches!(command.kind, CommandKind::Simple(_)) {
                    "coproc ".into()
                } else {
                    format!("coproc {name} ")
                });
                self.command(command);
            }
        }
        command
            .redirects
            .iter()
            .for_each(|redirect| self.redirect(redirect));
    }

    fn redirect(&mut self, redirect: &Redirect) {
        let (operator, default) = match &redirect.operator {
            Redirection::Read => ("< ", ""),
            Redirection::Write => ("> ", ""),
            Redirection::Clobber => (">| ", ""),
            Redirection::Append => (">> ", ""),
            Redirection::ReadWrite => ("<> ", ""),
            Redirection::WriteBoth => ("&> ", ""),
            Redirection::AppendBoth => ("&>> ", ""),
            Redirection::DuplicateInput => ("<&", "0"),
            Redirection::DuplicateOutput => (">&", "1"),
            Redirection::HereString => ("<<< ", ""),
            Redirection::HereDocument(document) => {
                self.pending.extend(
                    [
                        document.body().map_or(&[][..], |body| &body.text),
                        document.delimiter(),
                        b"\n",
                    ]
                    .concat(),
                );
                (if document.strips_tabs() { "<<-" } else { "<<" }, "")
            }
        };
        let descriptor = match &redirect.descriptor {
            Descriptor::Default => default.into(),
            Descriptor::Number(number) => decimal(number),
            Descriptor::Variable(name) => format!("{{{name}}}").into_bytes(),
        };
        self.put(
            [
                b" ",
                &*descriptor,
                operator.as_bytes(),
                &redirect.target.text,
            ]
            .concat(),
        );
    }
}

fn condition_text(condition: &Condition) -> Vec<u8> {
    let joined = |terms: &[Condition], operator: &[u8]| {
        terms
            .iter()
            .map(condition_text)
            .collect::<Vec<_>>()
            .join(operator)
    };
    match condition {
        Condition::Unary(letter, word) => [&[b'-', *letter, b' '], &*word.text].concat(),
        Condition::Binary(left, operator, right) => {
            [&*left.text, operator.as_bytes(), &*right.text].join(&b' ')
        }
        Condition::Not(inner) => [b"! ", &*condition_text(inner)].concat(),
        Condition::Group(inner) => [b"( ", &*condition_text(inner), b" )"].concat(),
        Condition::All(terms) => joined(terms, b" && "),
        Condition::Any(terms) => joined(terms, b" || "),
    }
}

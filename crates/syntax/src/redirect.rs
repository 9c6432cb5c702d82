//! Redirections and here-documents.

use std::sync::{Arc, OnceLock};

use crate::error::Result;
use crate::parser::name_length;
use crate::quoting::Mode;
use crate::{Descriptor, ErrorKind, HereDocument, Parser, Part, Redirect, Redirection, Word};

impl Parser {
    /// The redirection that stands next, if one does.
    pub(crate) fn redirect(&mut self) -> Result<Option<Redirect>> {
        if !matches!(self.peek(), Some(b'<' | b'>' | b'&' | b'{' | b'0'..=b'9')) {
            return Ok(None);
        }
        let start = self.position;
        let descriptor = self.descriptor();
        let strip_tabs = self.at("<<-");
        let here = !self.at("<<<") && (self.eat("<<-") || self.eat("<<"));
        let operator = if here {
            None
        } else {
            self.redirection(&descriptor)
        };
        if !here && operator.is_none() {
            self.position = start;
            return Ok(None);
        }
        self.skip_blanks();
        if !self.at_word() {
            let message = format!("syntax error near unexpected token `{}'", self.token());
            return Err(self.error(ErrorKind::Unexpected, message));
        }
        let target = self.word()?;
        let operator = operator.unwrap_or_else(|| {
            let (delimiter, quoted) = remove_quotes(&target.text);
            let body = OnceLock::new();
            let document = Arc::new(HereDocument {
                delimiter,
                quoted,
                strip_tabs,
                body,
            });
            self.pending.push(document.clone());
            Redirection::HereDocument(document)
        });
        Ok(Some(Redirect {
            descriptor,
            operator,
            target,
        }))
    }

    fn descriptor(&mut self) -> Descriptor {
        let rest = self.rest();
        if let Some(inside) = rest.strip_prefix(b"{") {
            let (name, after) = inside.split_at(name_length(inside));
            if name.is_empty() || !after.starts_with(b"}") {
                return Descriptor::Default;
            }
            let name = String::from_utf8_lossy(name).into_owned();
            self.position += name.len() + 2;
            return Descriptor::Variable(name);
        }
        let (digits, _) =
            rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
        match String::from_utf8_lossy(digits).parse::<i32>() {
            Ok(number) => {
                self.position += digits.len();
                Descriptor::Number(number.unsigned_abs())
            }
            Err(_) => Descriptor::Default,
        }
    }

    fn redirection(&mut self, descriptor: &Descriptor) -> Option<Redirection> {
        if self.at("<(") || self.at(">(") || (self.at("&") && *descriptor != Descriptor::Default) {
            return None;
        }
        let operators = [
            ("<<<", Redirection::HereString),
            ("<&", Redirection::DuplicateInput),
            ("<>", Redirection::ReadWrite),
            ("<", Redirection::Read),
            (">>", Redirection::Append),
            (">&", Redirection::DuplicateOutput),
            (">|", Redirection::Clobber),
            (">", Redirection::Write),
            ("&>>", Redirection::AppendBoth),
            ("&>", Redirection::WriteBoth),
        ];
        operators
            .into_iter()
            .find(|(token, _)| self.eat(token))
            .map(|(_, operator)| operator)
    }

    /// The `2>&1` that `|&` stands for.
    pub(crate) fn stderr_to_stdout(&mut self) -> Result<Redirect> {
        Ok(Redirect {
            descriptor: Descriptor::Number(2),
            operator: Redirection::DuplicateOutput,
            target: Parser::new(b"1").word()?,
        })
    }

    /// Reads the bodies that are due; the position is at the start of a line.
    pub(crate) fn read_documents(&mut self) -> Result<()> {
        for document in std::mem::take(&mut self.pending) {
            let line = self.line();
            let body = self.document_lines(&document);
            let mut inner = self.inner(&body);
            inner.set_line(line);
            let parts = if document.quoted {
                vec![Part::Quoted(body)]
            } else {
                match inner.parts(Mode::Document) {
                    Ok(parts) => parts,
                    Err(error) if error.is_limit() => return Err(error),
                    Err(error) => vec![Part::Bad(error.message)],
                }
            };
            self.weight = inner.weight;
            inner.position = inner.source.len();
            let word = Word {
                parts,
                text: inner.text_from(0),
                braces: Vec::new(),
            };
            document.body.get_or_init(|| word);
        }
        Ok(())
    }

    fn document_lines(&mut self, document: &HereDocument) -> Vec<u8> {
        let first_line = self.line().saturating_sub(1).max(1);
        let mut body = Vec::new();
        while !self.rest().is_empty() {
            while document.strip_tabs && self.raw(0) == Some(b'\t') {
                self.position += 1;
            }
            // Bash lets `EOF)` end both the document and the substitution around it.
            let after = self.rest().strip_prefix(document.delimiter.as_slice());
            if self.substitutions > 0 && after.is_some_and(|after| after.starts_with(b")")) {
                self.position += document.delimiter.len();
                return body;
            }
            let start = body.len();
            self.document_line(document.quoted, &mut body);
            if body.get(start..) == Some(&document.delimiter) {
                body.truncate(start);
                return body;
            }
            body.push(b'\n');
        }
        self.warnings.push(format!(
            "here-document at line {first_line} delimited by end-of-file (wanted `{}')",
            String::from_utf8_lossy(&document.delimiter)
        ));
        body
    }

    /// Moves one line, less its newline, to `body`.
    fn document_line(&mut self, quoted: bool, body: &mut Vec<u8>) {
        loop {
            let line = self
                .rest()
                .split(|&byte| byte == b'\n')
                .next()
                .unwrap_or_default();
            let backslashes = line.iter().rev().take_while(|&&byte| byte == b'\\').count();
            body.extend_from_slice(line);
            self.position += line.len();
            if self.raw(0).is_none() {
                return;
            }
            self.position += 1;
            if quoted || backslashes % 2 == 0 {
                return;
            }
            body.pop();
        }
    }
}

/// A delimiter without its quoting, and whether it had any.
fn remove_quotes(text: &[u8]) -> (Vec<u8>, bool) {
    let (mut plain, mut quoted, mut open) = (Vec::new(), false, None);
    let mut bytes = text.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        match (byte, open) {
            (b'\\', None | Some(b'"')) if bytes.next_if_eq(&b'\n').is_some() => continue,
            (b'\\', None) => plain.extend(bytes.next()),
            (b'\\', Some(b'"')) => {
                plain.push(
                    bytes
                        .next_if(|next| b"$`\"\\".contains(next))
                        .unwrap_or(b'\\'),
                );
            }
            (b'$', None) if matches!(bytes.peek(), Some(b'\'' | b'"')) => {}
            (b'\'' | b'"', None) => open = Some(byte),
            _ if open == Some(byte) => open = None,
            _ => {
                plain.push(byte);
                continue;
            }
        }
        quoted = true;
    }
    (plain, quoted)
}

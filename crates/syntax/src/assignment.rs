//! Recognising assignments among words that are already read.

use crate::error::Result;
use crate::parser::name_length;
use crate::quoting::Mode;
use crate::{Argument, Assigned, Assignment, Element, ErrorKind, Parser, Part, Text, Word};

/// A byte's place in a word: the part, and the offset in that literal.
type Place = (usize, usize);

/// Where the pieces of `name[index]+=value` lie.
struct Shape {
    name: usize,
    /// The `]`.
    close: Option<Place>,
    append: bool,
    value: Place,
}

fn shape(word: &Word) -> Option<Shape> {
    let literal = |index: usize| match word.parts.get(index) {
        Some(Part::Literal(text)) => Some(text.as_slice()),
        _ => None,
    };
    let name = name_length(literal(0)?);
    let mut close = None;
    if literal(0)?.get(name) == Some(&b'[') {
        let mut open = 0_usize;
        let bytes = (0..word.parts.len()).flat_map(|part| {
            let text = literal(part).unwrap_or_default();
            text.iter()
                .enumerate()
                .map(move |(offset, &byte)| ((part, offset), byte))
        });
        let found = bytes.into_iter().find(|&(_, byte)| {
            open += usize::from(byte == b'[');
            open = open.saturating_sub(usize::from(byte == b']'));
            byte == b']' && open == 0
        });
        close = Some(found?.0);
    }
    let (part, offset) = close.map_or((0, name), |(part, offset)| (part, offset + 1));
    let append = match literal(part)?.get(offset..)? {
        [b'=', ..] => false,
        [b'+', b'=', ..] => true,
        _ => return None,
    };
    Some(Shape {
        name,
        close,
        append,
        value: (part, offset + 1 + usize::from(append)),
    })
}

/// Removes and returns all from `place` on.
fn split_off(parts: &mut Vec<Part>, (part, offset): Place) -> Vec<Part> {
    let mut tail = parts.split_off(part + 1);
    if let Some(Part::Literal(text)) = parts.last_mut() {
        let rest = text.split_off(offset);
        if text.is_empty() {
            parts.pop();
        }
        if !rest.is_empty() {
            tail.insert(0, Part::Literal(rest));
        }
    }
    tail
}

/// The subscript and the value of a word of this shape.
fn pieces(word: Word, shape: &Shape) -> (Option<Word>, Word) {
    let Word {
        mut parts, text, ..
    } = word;
    let sign: &[u8] = match (shape.close, shape.append) {
        (None, _) => b"=",
        (Some(_), false) => b"]=",
        (Some(_), true) => b"]+=",
    };
    let at = text
        .windows(sign.len())
        .position(|window| window == sign)
        .unwrap_or(0);
    let piece = |parts, from: usize, to: usize| {
        let range = text.range.start + from..text.range.start + to;
        Word {
            parts,
            text: Text {
                source: text.source.clone(),
                range,
            },
            braces: Vec::new(),
        }
    };
    let value = piece(
        split_off(&mut parts, shape.value),
        at + sign.len(),
        text.len(),
    );
    let index = shape.close.map(|close| {
        split_off(&mut parts, close);
        piece(
            split_off(&mut parts, (0, shape.name + 1)),
            shape.name + 1,
            at,
        )
    });
    (index, value)
}

impl Parser {
    /// A word before the program's name.
    pub(crate) fn leading_word(&mut self) -> Result<Argument> {
        let named = name_length(self.rest()) > 0;
        let word = self.word_in(if named { Mode::Subscripted } else { Mode::Word })?;
        self.assignment(word)
    }

    /// An operand of `declare` or its kin. For `eval` and `let`, `only_arrays` are special.
    pub(crate) fn declaration_operand(&mut self, only_arrays: bool) -> Result<Argument> {
        let word = self.word()?;
        if self.peek() != Some(b'(') && (only_arrays || !word.braces.is_empty()) {
            return Ok(Argument::Word(word));
        }
        if !only_arrays || !word.text.ends_with(b"=") {
            return self.assignment(word);
        }
        self.array()?;
        while self.at_word() {
            self.word()?;
        }
        self.word_again(word.text.range.start).map(Argument::Word)
    }

    /// All that was read since `start`, as one word.
    fn word_again(&mut self, start: usize) -> Result<Word> {
        let text = self.text_from(start);
        // The inner parser counts its lines from here.
        let end = std::mem::replace(&mut self.position, start);
        let mut inner = self.inner(&text);
        self.position = end;
        inner.whole_word()
    }

    fn assignment(&mut self, word: Word) -> Result<Argument> {
        let Some(shape) = shape(&word).filter(|shape| shape.name > 0) else {
            return Ok(Argument::Word(word));
        };
        let start = word.text.range.start;
        let name = match word.parts.first() {
            Some(Part::Literal(text)) => {
                String::from_utf8_lossy(text.split_at(shape.name).0).into()
            }
            _ => String::new(),
        };
        let (index, value) = pieces(word, &shape);
        let value = if value.parts.is_empty() && self.peek() == Some(b'(') {
            let open = self.position;
            let array = self.array()?;
            if self.at_word() {
                // `name=(a)b` is a string after all.
                self.word()?;
                Assigned::Scalar(self.word_again(open)?)
            } else {
                array
            }
        } else {
            Assigned::Scalar(value)
        };
        let text = self.text_from(start);
        Ok(Argument::Assignment(Box::new(Assignment {
            name,
            index,
            append: shape.append,
            value,
            text,
        })))
    }

    pub(crate) fn array(&mut self) -> Result<Assigned> {
        let start = self.position;
        if !self.eat_byte(b'(') {
            return Err(self.unexpected());
        }
        let mut elements = Vec::new();
        loop {
            self.skip_lines()?;
            match self.peek() {
                None => {
                    let mut error = self.unclosed(start, ')');
                    error.kind = ErrorKind::Array;
                    return Err(error);
                }
                Some(b')') => break,
                Some(_) if !self.at_word() => {
                    let mut error = self.unexpected();
                    error.kind = ErrorKind::Array;
                    return Err(error);
                }
                Some(first) => {
                    let keyed = first == b'[';
                    let word = self.word_in(if keyed { Mode::Subscripted } else { Mode::Word })?;
                    elements.push(match shape(&word).filter(|_| keyed) {
                        Some(shape) => {
                            let (key, value) = pieces(word, &shape);
                            Element {
                                key,
                                append: shape.append,
                                value,
                            }
                        }
                        None => Element {
                            key: None,
                            append: false,
                            value: word,
                        },
                    });
                }
            }
        }
        self.position += 1;
        Ok(Assigned::Array(elements))
    }
}

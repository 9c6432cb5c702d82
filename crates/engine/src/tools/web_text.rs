//! A fetched body as text.
//!
//! HTML is only split into tokens, never built into a tree, so that no nesting costs stack or time.

use encoding_rs::{Encoding, UTF_8};
use html5gum::{StartTag, State, Token, Tokenizer};
use pinfold_gate::Context;

use super::encoding;
use crate::truncate::counted;

/// How far into a page its `<meta charset>` may be, by the HTML standard.
const META_BYTES: usize = 1024;

/// The error says what the body is instead.
pub(super) fn of(cx: &Context, media_type: &str, body: &[u8]) -> Result<String, String> {
    let start =
        String::from_utf8_lossy(body.get(..META_BYTES).unwrap_or(body)).to_ascii_lowercase();
    let looks_like_html = || {
        ["<!doctype html", "<html"]
            .iter()
            .any(|it| start.trim_start().starts_with(it))
    };
    let is_html = media_type.contains("html") || (media_type.is_empty() && looks_like_html());
    if encoding::is_binary(body) || media_type.starts_with("application/pdf") {
        return Err(format!(
            "it is binary ({media_type}, {})",
            counted(body.len() as u64, "byte")
        ));
    }
    let declared = charset(media_type).or_else(|| charset(&start).filter(|_| is_html));
    let (text, ..) = declared.unwrap_or(UTF_8).decode(body);
    Ok(if is_html {
        html_text(cx, &text)
    } else {
        text.into_owned()
    })
}

fn charset(text: &str) -> Option<&'static Encoding> {
    let label = text
        .split_once("charset=")?
        .1
        .trim_start_matches(['"', '\'']);
    Encoding::for_label(
        label
            .split(['"', '\'', ';', ' ', '>', '/'])
            .next()?
            .as_bytes(),
    )
}

fn html_text(cx: &Context, html: &str) -> String {
    let (mut tokenizer, mut writer) = (Tokenizer::new(html), Writer::default());
    while cx.check().is_ok()
        && let Some(Ok(token)) = tokenizer.next()
    {
        match token {
            Token::StartTag(tag) => {
                if let Some(state) = writer.tag(&tag.name, Some(&tag)) {
                    tokenizer.set_state(state);
                }
            }
            Token::EndTag(tag) => drop(writer.tag(&tag.name, None)),
            Token::String(text) => writer.words(&String::from_utf8_lossy(&text).replace('\0', "")),
            _ => {}
        }
    }
    writer.text.trim().to_owned()
}

/// Writes something close to Markdown.
#[derive(Default)]
struct Writer {
    text: String,
    is_hidden: bool,
    is_verbatim: bool,
    owes_space: bool,
    link: Option<String>,
}

impl Writer {
    fn words(&mut self, text: &str) {
        for character in text.chars().filter(|_| !self.is_hidden) {
            if character.is_ascii_whitespace() && !self.is_verbatim {
                self.owes_space = true;
                continue;
            }
            if std::mem::take(&mut self.owes_space) && !self.text.ends_with([' ', '\n']) {
                self.text.push(' ');
            }
            self.text.push(character);
        }
    }

    fn end_line(&mut self, ending: &str) {
        while !self.text.ends_with(ending) {
            self.text.push('\n');
        }
    }

    /// Gives the way to read what follows, if that is not HTML.
    fn tag(&mut self, name: &[u8], start: Option<&StartTag<()>>) -> Option<State> {
        let opens = start.is_some();
        let attribute = |name: &str| {
            let value = start?.attributes.get(name.as_bytes())?;
            Some(String::from_utf8_lossy(value).into_owned())
        };
        match &*String::from_utf8_lossy(name) {
            name @ ("script" | "style" | "iframe" | "noembed") => {
                self.is_hidden = start.is_some_and(|it| !it.self_closing);
                return self.is_hidden.then_some(match name {
                    "script" => State::ScriptData,
                    _ => State::RawText,
                });
            }
            name @ ("h1" | "h2" | "h3" | "h4" | "h5" | "h6") => {
                self.end_line("\n\n");
                let level = name.trim_start_matches('h').parse().unwrap_or(1);
                self.text.extend(opens.then(|| "#".repeat(level) + " "));
            }
            "pre" => {
                self.end_line("\n");
                self.text += "```\n";
                self.is_verbatim = opens;
            }
            "li" => {
                self.end_line("\n");
                self.text.extend(opens.then_some("- "));
            }
            "p" | "title" | "table" | "ul" | "ol" | "dl" | "blockquote" | "hr"
                if !self.text.ends_with("\n- ") =>
            {
                self.end_line("\n\n")
            }
            "br" | "div" | "tr" | "dt" | "dd" | "section" | "article" | "header" | "footer"
            | "nav" | "main" | "summary" | "option" => self.end_line("\n"),
            "td" | "th" if opens && !self.text.ends_with('\n') => self.words(" | "),
            "code" if !self.is_verbatim => self.words("`"),
            "img" => self.words(&attribute("alt").unwrap_or_default()),
            "a" if opens && !self.is_verbatim => {
                self.link = attribute("href")
                    .filter(|it| !it.starts_with('#') && !it.starts_with("javascript:"));
                self.words(if self.link.is_some() { "[" } else { "" });
            }
            "a" => self
                .text
                .extend(self.link.take().map(|target| format!("]({target})"))),
            _ => {}
        }
        None
    }
}

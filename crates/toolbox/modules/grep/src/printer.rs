//! Printing one line, with what stands before it.

use pinfold_posix::regex::Regex;
use toolbox_common::Stdout;

use crate::settings::{Binary, Settings};

/// A line to print, without its terminator.
pub struct Line<'a> {
    pub text: &'a [u8],
    pub number: u64,
    pub offset: u64,
    pub is_selected: bool,
}

/// Prints for one input.
pub struct Printer<'a> {
    pub settings: &'a Settings,
    pub regex: &'a Regex,
    pub name: &'a [u8],
    pub shows_name: bool,
    /// How wide numbers are under `-T`.
    pub width: usize,
    /// Something was left out because it is not text.
    pub withheld: bool,
}

impl Printer<'_> {
    pub fn line(&mut self, line: &Line) {
        let settings = self.settings;
        let colors = &settings.colors;
        let has_matches = line.is_selected != settings.inverts;
        let match_color = match line.is_selected {
            true => &colors.selected_match,
            false => &colors.context_match,
        };
        if settings.only_matching {
            if has_matches {
                self.matches(line, match_color);
            }
        } else if self.head(line, line.text, 0) {
            let line_color = match line.is_selected != (settings.inverts && colors.reverses) {
                true => &colors.selected_line,
                false => &colors.context_line,
            };
            let mut done = 0;
            if has_matches && !match_color.is_empty() {
                for found in self
                    .regex
                    .find_iter(line.text)
                    .filter(|found| !found.is_empty())
                {
                    colors.start(line_color);
                    Stdout.put(line.text.get(done..found.start).unwrap_or_default());
                    done = found.end;
                    colors.paint(match_color, line.text.get(found).unwrap_or_default());
                }
            }
            let rest = line.text.get(done..).unwrap_or_default();
            let visible = rest.strip_suffix(b"\r").unwrap_or(rest);
            if line_color.is_empty() || visible.is_empty() {
                Stdout.line(rest, settings.line_end);
            } else {
                colors.paint(line_color, visible);
                Stdout.line(
                    rest.get(visible.len()..).unwrap_or_default(),
                    settings.line_end,
                );
            }
        }
        if settings.is_line_buffered {
            Stdout.flush();
        }
    }

    fn matches(&mut self, line: &Line, color: &[u8]) {
        for found in self
            .regex
            .find_iter(line.text)
            .filter(|found| !found.is_empty())
        {
            let text = line.text.get(found.clone()).unwrap_or_default();
            if !self.head(line, text, found.start) {
                return;
            }
            self.settings.colors.paint(color, text);
            Stdout.byte(self.settings.line_end);
        }
    }

    /// Prints what goes before `text`, which is at `column` of `line`. False if `text` is binary.
    fn head(&mut self, line: &Line, text: &[u8], column: usize) -> bool {
        let settings = self.settings;
        if settings.binary != Binary::Text
            && !settings.is_byte_locale
            && !text.is_ascii()
            && str::from_utf8(text).is_err()
        {
            self.withheld = true;
            return false;
        }
        let separator = if line.is_selected { b":" } else { b"-" };
        self.name_before(separator);
        if settings.shows_line_numbers {
            self.number(line.number, &settings.colors.line_number, separator);
        }
        if settings.shows_offsets {
            self.number(
                line.offset + column as u64,
                &settings.colors.offset,
                separator,
            );
        }
        let has_head = self.shows_name || settings.shows_line_numbers || settings.shows_offsets;
        if settings.aligns && has_head && !text.is_empty() {
            Stdout.byte(b'\t');
        }
        true
    }

    fn name_before(&self, separator: &[u8]) {
        let colors = &self.settings.colors;
        if self.shows_name {
            colors.paint(&colors.name, self.name);
            match self.settings.ends_names_with_nul {
                true => Stdout.byte(0),
                false => colors.paint(&colors.separator, separator),
            }
        }
    }

    fn number(&self, number: u64, color: &[u8], separator: &[u8]) {
        let colors = &self.settings.colors;
        colors.start(color);
        Stdout.number(number, self.width);
        colors.end(color);
        colors.paint(&colors.separator, separator);
    }

    pub fn group_separator(&self) {
        if let Some(separator) = &self.settings.group_separator {
            let colors = &self.settings.colors;
            colors.paint(&colors.separator, separator);
            Stdout.byte(b'\n');
        }
    }

    pub fn count(&self, count: u64) {
        self.name_before(b":");
        Stdout.number(count, 0);
        Stdout.byte(b'\n');
    }

    pub fn name_alone(&self) {
        let colors = &self.settings.colors;
        colors.paint(&colors.name, self.name);
        Stdout.byte(if self.settings.ends_names_with_nul {
            0
        } else {
            b'\n'
        });
    }
}

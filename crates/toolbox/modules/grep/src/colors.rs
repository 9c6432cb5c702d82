//! `--color`, and the variables that choose the colours.

use toolbox_common::Stdout;

/// The parameters of a terminal's "select graphic rendition". The default is no colour at all.
#[derive(Default)]
pub struct Colors {
    pub selected_match: Vec<u8>,
    pub context_match: Vec<u8>,
    pub selected_line: Vec<u8>,
    pub context_line: Vec<u8>,
    pub name: Vec<u8>,
    pub line_number: Vec<u8>,
    pub offset: Vec<u8>,
    pub separator: Vec<u8>,
    /// Under `-v`, selected and context lines swap their colours.
    pub reverses: bool,
    /// What clears the rest of the line after each change.
    erase: &'static [u8],
}

impl Colors {
    pub fn from_environment() -> Colors {
        let mut colors = Colors {
            erase: b"\x1b[K",
            ..Colors::default()
        };
        colors.read(b"mt=01;31:fn=35:ln=32:bn=32:se=36");
        if let Some(legacy) = toolbox_sys::env_var("GREP_COLOR").filter(|value| !value.is_empty()) {
            colors.read(&[b"mt=", legacy.as_slice()].concat());
        }
        colors.read(&toolbox_sys::env_var("GREP_COLORS").unwrap_or_default());
        colors
    }

    fn read(&mut self, list: &[u8]) {
        for item in list.split(|&byte| byte == b':') {
            let mut halves = item.splitn(2, |&byte| byte == b'=');
            let key = halves.next().unwrap_or_default();
            let value = halves.next().unwrap_or_default().to_vec();
            if !value.iter().all(|byte| matches!(byte, b'0'..=b'9' | b';')) {
                return;
            }
            match key {
                b"mt" => (self.selected_match, self.context_match) = (value.clone(), value),
                b"ms" => self.selected_match = value,
                b"mc" => self.context_match = value,
                b"sl" => self.selected_line = value,
                b"cx" => self.context_line = value,
                b"fn" => self.name = value,
                b"ln" => self.line_number = value,
                b"bn" => self.offset = value,
                b"se" => self.separator = value,
                b"rv" => self.reverses = true,
                b"ne" => self.erase = b"",
                _ => {}
            }
        }
    }

    pub fn start(&self, color: &[u8]) {
        if !color.is_empty() {
            self.select(color);
        }
    }

    pub fn end(&self, color: &[u8]) {
        if !color.is_empty() {
            self.select(b"");
        }
    }

    pub fn paint(&self, color: &[u8], text: &[u8]) {
        self.start(color);
        Stdout.put(text);
        self.end(color);
    }

    #[cold]
    fn select(&self, color: &[u8]) {
        Stdout.put(&[b"\x1b[", color, b"m", self.erase].concat());
    }
}

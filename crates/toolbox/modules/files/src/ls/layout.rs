//! How `ls` lays out the files of one listing.

use std::collections::BTreeMap;

use pinfold_posix::time;
use toolbox_common::{Stdout, mode, text_width};
use toolbox_sys::{Kind, Stat, Time};

use super::settings::{Layout, Settings};
use super::{File, name};
use crate::stat;

/// Half of an average year, in seconds.
const RECENT: i64 = 31_556_952 / 2;
const GAP: usize = 2;

/// A field before the name, and whether it is aligned to the left.
type Cell = (String, bool);

pub struct Printer<'a> {
    settings: &'a Settings,
    /// By id, and whether it is a group's.
    owners: BTreeMap<(u64, u64), Cell>,
    has_colored: bool,
}

impl<'a> Printer<'a> {
    pub fn new(settings: &'a Settings) -> Printer<'a> {
        Printer {
            settings,
            owners: BTreeMap::new(),
            has_colored: false,
        }
    }

    /// Prints those of `files` that are chosen. All count towards the widths of the fields.
    pub fn print(&mut self, files: &[File], is_chosen: &dyn Fn(&File) -> bool) {
        let settings = self.settings;
        let rows: Vec<Vec<Cell>> = files.iter().map(|file| self.cells(file)).collect();
        let mut widths = vec![0; rows.first().map_or(0, Vec::len)];
        for row in rows.iter().filter(|_| settings.layout != Layout::Commas) {
            for (width, (text, _)) in widths.iter_mut().zip(row) {
                *width = text_width(text.as_bytes()).max(*width);
            }
        }
        let now = if settings.layout == Layout::Long {
            time::now()
        } else {
            Time::default()
        };
        let mut items = Vec::new();
        for (file, row) in files.iter().zip(&rows).filter(|(file, _)| is_chosen(file)) {
            let mut line = Vec::new();
            for ((text, is_left), width) in row.iter().zip(&widths) {
                let padding = " ".repeat(width.saturating_sub(text_width(text.as_bytes())));
                line.extend(
                    if *is_left {
                        [text, &padding, " "]
                    } else {
                        [&padding, text, " "]
                    }
                    .concat()
                    .bytes(),
                );
            }
            if settings.layout == Layout::Long {
                let moment = file.time(settings);
                let is_recent = moment <= now && moment.seconds > now.seconds - RECENT;
                line.extend(match file.stat {
                    Some(_) => time::format(
                        &settings.time_formats[usize::from(is_recent)],
                        moment,
                        &settings.zone,
                    ),
                    None => b"           ?".to_vec(),
                });
                line.push(b' ');
            }
            let invisible = self.push_name(file, &mut line);
            match settings.layout {
                Layout::Lines | Layout::Long => Stdout.line(&line, settings.end),
                _ => items.push((text_width(&line) - invisible, line)),
            }
        }
        match settings.layout {
            _ if items.is_empty() => {}
            Layout::Commas => print_flowing(&items, b",", settings.width),
            _ if settings.width == usize::MAX => print_flowing(&items, b" ", settings.width),
            _ => print_columns(&items, settings),
        }
    }

    fn cells(&mut self, file: &File) -> Vec<Cell> {
        let settings = self.settings;
        let number =
            |show: &dyn Fn(&Stat) -> String| (file.stat.as_ref().map_or("?".into(), show), false);
        let mut cells = Vec::new();
        if settings.has("i") {
            cells.push(number(&|stat| stat.ino.to_string()));
        }
        if settings.has("s") {
            cells.push(number(&|stat| settings.block_scale.show(stat.blocks * 512)));
        }
        if settings.layout != Layout::Long {
            return cells;
        }
        let unknown = match file.kind {
            Kind::Directory => "d?????????",
            Kind::Symlink => "l?????????",
            _ => "-?????????",
        };
        cells.push((
            file.stat.as_ref().map_or(unknown.into(), mode::describe),
            true,
        ));
        cells.push(number(&|stat| stat.nlink.to_string()));
        let owners = [
            (!settings.has("g"), false),
            (!settings.has("o") && !settings.has("G"), true),
            (settings.has("author"), false),
        ];
        for (_, is_group) in owners.into_iter().filter(|(is_shown, _)| *is_shown) {
            cells.push(
                file.stat
                    .map_or(("?".into(), true), |stat| self.owner(&stat, is_group)),
            );
        }
        cells.push(number(&|stat| match stat.kind() {
            Kind::CharDevice | Kind::BlockDevice => {
                let (major, minor) = stat::split_device(stat.rdev);
                format!("{major}, {minor}")
            }
            _ => settings.size_scale.show(stat.size),
        }));
        cells
    }

    fn owner(&mut self, stat: &Stat, is_group: bool) -> Cell {
        let id = if is_group { stat.gid } else { stat.uid };
        let look_up = || match is_group {
            _ if self.settings.has("n") => None,
            true => toolbox_sys::group_name(id),
            false => toolbox_sys::user_name(id),
        };
        let cell = || look_up().map_or((id.to_string(), false), |name| (name, true));
        self.owners
            .entry((id.into(), is_group.into()))
            .or_insert_with(cell)
            .clone()
    }

    /// Returns how much `text_width` overrates the colour codes.
    fn push_name(&mut self, file: &File, line: &mut Vec<u8>) -> usize {
        let (settings, mode) = (self.settings, file.stat.map_or(0, |stat| stat.mode));
        let (mut before, mut after) = (String::new(), "");
        if settings.has_color
            && let Some(code) = name::color(file.kind, mode)
        {
            after = "\x1b[0m";
            let reset = if std::mem::replace(&mut self.has_colored, true) {
                ""
            } else {
                after
            };
            before = format!("{reset}\x1b[{code}m");
        }
        line.extend(
            [
                before.as_bytes(),
                &name::quoted(&file.name, settings),
                after.as_bytes(),
            ]
            .concat(),
        );
        let mark = match &file.link {
            Some(link) => {
                line.extend([b" -> ".as_slice(), &name::quoted(link, settings)].concat());
                let end = file.end.filter(|_| settings.indicator != "slash");
                end.map_or("", |end| name::indicator(end.kind(), end.mode, settings))
            }
            None => name::indicator(file.kind, mode, settings),
        };
        line.extend(mark.bytes());
        text_width(before.as_bytes()) + text_width(after.as_bytes())
    }
}

fn print_flowing(items: &[(usize, Vec<u8>)], separator: &[u8], line_width: usize) {
    let mut column = 0;
    for (index, (width, text)) in items.iter().enumerate() {
        if index > 0 {
            let fits = column + width + GAP < line_width;
            Stdout.line(separator, if fits { b' ' } else { b'\n' });
            column = if fits { column + GAP } else { 0 };
        }
        Stdout.put(text);
        column += width;
    }
    Stdout.byte(b'\n');
}

fn print_columns(items: &[(usize, Vec<u8>)], settings: &Settings) {
    const NARROWEST: usize = 1 + GAP;
    let is_down = settings.layout == Layout::Down;
    let widths_for = |count: usize| {
        let (mut widths, rows) = (vec![NARROWEST; count], items.len().div_ceil(count));
        for (index, (width, _)) in items.iter().enumerate() {
            let column = if is_down { index / rows } else { index % count };
            widths[column] = widths[column].max(width + if column + 1 < count { GAP } else { 0 });
        }
        widths
    };
    let fits = |widths: &Vec<usize>| {
        widths.iter().sum::<usize>() < settings.width
            || widths.iter().all(|width| *width == NARROWEST)
    };
    let most = settings.width.div_ceil(NARROWEST).min(items.len());
    let widths = (2..=most)
        .rev()
        .map(widths_for)
        .find(fits)
        .unwrap_or(vec![0]);
    let rows = items.len().div_ceil(widths.len());
    let tab = if settings.has_color { 0 } else { settings.tab };
    for row in 0..rows {
        let (mut at, mut start) = (0, 0);
        for (column, room) in widths.iter().enumerate() {
            let index = if is_down {
                column * rows + row
            } else {
                row * widths.len() + column
            };
            let Some((width, text)) = items.get(index) else {
                break;
            };
            while at < start {
                let uses_tab = tab > 0 && start / tab > (at + 1) / tab;
                Stdout.byte(if uses_tab { b'\t' } else { b' ' });
                at += if uses_tab { tab - at % tab } else { 1 };
            }
            Stdout.put(text);
            (at, start) = (at + width, start + room);
        }
        Stdout.byte(b'\n');
    }
}

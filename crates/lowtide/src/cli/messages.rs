//! Diagnostics on standard error, in colour on a terminal unless `NO_COLOR` is set.

use std::io::{self, Write};

use anstream::{AutoStream, ColorChoice};
use lowtide::Diagnostic;

const PLAIN: &str = "\x1b[0m";
const BOLD: &str = "\x1b[1m";
const GREEN: &str = "\x1b[1;32m";
const SEVERITIES: [(&str, &str); 3] =
    [("error: ", "\x1b[1;31m"), ("warning: ", "\x1b[1;33m"), ("note: ", "\x1b[1;36m")];

/// There is nowhere to report a failure of this.
pub fn report(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

pub fn show(diagnostic: &Diagnostic) {
    show_rendered(&format!("{diagnostic}\n"));
}

pub fn show_rendered(text: &str) {
    match AutoStream::choice(&io::stderr()) {
        ColorChoice::Never => report(text),
        _ => report(&coloured(text)),
    }
}

fn coloured(text: &str) -> String {
    let is_caret = |line: &str| line.trim_start() == "^";
    let colour = |(line, next): (&str, &str)| {
        // What stands above a caret is the user's own text.
        let found = SEVERITIES.iter().filter_map(|&(word, style)| Some((line.find(word)?, word, style)));
        match found.min().filter(|_| !is_caret(next)) {
            Some((at, word, style)) => {
                format!("{BOLD}{}{style}{word}{PLAIN}{}\n", &line[..at], &line[at + word.len()..])
            }
            None if is_caret(line) => format!("{GREEN}{line}{PLAIN}\n"),
            None => format!("{line}\n"),
        }
    };
    text.lines().zip(text.lines().skip(1).chain([""])).map(colour).collect()
}

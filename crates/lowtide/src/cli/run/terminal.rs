//! Where a run's output goes, and its progress if someone is watching.

use std::io::{self, IsTerminal, Write};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use indicatif::ProgressBar;
use lowtide::internal::{Stream, Watcher};
use lowtide::{Error, Result};

const PATIENCE: Duration = Duration::from_secs(1);

pub struct Terminal {
    /// Unless standard error is no terminal.
    started: Option<Instant>,
    bar: OnceLock<ProgressBar>,
    failure: OnceLock<io::Error>,
}

impl Terminal {
    pub fn new() -> Self {
        Self {
            started: io::stderr().is_terminal().then(Instant::now),
            bar: OnceLock::new(),
            failure: OnceLock::new(),
        }
    }

    fn bar(&self) -> Option<&ProgressBar> {
        self.started.filter(|started| started.elapsed() > PATIENCE)?;
        Some(self.bar.get_or_init(|| {
            crate::cli::batch::progress_bar("running {spinner} {wide_bar} {pos}/{len} blocks, {elapsed}", 1)
        }))
    }

    /// A reader that closes its pipe early ends the run, and is no error.
    pub fn finish(&self, outcome: Result<()>) -> Result<()> {
        self.bar.get().into_iter().for_each(ProgressBar::finish_and_clear);
        match self.failure.get() {
            Some(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            Some(error) => Err(Error::new(format_args!("cannot write the output: {error}"))),
            None => outcome,
        }
    }
}

impl Watcher for Terminal {
    fn print(&self, stream: Stream, text: &[u8]) {
        let write = || match stream {
            Stream::Output => io::stdout().write_all(text).and_then(|()| io::stdout().flush()),
            Stream::Errors => io::stderr().write_all(text),
        };
        if let Err(error) = self.bar.get().map_or_else(write, |bar| bar.suspend(write)) {
            let _ = self.failure.set(error);
        }
    }

    fn progress(&self, blocks_done: u64, blocks: u64) {
        if let Some(bar) = self.bar() {
            bar.update(|state| {
                state.set_len(blocks);
                state.set_pos(blocks_done);
            });
        }
    }

    /// This is asked often, also in the middle of a long block.
    fn is_cancelled(&self) -> bool {
        self.bar().into_iter().for_each(ProgressBar::tick);
        self.failure.get().is_some()
    }
}

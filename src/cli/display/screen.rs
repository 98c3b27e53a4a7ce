//! Lines that scroll, and below them a status line that a thread redraws as a sign of life.

use std::io::Write;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use unicode_width::UnicodeWidthStr;

use super::style::{Colour, fit, paint, width};

const FRAMES: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
const FRAME_TIME: Duration = Duration::from_millis(100);

pub struct Screen(Arc<Mutex<StatusLine>>);

#[derive(Default)]
struct StatusLine {
    /// What is being waited for, and since when.
    waiting: Option<(String, Instant)>,
    /// The columns that it takes on the screen now.
    drawn: usize,
}

impl Screen {
    pub fn new() -> Screen {
        let status = Arc::default();
        let watched = Arc::downgrade(&status);
        std::thread::spawn(move || animate(&watched));
        Screen(status)
    }

    /// `line` must be safe to show.
    pub fn print(&self, line: &str) {
        let Ok(mut status) = self.0.lock() else {
            return;
        };
        status.erase();
        let _ = writeln!(std::io::stderr(), "{line}");
    }

    pub fn wait_for(&self, what: Option<String>) {
        let Ok(mut status) = self.0.lock() else {
            return;
        };
        status.erase();
        status.waiting = what.map(|what| (what, Instant::now()));
    }
}

fn animate(status: &Weak<Mutex<StatusLine>>) {
    for frame in FRAMES.iter().cycle() {
        std::thread::sleep(FRAME_TIME);
        let Some(status) = status.upgrade() else {
            return;
        };
        if let Ok(mut status) = status.lock() {
            status.draw(*frame);
        }
    }
}

impl StatusLine {
    fn draw(&mut self, frame: char) {
        let Some((what, since)) = &self.waiting else {
            return;
        };
        let line = fit(
            &format!("  {frame} {} s  {what}", since.elapsed().as_secs()),
            width(),
        );
        let _ = write!(std::io::stderr(), "\r{}", paint(Colour::Dim, &line));
        self.drawn = line.width();
    }

    /// With spaces, which need no escape sequence.
    fn erase(&mut self) {
        if self.drawn > 0 {
            let _ = write!(
                std::io::stderr(),
                "\r{}\r",
                " ".repeat(self.drawn.min(width()))
            );
            self.drawn = 0;
        }
    }
}

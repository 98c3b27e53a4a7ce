//! Reads a command's output as it comes, so that neither the command nor a job that it leaves blocks on a full pipe.

use std::io::{PipeReader, Read};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use super::capture::{Capture, Captured};

/// Kept of each end of a command's output, and of what its jobs print later.
const COMMAND_END_BYTES: usize = 8 << 20;
const JOB_END_BYTES: usize = 64 << 10;
const READ_BYTES: usize = 64 << 10;

/// For output that is still on its way when the shell has ended.
const LAST_OUTPUT: Duration = Duration::from_millis(300);

pub struct OutputPipe {
    capture: Arc<Mutex<Capture>>,
    /// Disconnects when the last writer has gone.
    open: Receiver<()>,
}

impl OutputPipe {
    pub fn read(reader: PipeReader) -> OutputPipe {
        let capture = Arc::new(Mutex::new(Capture::new(COMMAND_END_BYTES)));
        let shared = Arc::downgrade(&capture);
        let (still_open, open) = mpsc::channel();
        std::thread::spawn(move || {
            copy(reader, &shared);
            drop(still_open);
        });
        OutputPipe { capture, open }
    }

    /// A job may hold the pipe for ever, so the wait is short.
    pub fn wait_for_end(&self) {
        let _ = self.open.recv_timeout(LAST_OUTPUT);
    }

    /// What has come since the last call.
    pub fn take(&self) -> Captured {
        let mut capture = self.capture.lock().unwrap();
        let taken = std::mem::replace(&mut *capture, Capture::new(JOB_END_BYTES));
        drop(capture);
        taken.finish()
    }
}

fn copy(mut reader: PipeReader, capture: &Weak<Mutex<Capture>>) {
    let mut buffer = vec![0; READ_BYTES];
    while let Ok(count @ 1..) = reader.read(&mut buffer) {
        let Some(capture) = capture.upgrade() else {
            return;
        };
        capture.lock().unwrap().push(&buffer[..count]);
    }
}

//! Ends the run's commands if caveman dies with no chance to, as on SIGKILL.
//! A small shell waits on a pipe that only caveman holds, and the kernel closes that however caveman ends.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use libc::pid_t;

/// Each line of input replaces the list of sessions. In `stat`, the name is followed by state, parent, group and session.
const SCRIPT: &str = r#"
while read -r line; do sessions=$line; done
[ -n "$sessions" ] || exit
for session in $sessions; do kill -s KILL -- "-$session"; done
for stat in /proc/[0-9]*/stat; do
    read -r fields < "$stat" || continue
    set -- ${fields##*) }
    case " $sessions " in *" $4 "*) kill -s KILL -- "-$3" ;; esac
done
"#;

pub struct Watchdog(Child);

impl Watchdog {
    pub fn start() -> io::Result<Watchdog> {
        let child = Command::new("/bin/sh")
            .args(["-c", SCRIPT])
            .env_clear()
            .current_dir("/")
            // A signal to caveman's whole group must not take the watchdog with it.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Watchdog(child))
    }

    pub fn watch(&mut self, sessions: &[pid_t]) {
        let ids: Vec<_> = sessions.iter().map(pid_t::to_string).collect();
        let line = ids.join(" ") + "\n";
        if let Some(pipe) = &mut self.0.stdin {
            // If someone has killed the watchdog, commands can still run.
            let _ = pipe.write_all(line.as_bytes());
        }
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

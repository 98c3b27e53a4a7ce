//! One command's shell and every process that it starts, as a Unix session: waiting for it, and ending it.
//! A process that starts a session of its own, as a daemon does, is out of reach.

use std::io;
use std::process::{Child, Command};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use libc::pid_t;

use crate::base::halt::POLL;

/// Between TERM and KILL.
const GRACE: Duration = Duration::from_millis(300);

#[derive(Clone, Copy)]
pub enum Exit {
    Code(i32),
    Signal(i32),
}

/// Dropping it kills whatever is left of it.
pub struct Session {
    /// Not reaped before the drop, so that no stranger can be given the session's id and then its signals.
    leader: Child,
    exit: Receiver<Exit>,
}

impl Session {
    /// `command` must call `setsid` before it executes.
    pub fn start(mut command: Command) -> io::Result<Session> {
        let leader = command.spawn()?;
        let (sender, exit) = mpsc::channel();
        let id = leader.id();
        std::thread::spawn(move || sender.send(wait_without_reaping(id)));
        Ok(Session { leader, exit })
    }

    pub fn id(&self) -> pid_t {
        self.leader.id() as pid_t
    }

    /// How the shell ended, if it does within `limit`.
    pub fn wait(&self, limit: Duration) -> Option<Exit> {
        self.exit.recv_timeout(limit).ok()
    }

    /// The processes that still run. Without `/proc`, the id of their group stands for them all.
    pub fn members(&self) -> Vec<pid_t> {
        let Some(everyone) = all_processes() else {
            // SAFETY: signal 0 only asks whether the group has a member.
            let is_alive = unsafe { libc::killpg(self.id(), 0) } == 0;
            return if is_alive { vec![self.id()] } else { vec![] };
        };
        everyone
            .into_iter()
            .filter(|pid| session_of(*pid) == Some(self.id()) && !is_zombie(*pid))
            .collect()
    }

    /// Asks every member to end, and gives them a moment to.
    pub fn terminate(&self) {
        self.signal(libc::SIGTERM);
        self.wait_until_empty();
    }

    fn wait_until_empty(&self) {
        let start = Instant::now();
        while !self.members().is_empty() && start.elapsed() < GRACE {
            std::thread::sleep(POLL);
        }
    }

    /// Programs such as `timeout` make a process group of their own, so each member's group is signalled.
    fn signal(&self, signal: i32) {
        let mut groups = vec![self.id()];
        for member in self.members() {
            // SAFETY: the call only reports.
            let group = unsafe { libc::getpgid(member) };
            if group > 0 && !groups.contains(&group) {
                groups.push(group);
            }
        }
        for group in groups {
            // SAFETY: a group never spans two sessions, so this reaches only our own.
            unsafe { libc::killpg(group, signal) };
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.signal(libc::SIGKILL);
        self.wait_until_empty();
        let _ = self.leader.wait();
    }
}

/// None if there is no such process.
pub fn session_of(pid: pid_t) -> Option<pid_t> {
    // SAFETY: the call only reports.
    let session = unsafe { libc::getsid(pid) };
    if session < 0 { None } else { Some(session) }
}

/// As PID 1, caveman inherits every orphan. `held` are the sessions whose leaders must stay unreaped.
pub fn reap_orphans(held: &[pid_t]) {
    if std::process::id() != 1 {
        return;
    }
    for pid in all_processes().unwrap_or_default() {
        if !held.contains(&pid) {
            // SAFETY: a null status pointer is allowed, and the call does not block.
            unsafe { libc::waitpid(pid, std::ptr::null_mut(), libc::WNOHANG) };
        }
    }
}

fn wait_without_reaping(id: u32) -> Exit {
    // SAFETY: all zeroes is a valid `siginfo_t`.
    let mut info: libc::siginfo_t = unsafe { std::mem::zeroed() };
    // SAFETY: `info` outlives the call.
    while unsafe { libc::waitid(libc::P_PID, id, &mut info, libc::WEXITED | libc::WNOWAIT) } != 0 {
        if io::Error::last_os_error().kind() != io::ErrorKind::Interrupted {
            return Exit::Code(1);
        }
    }
    // SAFETY: `waitid` has filled in the status.
    let status = unsafe { info.si_status() };
    if info.si_code == libc::CLD_EXITED {
        Exit::Code(status)
    } else {
        Exit::Signal(status)
    }
}

fn all_processes() -> Option<Vec<pid_t>> {
    let entries = std::fs::read_dir("/proc").ok()?.flatten();
    let pids: Vec<_> = entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect();
    // An empty folder means that nothing is mounted there.
    if pids.is_empty() { None } else { Some(pids) }
}

fn is_zombie(pid: pid_t) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    // The state follows the program's name, which is in brackets and may hold anything.
    stat.rsplit_once(") ")
        .is_none_or(|(_, fields)| fields.starts_with('Z'))
}

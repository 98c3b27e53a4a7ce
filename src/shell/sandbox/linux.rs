//! The sandbox on Linux: Landlock for writes, and seccomp for the network.

use std::ffi::{CString, OsStr};
use std::io::{Error, Result};
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::PathBuf;

use landlock::{
    ABI, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, path_beneath_rules,
};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

/// Landlock's version, or 0 without it.
pub fn version() -> i64 {
    const ASK_VERSION: u32 = 1;
    let no_rules = std::ptr::null::<u8>();
    // SAFETY: with these arguments the call only reports the version.
    let version =
        unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, no_rules, 0, ASK_VERSION) };
    version.max(0)
}

pub fn can_block_network() -> bool {
    // SAFETY: the call only reports the mode.
    let has_seccomp = unsafe { libc::prctl(libc::PR_GET_SECCOMP) } >= 0;
    has_seccomp && network_filter().is_ok()
}

pub fn entry(
    roots: Option<&[PathBuf]>,
    no_network: bool,
) -> Result<impl Fn() -> Result<()> + Send + Sync + use<>> {
    let mut rules = None;
    if let Some(roots) = roots {
        rules = ruleset(roots).map_err(Error::other)?;
    }
    let mut filter = None;
    if no_network {
        filter = Some(network_filter().map_err(Error::other)?);
    }
    Ok(move || {
        if let Some(rules) = &rules {
            restrict_self(rules)?;
        }
        if let Some(filter) = &filter {
            seccompiler::apply_filter(filter).map_err(|_| Error::last_os_error())?;
        }
        Ok(())
    })
}

fn restrict_self(rules: &OwnedFd) -> Result<()> {
    // SAFETY: both calls take plain integers, and are safe after a fork.
    let is_held = unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0
            && libc::syscall(libc::SYS_landlock_restrict_self, rules.as_raw_fd(), 0) == 0
    };
    if is_held {
        Ok(())
    } else {
        Err(Error::last_os_error())
    }
}

/// Keeps the user's other processes, commands among them, from reading the key out of `/proc`.
/// It must be called before any other thread starts.
pub fn guard_own_process() {
    // SAFETY: the call takes plain integers.
    unsafe { libc::prctl(libc::PR_SET_DUMPABLE, 0) };
    // Root can still read `environ` there, which shows the values where they first stood. So they move.
    for (name, value) in std::env::vars_os() {
        move_variable(&name, &value);
    }
    // Each of glibc's further arenas reserves 64 MB, which counts against a container's `ulimit -v`.
    // SAFETY: the call takes plain integers.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

fn move_variable(name: &OsStr, value: &OsStr) {
    let can_be_set = !name.as_encoded_bytes().contains(&b'=');
    let Ok(c_name) = CString::new(name.as_encoded_bytes()) else {
        return;
    };
    // SAFETY: no other thread exists yet, and the string is wiped within its length.
    unsafe {
        let first = libc::getenv(c_name.as_ptr());
        if can_be_set && !first.is_null() {
            // A value that is set anew is copied, so the old one can be wiped before that.
            first.write_bytes(0, libc::strlen(first));
            std::env::set_var(name, value);
        }
    }
}

fn ruleset(roots: &[PathBuf]) -> std::result::Result<Option<OwnedFd>, RulesetError> {
    let writes = AccessFs::from_write(ABI::V3);
    // Root could otherwise make a device node in the project, and write to the disk through it.
    let granted = writes & !(AccessFs::MakeBlock | AccessFs::MakeChar);
    Ok(Ruleset::default()
        .handle_access(writes)?
        .create()?
        .add_rules(path_beneath_rules(roots, granted))?
        .into())
}

/// Landlock covers only TCP, so sockets other than Unix ones are refused outright, and io_uring, which can open them.
fn network_filter() -> std::result::Result<BpfProgram, seccompiler::BackendError> {
    let not_unix = SeccompCondition::new(
        0,
        SeccompCmpArgLen::Dword,
        SeccompCmpOp::Ne,
        libc::AF_UNIX as u64,
    )?;
    let rules = [
        (libc::SYS_socket, vec![SeccompRule::new(vec![not_unix])?]),
        (libc::SYS_io_uring_setup, Vec::new()),
    ];
    let refuse = SeccompAction::Errno(libc::EACCES as u32);
    SeccompFilter::new(
        rules.into(),
        SeccompAction::Allow,
        refuse,
        std::env::consts::ARCH.try_into()?,
    )?
    .try_into()
}

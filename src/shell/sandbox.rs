//! Confines a child process: where it may write and, if asked, whether it has a network. It does not limit reading.
//! Linux only; elsewhere, and on kernels without Landlock, `shortfall` says what does not hold.

use std::path::{Path, PathBuf};

pub struct Sandbox {
    /// Where commands may write.
    roots: Vec<PathBuf>,
    /// The kernel's Landlock version; 0 for none, or for `--sandbox off`.
    version: i64,
    no_network: bool,
}

const DEVICES: [&str; 7] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/tty",
    "/dev/ptmx",
    "/dev/pts",
    "/dev/shm",
];

/// Toolchains' caches: the variable that moves one, its usual place under the home folder, and the parts that hold
/// downloads. Programs and settings, such as `~/.cargo/bin` and `~/.m2/settings.xml`, stay read-only.
const CACHES: &[(&str, &str, &[&str])] = &[
    ("XDG_CACHE_HOME", ".cache", &[""]),
    ("npm_config_cache", ".npm", &[""]),
    (
        "CARGO_HOME",
        ".cargo",
        &[
            "registry",
            "git",
            CARGO_LOCKS[0],
            CARGO_LOCKS[1],
            CARGO_LOCKS[2],
        ],
    ),
    ("GOPATH", "go", &["pkg"]),
    (
        "GRADLE_USER_HOME",
        ".gradle",
        &[
            "caches",
            "wrapper",
            "daemon",
            "native",
            "notifications",
            "workers",
            ".tmp",
        ],
    ),
    ("", ".m2", &["repository", "wrapper"]),
    ("", ".bun", &["install/cache"]),
    ("", ".yarn", &["berry"]),
    ("", ".local/share/pnpm", &["store"]),
    ("", ".nuget", &["packages"]),
];
const CARGO_LOCKS: [&str; 3] = [".package-cache", ".package-cache-mutate", ".global-cache"];
const CACHE_VARIABLES: [&str; 7] = [
    "CARGO_TARGET_DIR",
    "GOCACHE",
    "GOMODCACHE",
    "PIP_CACHE_DIR",
    "UV_CACHE_DIR",
    "YARN_CACHE_FOLDER",
    "NPM_CONFIG_CACHE",
];

impl Sandbox {
    /// `writable` are the folders that commands may change, besides caches. No cache may hold one of `guarded`.
    pub fn new(
        enabled: bool,
        mut writable: Vec<PathBuf>,
        guarded: &[&Path],
        no_network: bool,
    ) -> Sandbox {
        let version = if enabled { kernel::version() } else { 0 };
        if version > 0 {
            let is_safe = |cache: &PathBuf| {
                cache.is_absolute() && !guarded.iter().any(|path| path.starts_with(cache))
            };
            writable.extend(
                caches()
                    .into_iter()
                    .filter(is_safe)
                    .chain(DEVICES.map(PathBuf::from)),
            );
        }
        Sandbox {
            roots: writable,
            version,
            no_network,
        }
    }

    pub fn is_on(&self) -> bool {
        self.version > 0
    }

    /// What this kernel cannot enforce of what was asked.
    pub fn shortfall(&self) -> Option<&'static str> {
        match self.version {
            _ if self.no_network && !kernel::can_block_network() => {
                Some("--no-network cannot be enforced here: it needs seccomp")
            }
            1 | 2 => Some(
                "this kernel's Landlock does not stop a command from truncating files; that needs Linux 6.2",
            ),
            _ => None,
        }
    }

    /// The part to run between fork and exec, which therefore allocates nothing.
    pub fn entry(
        &self,
    ) -> std::io::Result<impl Fn() -> std::io::Result<()> + Send + Sync + 'static> {
        kernel::entry(
            self.is_on().then_some(&self.roots[..]),
            self.no_network && kernel::can_block_network(),
        )
    }
}

pub const DENIAL_NOTE: &str =
    "[sandbox: commands write only to the project and $TMPDIR; the user can add --allow-write DIR]";

pub fn shows_denial(output: &str) -> bool {
    output.contains("Permission denied") || output.contains("EACCES")
}

/// Keeps the user's other processes, commands among them, from reading the key out of `/proc`.
pub fn guard_own_process() {
    // SAFETY: no other thread exists yet. The calls take plain integers, and each string is wiped within its length.
    #[cfg(target_os = "linux")]
    unsafe {
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        // Root can still read `environ` there, which shows the values where they first stood. So they move.
        for (name, value) in
            std::env::vars_os().filter(|(name, _)| !name.as_encoded_bytes().contains(&b'='))
        {
            let first = std::ffi::CString::new(name.as_encoded_bytes())
                .map(|name| libc::getenv(name.as_ptr()));
            if let Some(first) = first.ok().filter(|first| !first.is_null()) {
                // A value that is set anew is copied, so the old one can be wiped before that.
                first.write_bytes(0, libc::strlen(first));
                std::env::set_var(name, value);
            }
        }
        // Each of glibc's further arenas reserves 64 MB, which counts against a container's `ulimit -v`.
        #[cfg(target_env = "gnu")]
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

fn caches() -> Vec<PathBuf> {
    let variable = |name: &str| {
        std::env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let mut caches: Vec<_> = CACHE_VARIABLES.into_iter().filter_map(variable).collect();
    for (name, usual, parts) in CACHES {
        let Some(base) = variable(name).or_else(|| Some(variable("HOME")?.join(usual))) else {
            continue;
        };
        // A rule needs a folder that exists, and a confined command could not make it. Only toolchains that are
        // installed here get theirs made; the first two are shared by many.
        if base.exists() || *parts == [""] {
            caches.extend(parts.iter().map(|part| base.join(part)));
        }
    }
    let folders = caches.iter().filter(|cache| {
        cache.is_absolute() && !CARGO_LOCKS.iter().any(|lock| cache.ends_with(lock))
    });
    folders.for_each(|folder| drop(std::fs::create_dir_all(folder)));
    caches
}

#[cfg(target_os = "linux")]
mod kernel {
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

    pub fn version() -> i64 {
        // SAFETY: with these arguments the call only reports the version.
        unsafe {
            libc::syscall(
                libc::SYS_landlock_create_ruleset,
                std::ptr::null::<u8>(),
                0,
                1,
            )
        }
        .max(0)
    }

    pub fn can_block_network() -> bool {
        // SAFETY: the call only reports the mode.
        (unsafe { libc::prctl(libc::PR_GET_SECCOMP) } >= 0) && network_filter().is_ok()
    }

    pub fn entry(
        roots: Option<&[PathBuf]>,
        no_network: bool,
    ) -> Result<impl Fn() -> Result<()> + Send + Sync + use<>> {
        let ruleset = roots
            .map(ruleset)
            .transpose()
            .map_err(Error::other)?
            .flatten();
        let filter = no_network
            .then(network_filter)
            .transpose()
            .map_err(Error::other)?;
        Ok(move || {
            // SAFETY: both calls take plain integers, and are safe after a fork.
            let confine = |fd: &OwnedFd| unsafe {
                libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0
                    && libc::syscall(libc::SYS_landlock_restrict_self, fd.as_raw_fd(), 0) == 0
            };
            let held = ruleset.iter().all(confine)
                && filter
                    .iter()
                    .all(|filter| seccompiler::apply_filter(filter).is_ok());
            if held {
                Ok(())
            } else {
                Err(Error::last_os_error())
            }
        })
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
}

#[cfg(not(target_os = "linux"))]
mod kernel {
    use std::io::Result;
    use std::path::PathBuf;

    pub fn version() -> i64 {
        0
    }

    pub fn can_block_network() -> bool {
        false
    }

    pub fn entry(
        _: Option<&[PathBuf]>,
        _: bool,
    ) -> Result<impl Fn() -> Result<()> + Send + Sync + use<>> {
        Ok(|| Ok(()))
    }
}

//! Confines a child process: where it may write and, if asked, whether it has a network. It does not limit reading.
//! Linux only; elsewhere, and on kernels without Landlock, its warnings say what does not hold.

mod caches;
mod enclosing;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod unsupported;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::{SandboxMode, ShellSettings};
use crate::base::workspace::resolve;
use enclosing::Enclosing;
pub use kernel::guard_own_process;
#[cfg(target_os = "linux")]
use linux as kernel;
#[cfg(not(target_os = "linux"))]
use unsupported as kernel;

const DEVICES: [&str; 7] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/tty",
    "/dev/ptmx",
    "/dev/pts",
    "/dev/shm",
];

/// Many programs write here whatever `$TMPDIR` says, the JVM among them.
const SHARED_TEMP: [&str; 2] = ["/tmp", "/var/tmp"];

pub const DENIAL_NOTE: &str =
    "[sandbox: commands write only to the project and $TMPDIR; the user can add --allow-write DIR]";

pub struct Sandbox {
    /// Where commands may write. None if they are not confined.
    roots: Option<Vec<PathBuf>>,
    blocks_network: bool,
    /// What was asked for and cannot be enforced here.
    pub warnings: Vec<String>,
    /// Held for what it tidies when the run ends.
    _enclosing: Enclosing,
}

impl Sandbox {
    pub fn new(settings: &ShellSettings, scratch: &Path, state_dir: &Path) -> Result<Sandbox> {
        let blocks_network = settings.no_network && kernel::can_block_network();
        let mut warnings = shortfalls(settings, kernel::version());
        if settings.no_network && !blocks_network {
            warnings.push("--no-network cannot be enforced here: it needs seccomp".into());
        }
        if let (Some(lack), SandboxMode::Require) = (warnings.first(), settings.sandbox) {
            bail!("--sandbox require: {lack}; use --sandbox auto to go on without it");
        }

        let mut roots = None;
        let mut enclosing = Enclosing::default();
        if will_confine(settings) {
            if settings.sandbox == SandboxMode::Auto && !settings.read_only {
                enclosing = Enclosing::of(&settings.workspace.root);
            }
            let mut writable = writable(settings, scratch, state_dir);
            writable.extend(enclosing.paths.iter().cloned());
            roots = Some(writable);
        }
        Ok(Sandbox {
            roots,
            blocks_network,
            warnings,
            _enclosing: enclosing,
        })
    }

    pub fn is_on(&self) -> bool {
        self.roots.is_some()
    }

    /// The part to run between fork and exec, which therefore allocates nothing.
    pub fn entry(
        &self,
    ) -> std::io::Result<impl Fn() -> std::io::Result<()> + Send + Sync + 'static> {
        kernel::entry(self.roots.as_deref(), self.blocks_network)
    }
}

pub fn will_confine(settings: &ShellSettings) -> bool {
    confines(settings, kernel::version())
}

/// Landlock's first version denies every rename between folders, which compilers need. A read-only run builds nothing
/// in the project, and needs the sandbox more.
fn confines(settings: &ShellSettings, version: i64) -> bool {
    let is_usable = version > 1 || (version == 1 && settings.read_only);
    settings.sandbox != SandboxMode::Off && is_usable
}

fn shortfalls(settings: &ShellSettings, version: i64) -> Vec<String> {
    let is_on = confines(settings, version);
    let mut warnings = Vec::new();
    match version {
        _ if settings.sandbox == SandboxMode::Off => {}
        0 => warnings.push("there is no sandbox: it needs Linux 5.19 or later, with Landlock enabled"),
        1 if !is_on => warnings.push(
            "there is no sandbox, so commands can write outside the project: this kernel's Landlock would break builds, which need Linux 5.19",
        ),
        1 | 2 => warnings.push(
            "this kernel's Landlock does not stop a command from truncating files; that needs Linux 6.2",
        ),
        _ => {}
    }
    if settings.read_only && !is_on {
        warnings.push(
            "without a sandbox, --read-only cannot stop an interpreter or a build from writing",
        );
    }
    warnings.into_iter().map(String::from).collect()
}

fn writable(settings: &ShellSettings, scratch: &Path, state_dir: &Path) -> Vec<PathBuf> {
    let root = &settings.workspace.root;
    let mut writable = vec![scratch.to_owned()];
    writable.extend(DEVICES.map(PathBuf::from));
    writable.extend(shared_temp(settings.sandbox, &[root, state_dir]));

    let mut guarded = vec![state_dir];
    if settings.read_only {
        guarded.push(root);
    } else {
        writable.push(root.clone());
        writable.extend(settings.writable.iter().cloned());
    }
    let caches = caches::prepare().into_iter();
    writable.extend(caches.filter(|cache| !holds_any(cache, &guarded)));
    writable
}

/// The shared temporary folders that are open, free of links. Opening one that holds the project would open its
/// neighbours too.
pub fn shared_temp(mode: SandboxMode, guarded: &[&Path]) -> Vec<PathBuf> {
    if mode == SandboxMode::Require {
        return Vec::new();
    }
    SHARED_TEMP
        .iter()
        .filter_map(|folder| Path::new(folder).canonicalize().ok())
        .filter(|folder| !holds_any(folder, guarded))
        .collect()
}

fn holds_any(folder: &Path, paths: &[&Path]) -> bool {
    let real = |path: &Path| {
        let absolute = std::path::absolute(path).unwrap_or(path.into());
        resolve(&absolute).unwrap_or(absolute)
    };
    let folder = real(folder);
    paths.iter().any(|path| real(path).starts_with(&folder))
}

pub fn shows_denial(output: &str) -> bool {
    output.contains("Permission denied") || output.contains("EACCES")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shell::tests::settings;

    #[test]
    fn a_landlock_that_would_break_builds_is_left_off_with_a_warning() {
        let mut settings = settings(Path::new("/project"), SandboxMode::Auto);
        assert!(!confines(&settings, 1));
        assert!(shortfalls(&settings, 1)[0].contains("can write outside the project"));
        assert!(confines(&settings, 2));
        assert!(shortfalls(&settings, 3).is_empty());
        settings.read_only = true;
        assert!(confines(&settings, 1));
    }

    #[test]
    fn tmp_is_open_unless_the_sandbox_is_required_or_it_holds_what_is_guarded() {
        let tmp = Path::new("/tmp").canonicalize().unwrap();
        for (mode, guarded, is_open) in [
            (SandboxMode::Auto, "/project", true),
            (SandboxMode::Off, "/project", true),
            (SandboxMode::Auto, "/tmp/state", false),
            (SandboxMode::Require, "/project", false),
        ] {
            let open = shared_temp(mode, &[Path::new(guarded)]);
            assert_eq!(open.contains(&tmp), is_open, "{mode:?} {guarded}");
        }
    }
}

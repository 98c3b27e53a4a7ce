//! The toolchains' download caches, which commands may write. Programs and settings beside them, such as
//! `~/.cargo/bin` and `~/.m2/settings.xml`, stay read-only.

use std::path::PathBuf;

/// Each names one folder that is all cache.
const CACHE_VARIABLES: [&str; 7] = [
    "CARGO_TARGET_DIR",
    "GOCACHE",
    "GOMODCACHE",
    "PIP_CACHE_DIR",
    "UV_CACHE_DIR",
    "YARN_CACHE_FOLDER",
    "NPM_CONFIG_CACHE",
];

const CARGO_LOCKS: [&str; 3] = [".package-cache", ".package-cache-mutate", ".global-cache"];

pub fn prepare() -> Vec<PathBuf> {
    let cargo = moved_or_at_home("CARGO_HOME", ".cargo");
    let mut folders: Vec<_> = CACHE_VARIABLES.into_iter().filter_map(variable).collect();
    folders.extend(moved_or_at_home("XDG_CACHE_HOME", ".cache"));
    folders.extend(moved_or_at_home("npm_config_cache", ".npm"));
    folders.extend(parts_of(cargo.clone(), &["registry", "git"]));
    folders.extend(parts_of(moved_or_at_home("GOPATH", "go"), &["pkg"]));
    folders.extend(parts_of(
        moved_or_at_home("GRADLE_USER_HOME", ".gradle"),
        &[
            "caches",
            "wrapper",
            "daemon",
            "native",
            "notifications",
            "workers",
            ".tmp",
        ],
    ));
    folders.extend(parts_of(at_home(".m2"), &["repository", "wrapper"]));
    folders.extend(parts_of(at_home(".bun"), &["install/cache"]));
    folders.extend(parts_of(at_home(".yarn"), &["berry"]));
    folders.extend(parts_of(at_home(".local/share/pnpm"), &["store"]));
    folders.extend(parts_of(at_home(".nuget"), &["packages"]));

    // A rule needs a folder that exists, and a confined command could not make it.
    for folder in &folders {
        let _ = std::fs::create_dir_all(folder);
    }
    [folders, parts_of(cargo, &CARGO_LOCKS)].concat()
}

/// Nothing for a toolchain that is not installed.
fn parts_of(toolchain: Option<PathBuf>, parts: &[&str]) -> Vec<PathBuf> {
    match toolchain {
        Some(folder) if folder.exists() => parts.iter().map(|part| folder.join(part)).collect(),
        _ => Vec::new(),
    }
}

fn moved_or_at_home(name: &str, usual: &str) -> Option<PathBuf> {
    variable(name).or_else(|| at_home(usual))
}

fn at_home(path: &str) -> Option<PathBuf> {
    Some(variable("HOME")?.join(path))
}

fn variable(name: &str) -> Option<PathBuf> {
    let path = PathBuf::from(std::env::var_os(name)?);
    Some(path).filter(|path| path.is_absolute())
}

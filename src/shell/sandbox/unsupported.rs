//! Other systems enforce nothing.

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

pub fn guard_own_process() {}

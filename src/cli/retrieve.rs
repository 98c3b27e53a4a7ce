//! `caveman retrieve`: prints a stored original.

use anyhow::{Context, Result};

use super::console::print_data;
use crate::config::Places;
use crate::config::sources::Sources;
use crate::state::store::{self, Store};

pub fn retrieve(sources: &Sources, handle: &str) -> Result<u8> {
    let name = store::name_in(handle)
        .context("a handle is ccr_ and 32 hex digits, bare or as <<ccr:ccr_…>>")?;
    let state_dir = Places::resolve(sources)?.state_dir;
    let path = Store::new(&state_dir).path_of(name).with_context(|| {
        format!(
            "{name} is not in {}; check the handle and --state-dir",
            state_dir.display()
        )
    })?;
    print_data(&std::fs::read(path)?)?;
    Ok(0)
}

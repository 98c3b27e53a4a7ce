//! One aged output in; a stored, gated rewrite or a reason out. On any doubt the original stays.

pub mod condense;
pub mod cut;
pub mod facts;
pub mod gate;
mod held;
pub mod prompt;

use crate::model::message::{Reply, Step, Stop};
use crate::state::store::Store;
use gate::Reason;

/// A side request: instructions, one message, and the reply's ceiling in tokens. None if the call failed.
pub type Ask<'a> = dyn FnMut(&str, String, u64) -> Option<Reply> + 'a;

/// `window` holds numbered steps, and `target` names an output of one of them.
/// The result is the rewrite with its pointer line, or the name of the reason why there is none.
pub fn rewrite(
    window: &[(usize, &Step)],
    target: (usize, usize),
    theta: u64,
    store: &Store,
    ask: &mut Ask,
) -> Result<String, &'static str> {
    let step = window
        .iter()
        .find(|(id, _)| *id == target.0)
        .expect("the window holds its target")
        .1;
    let original = &step.calls[target.1].1.text;
    let size = gate::worth_trying(original, theta).map_err(Reason::name)?;
    // Before the call, so that nothing is paid for a rewrite that could not be used.
    let handle = store.put(original).map_err(|_| "store_failure")?;
    let stored = store
        .rewrite_of(original, prompt::VERSION)
        .filter(|text| gate::judge(original, text, theta).is_ok());
    let text = match stored {
        Some(text) => text,
        None => {
            let reply = ask(
                prompt::REWRITE,
                prompt::render(window, target),
                size.clamp(256, 16_384),
            );
            let verdict = match &reply {
                Some(Reply {
                    stop: Stop::Complete,
                    text,
                    ..
                }) => gate::judge(original, text, theta),
                Some(Reply {
                    stop: Stop::CutOff, ..
                }) => Err(Reason::Truncated),
                _ => Err(Reason::ApiError),
            };
            let text = verdict.map_err(Reason::name)?;
            store
                .put_rewrite(original, prompt::VERSION, text)
                .map_err(|_| "store_failure")?;
            text.to_owned()
        }
    };
    Ok(format!("{text}\n{}", handle.pointer()))
}

//! The Chat Completions wire format, and its legacy `functions` dialect. No I/O.

mod calls;
mod reasoning;
mod reply;
mod request;

pub use reasoning::Echo;
pub use reply::absorb;
pub use request::{encode, encode_functions};

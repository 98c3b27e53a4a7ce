//! What every other module may use. It knows nothing of models, prompts or runs.

pub mod clock;
pub mod disk;
pub mod halt;
pub mod protected;
pub mod secrets;
pub mod text;
pub mod workspace;

//! One module for each wire format: a request to JSON, and events to a reply. No I/O.

pub mod anthropic;
pub mod bedrock;
pub mod gemini;
pub mod json;
pub mod openai_chat;
pub mod openai_responses;
pub mod partial;
pub mod usage;

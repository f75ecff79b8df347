//! A client for OpenAI-compatible chat endpoints.

mod cache;
mod chat;
mod client;
mod endpoint;
mod failure;
mod prompt;
mod reply;
mod request;
mod settings;
mod tokens;
mod transport;

pub use chat::Chat;
pub use prompt::{Prompt, Tool};
pub use reply::{Answer, Unanswered};
pub use settings::{Mode, Settings};
pub use tokens::{Usage, metered};

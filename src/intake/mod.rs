//! The guided bug report: a dialogue that checks what a reporter says against a library's execution model.
//!
//! The method is Burt's. `web` serves it, and `eval intake` replays conversations with it.

mod build;
pub mod desk;
pub mod dialogue;
pub mod language;
pub mod model;
pub mod report;
pub mod script;
#[cfg(test)]
mod tests;

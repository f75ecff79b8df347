//! What every other module needs: errors, source text, findings and settings.

pub mod cache;
pub mod cancel;
pub mod error;
pub mod finding;
pub mod memo;
pub mod outcome;
pub mod runtime;
pub mod settings;
pub mod source;
pub mod text;

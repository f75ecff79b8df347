//! Turns a review into what the user reads, or a program parses.

mod concise;
mod contents;
mod contracts;
mod escape;
mod excerpt;
pub mod explanation;
mod format;
mod github;
mod gitlab;
mod grouping;
mod html;
pub mod json;
mod line_hash;
mod lintrunner;
pub mod markdown;
pub mod origin;
mod patch;
mod probing;
pub mod prompts;
mod rdjson;
mod reproduction;
mod sarif;
pub mod study;
mod takeaway;
pub mod text;
pub mod verdicts;
pub mod wording;

pub use contents::{INCOMPLETE, Report};
pub use escape::{printable, printable_line};
pub use format::Format;
pub use wording::plural;

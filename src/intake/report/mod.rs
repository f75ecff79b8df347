//! The bug report that a conversation makes.

mod explanation;
mod markdown;
mod parts;

pub use explanation::{Explanation, explain};
pub use markdown::markdown;
pub use parts::{Block, Filed, Report, title};

//! What a project has decided about its findings: its configuration, its baseline and its suppression comments.

pub mod baseline;
pub mod config;
mod project_files;
pub mod suppression;

pub use project_files::{Loaded, ProjectFiles};

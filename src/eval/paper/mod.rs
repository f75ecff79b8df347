//! The paper's evaluation: detection on its 92 buggy and 135 clean changes, repair, and its JAX study.

mod bench;
pub mod chart;
mod data;
mod detectors;
mod metrics;
pub mod page;
mod published;
pub mod render;
mod repair;
mod results;
mod run;
mod tuning;

pub use bench::Bench;
pub use data::Package;
pub use detectors::Detector;
pub use run::{Part, Plan};

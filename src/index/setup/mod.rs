//! Finds or installs what embedding needs, in the user's cache.

pub mod cuda;
pub mod half_precision;
pub mod model;
pub mod runtime;

use crate::base::cache::setting;
use crate::base::error::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
pub enum Fetch {
    IfMissing,
    Never,
}

impl Fetch {
    fn permit(self, what: &str) -> Result<()> {
        match self {
            Self::Never => Err(Error::new(
                format!("{what} is not installed yet"),
                "it is fetched on first need, or by `tensorguard doctor --setup`",
            )),
            Self::IfMissing if setting("TENSORGUARD_OFFLINE").is_some() => Err(Error::new(
                format!("{what} is not installed, and TENSORGUARD_OFFLINE is set"),
                "run `tensorguard doctor --setup` once without it",
            )),
            Self::IfMissing => Ok(()),
        }
    }
}

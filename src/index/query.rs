//! A request for precedents.

use crate::base::finding::Property;

#[cfg_attr(not(feature = "index"), expect(dead_code))]
pub struct Query {
    pub text: String,
    pub top: usize,
    /// Only changes that look like checker fixes.
    pub fixes_only: bool,
    /// Only changes that are similar enough to be cited in a report.
    pub near_only: bool,
    /// Only fixes whose check is about this property.
    pub about: Option<Property>,
    /// The commit under review, which must not be cited as its own precedent.
    pub except_commit: Option<String>,
    /// Only changes from before this time, in seconds since the epoch.
    pub before: Option<i64>,
}

impl Query {
    /// For the `top` checker fixes that are near enough to `text` to be cited.
    pub fn for_fixes(text: String, top: usize) -> Self {
        Self { text, top, fixes_only: true, near_only: true, about: None, except_commit: None, before: None }
    }
}

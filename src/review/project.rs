//! Sets a reviewer up as a project's own files ask.

use super::reviewer::Reviewer;
use crate::base::error::Result;
use crate::base::finding::Confidence;
use crate::change::paths::PathFilter;
use crate::library::dialect::Dialects;
use crate::policy::ProjectFiles;
use crate::policy::baseline::{self, Baseline};
use crate::policy::config::{self, Config, Level};
use crate::workspace::Workspace;

impl Reviewer {
    /// It shows what blocks at `fail_on`, whatever `shown` says. Either may override the configuration.
    pub fn configured(config: &Config, shown: Option<Confidence>, fail_on: Option<Level>) -> Self {
        let shown = shown.or(config.min_confidence).unwrap_or(Confidence::Medium);
        let fail_on = fail_on.or(config.fail_on).unwrap_or(Level::High).confidence();
        let mut reviewer = Self::new(fail_on.map_or(shown, |level| level.min(shown)));
        let config::Paths { only, exclude, include } = &config.paths;
        reviewer.workspace = Workspace::new(Dialects::with_checks(config.own_checks()));
        reviewer.filter = PathFilter { include: include.clone(), exclude: exclude.clone(), only: only.clone() };
        (reviewer.finding_filter.levels, reviewer.fail_on) = (config.rules.clone(), fail_on);
        reviewer
    }

    /// With the configuration and the baseline at the project's root.
    pub fn of_project(project: &ProjectFiles, shown: Option<Confidence>) -> Result<Self> {
        let config = project.load(None, config::FILE, config::REMEDY, Config::parse)?.content.unwrap_or_default();
        let baseline = project.load(None, baseline::FILE, baseline::REMEDY, Baseline::parse)?;
        let mut reviewer = Self::configured(&config, shown, None);
        reviewer.finding_filter.baseline = baseline.content.unwrap_or_default();
        reviewer.finding_filter.baseline_predates_change = baseline.predates_change;
        Ok(reviewer)
    }
}

//! `judge`.

use rayon::prelude::*;
use serde_json::Value;

use super::args;
use super::outputs::Output;
use super::target::{Place, read_input};
use crate::base::error::{Error, Explain, Result};
use crate::base::text::plain_text;
use crate::library::dialect::Dialects;
use crate::policy::ProjectFiles;
use crate::policy::config::{self, Config};
use crate::review::StatedClaim;
use crate::workspace::Workspace;

const MAX_CLAIMS_BYTES: u64 = 4 << 20;
const FORM: &str =
    r#"give a JSON list of claims, as in [{"path": "op.cpp", "function": "split", "condition": "parts > 0"}]"#;

pub fn run(args: &args::Judge) -> Result<Output> {
    let failed = format!("cannot read {}", args.claims.display());
    let text =
        plain_text(&read_input(&args.claims, MAX_CLAIMS_BYTES).explain(&failed, FORM)?).explain(&failed, FORM)?;
    let claims: Vec<Value> = serde_json::from_str(&text).explain(&failed, FORM)?;
    let place = Place::of(args.repo.as_deref())?;
    let project = ProjectFiles { tree: place.tree()?, root: place.root, sides: None };
    let config =
        project.load(args.config.as_deref(), config::FILE, config::REMEDY, Config::parse)?.content.unwrap_or_default();
    let snapshot = Workspace::new(Dialects::with_checks(config.own_checks())).snapshot(project.tree);
    let judge = |(index, claim): (usize, Value)| {
        let number = format!("claim {}", index + 1);
        let claim: StatedClaim = serde_json::from_value(claim).explain(&number, FORM)?;
        let judgement =
            claim.judge(&snapshot).map_err(|error| Error::new(format!("{number}: {error}"), error.remedy))?;
        Ok((claim, judgement))
    };
    // Collected in order first, so that the error is that of the first bad claim.
    let judged: Vec<Result<_>> = claims.into_par_iter().enumerate().map(judge).collect();
    let (text, json) = crate::report::verdicts::render(&judged.into_iter().collect::<Result<Vec<_>>>()?);
    Ok(Output::new(text, json))
}

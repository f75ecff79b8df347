//! `eval pairs` and `eval noise`.

use super::Output;
use super::args::Eval;
use crate::error::Result;
use crate::eval::{Clones, manifest, noise, pairs};

pub fn run(command: &Eval) -> Result<Output> {
    let (Eval::Pairs(args) | Eval::Noise(args)) = command;
    let clones = Clones { folder: args.clones.clone(), upstream: args.clone_from.clone(), history: args.history };
    let path = args.manifest.as_deref();
    let (text, json) = match command {
        Eval::Pairs(_) => pairs::run(&manifest::read(path, manifest::FIX_PAIRS)?, &clones, args.min_confidence)?,
        Eval::Noise(_) => noise::run(&manifest::read(path, manifest::ORDINARY_COMMITS)?, &clones, args.min_confidence)?,
    };
    Ok(Output::new(crate::report::printable(&text), json))
}

//! Runs the prober on each library of a build, and gathers what it finds.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Value, json};

use super::failure::{Failure, Probing};
use super::journal::Journal;
use crate::base::error::{Error, Result};
use crate::base::source::shorten;
use crate::reproduce::operator::Library;
use crate::reproduce::run::Runner;
use crate::reproduce::script;

const PROGRESS_INTERVAL: Duration = Duration::from_secs(10);
/// TensorFlow is run a second time for its oneDNN kernels. Those are about this small a part of it.
const ONEDNN: (&str, f64) = ("tensorflow-onednn", 0.06);

#[derive(Clone, Default)]
pub struct Request {
    /// Operators as a user writes them. With none, all are probed.
    pub names: Vec<String>,
    pub seconds: Option<u32>,
    pub seed: u64,
    pub compiles: bool,
    /// Files whose tests make valid calls.
    pub tests: Vec<String>,
    /// Calls that the analysis proposes, by overload.
    pub proposals: BTreeMap<String, Vec<Value>>,
    /// Only find the operators.
    pub is_dry: bool,
    /// A name that stands for no operator is an error.
    pub is_strict: bool,
    /// `seconds` is only a limit on the usual rounds.
    pub stops_early: bool,
    /// Probe only this one of the build's libraries.
    pub library: Option<Library>,
    /// Also give the calls as execution data.
    pub records: bool,
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Reply {
    Plan { families: Vec<String>, left_out: BTreeMap<String, String>, resolved: BTreeMap<String, Vec<String>> },
    Round(Round),
}

#[derive(Deserialize)]
struct Round {
    key: String,
    family: String,
    /// The time did not cut it short.
    is_whole: bool,
    fault: Option<String>,
    is_reached: bool,
    last_error: String,
    failures: Vec<Failure>,
    record: Option<Value>,
    /// Only the prober reads this.
    state: String,
}

/// The library that a name begins with, if it says.
fn library_of(name: &str) -> Option<Library> {
    match name.split(['.', ':']).next()? {
        "torch" | "aten" | "F" | "nn" | "Tensor" => Some(Library::Torch),
        "tf" | "tensorflow" => Some(Library::TensorFlow),
        "jax" | "jnp" | "lax" => Some(Library::Jax),
        _ => None,
    }
}

/// The prober's name for each library to run, and its share of the time.
fn libraries(runner: &Runner, request: &Request) -> Result<Vec<(&'static str, f64)>> {
    let named: Vec<Option<Library>> = request.names.iter().map(|name| library_of(name)).collect();
    let is_named = |it: &Library| named.is_empty() || named.contains(&None) || named.contains(&Some(*it));
    let is_wanted = |it: &Library| request.library.map_or(is_named(it), |only| only == *it);
    let (mut found, missing): (Vec<Library>, Vec<Library>) =
        Library::ALL.into_iter().filter(is_wanted).partition(|library| runner.has(library.module()));
    if found.is_empty() {
        let modules: Vec<&str> = missing.iter().map(|library| library.module()).collect();
        let cause = format!("{} has no module {}", runner.python().display(), modules.join(" or "));
        return Err(Error::new(cause, "give --python the Python that has your build of the library"));
    }
    // An extension belongs to one library.
    found.truncate(if runner.imports().is_empty() { found.len() } else { 1 });
    let has_onednn = found.contains(&Library::TensorFlow) && !runner.on_gpu() && runner.imports().is_empty();
    let onednn = has_onednn.then_some((ONEDNN.0, if named.is_empty() { ONEDNN.1 } else { 1.0 }));
    Ok(onednn.into_iter().chain(found.iter().map(|library| (library.module(), 1.0))).collect())
}

pub fn run(runner: &Runner, request: &Request) -> Result<Probing> {
    let probing = run_each(runner, request, &libraries(runner, request)?)?;
    let unknown = request.names.iter().find(|name| probing.resolved.get(*name).is_none_or(BTreeSet::is_empty));
    match unknown {
        _ if !request.is_strict => Ok(probing),
        Some(name) => Err(Error::new(
            format!("the build has no operator or function `{}`", shorten(name, 80)),
            "write it as in torch.linalg.ldl_solve or tf.raw_ops.AvgPool3DGrad; an extension's needs --import",
        )),
        None if probing.operators.is_empty() && probing.left_out.is_empty() => Err(Error::new(
            format!("{} has no operators", runner.imports().join(", ")),
            "give --import the module that loads the compiled extension",
        )),
        None => Ok(probing),
    }
}

fn run_each(runner: &Runner, request: &Request, libraries: &[(&str, f64)]) -> Result<Probing> {
    let started = Instant::now();
    let (mut probing, mut journals) = (Probing::default(), vec![]);
    for (at, (library, share)) in libraries.iter().enumerate() {
        let shares: f64 = libraries[at..].iter().map(|(_, share)| share).sum();
        let left = |seconds: u32| (f64::from(seconds) - started.elapsed().as_secs_f64()).max(1.0) * share / shares;
        let mut json = json!({"library": library, "names": request.names, "imports": runner.imports(), "seed": request.seed,
            "on_gpu": runner.on_gpu(), "compiles": request.compiles, "tests": request.tests, "proposals": request.proposals,
            "is_dry": request.is_dry, "stops_early": request.stops_early, "seconds": request.seconds, "records": request.records});
        let modules = [&[library.split('-').next().unwrap_or_default().to_owned()], runner.imports()].concat();
        let failed = |why: String| {
            Error::new(format!("{} cannot be probed: {why}", modules.join(", ")), "check --python and --import")
        };
        let build = script::identity(runner, &modules).map_err(failed)?;
        let (mut journal, known) = Journal::open(&[build, json.to_string().into()].concat());
        let mut rounds: Vec<Round> = script::replies(&known);
        if !rounds.is_empty() {
            tracing::info!("going on from {} rounds of an earlier run", rounds.len());
        }
        json["finished"] = rounds.iter().map(|round| (round.key.clone(), json!(round.state))).collect();
        json["jobs"] = json!(runner.jobs());
        json["seconds"] = json!(request.seconds.map(left));
        let (mut planned, mut shown) = (0, Instant::now());
        let mut take = |line: &[u8]| match serde_json::from_slice(line) {
            Ok(Reply::Plan { families, left_out, resolved }) => {
                planned = families.len();
                probing.operators.extend(families);
                probing.left_out.extend(left_out);
                resolved.into_iter().for_each(|(name, own)| probing.resolved.entry(name).or_default().extend(own));
            }
            Ok(Reply::Round(round)) => {
                round.is_whole.then(|| journal.add(line));
                rounds.push(Round { state: String::new(), ..round });
                if shown.elapsed() > PROGRESS_INTERVAL {
                    shown = Instant::now();
                    let failures: usize = rounds.iter().map(|round| round.failures.len()).sum();
                    let (number, done) = (rounds.len() / planned.max(1) + 1, rounds.len() % planned.max(1));
                    tracing::info!(
                        "{library}: round {number}, {done} of {planned} operators; {failures} failures so far"
                    );
                }
            }
            Err(error) => tracing::warn!("a reply of the prober cannot be read: {error}"),
        };
        script::stream(runner, "probe", &json, &mut take).map_err(failed)?;
        add(&mut probing, rounds);
        journals.push(journal);
    }
    journals.into_iter().for_each(Journal::remove);
    probing.unreached.retain(|name, _| !probing.reached.contains(name));
    probing.failures.sort_by(|a, b| (a.outcome, &a.operator).cmp(&(b.outcome, &b.operator)));
    Ok(probing)
}

fn add(probing: &mut Probing, mut rounds: Vec<Round>) {
    rounds.sort_by(|a, b| a.key.cmp(&b.key));
    let key = |it: &Failure| (it.family.clone(), it.cause.clone(), it.argument.clone());
    let mut known: BTreeSet<_> = probing.failures.iter().map(key).collect();
    for round in rounds {
        probing.faults.extend(round.fault.map(|fault| (round.family.clone(), fault)));
        probing.records.extend(round.record.map(|record| (round.family.clone(), record)));
        if round.is_reached {
            probing.reached.insert(round.family);
        } else if round.is_whole {
            probing.unreached.insert(round.family, round.last_error);
        }
        probing.failures.extend(round.failures.into_iter().filter(|failure| known.insert(key(failure))));
    }
}

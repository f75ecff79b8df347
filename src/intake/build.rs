//! A library as the command line names it: the Python that has it, and its source.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;
use serde::Deserialize;

use super::model::data::{self, Call, ExecutionData, Operator};
use super::model::usage;
use crate::base::error::{Error, Explain, Result};
use crate::base::finding::{Confidence, Finding};
use crate::change::tree::{Tree, file_name};
use crate::index::Retriever;
use crate::policy::ProjectFiles;
use crate::reproduce::for_intake::{self, Replay, Steps};
use crate::reproduce::{Library, Request, Runner, Source, Sources, probe};
use crate::review::Reviewer;

/// The probing of one operator, to place the failure of a report.
const EXPLAINING_SECONDS: u32 = 40;
const MAX_TEST_BYTES: usize = 24 << 20;

pub struct Checkout {
    pub tree: Arc<dyn Tree>,
    pub root: Option<PathBuf>,
}

#[derive(Clone)]
pub struct Exploration {
    pub seconds: u32,
    /// With none, all are explored.
    pub operators: Vec<String>,
}

pub struct Build {
    pub name: String,
    pub library: Library,
    pub source: Option<Checkout>,
    runner: Runner,
    /// Each run loads the library anew, so they take turns.
    turn: Mutex<()>,
}

impl Build {
    pub fn open(name: &str, python: &Path, source: Option<Checkout>) -> Result<Self> {
        let runner = Runner::for_probing(python, &[], None, false)?;
        let installed: Vec<Library> = Library::ALL.into_iter().filter(|it| runner.has(it.module())).collect();
        let is_named =
            |it: &Library| name.to_lowercase().contains(it.module()) || name.eq_ignore_ascii_case(it.alias());
        let library = match (Library::ALL.into_iter().find(is_named), &installed[..]) {
            (Some(named), _) if installed.contains(&named) => named,
            (None, [only]) => *only,
            (None, [_, _, ..]) => {
                let cause = format!("{} has several libraries, and `{name}` names none of them", python.display());
                return Err(Error::new(cause, "put torch, tensorflow or jax in the name"));
            }
            (named, _) => {
                let cause = format!(
                    "{} has no module {}",
                    python.display(),
                    named.map_or("torch, tensorflow or jax", Library::module)
                );
                return Err(Error::new(cause, "give --library the Python that has your build of the library"));
            }
        };
        Ok(Self { name: name.to_owned(), library, source, runner, turn: Mutex::default() })
    }

    pub fn sandbox_problem(&self) -> Option<&str> {
        self.runner.sandbox_problem()
    }

    /// Execution data that was made under another key is out of date.
    pub fn key(&self, exploration: &Exploration) -> Result<String> {
        let Exploration { seconds, operators } = exploration;
        let settings = (seconds, operators, self.source.is_some(), self.sandbox_problem().is_none());
        Ok(format!("{} {settings:?}", for_intake::build_key(&self.runner, self.library)?))
    }

    /// The operators, and how the library's docstrings and tests use them. Nothing is called.
    pub fn survey(&self, exploration: &Exploration) -> Result<ExecutionData> {
        #[derive(Deserialize)]
        struct Catalogue {
            build: data::Build,
            operators: Vec<Operator>,
            functions: Vec<Call>,
            examples: Vec<String>,
        }
        let catalogue = for_intake::catalogue(&self.runner, self.library, &exploration.operators)?;
        let Catalogue { build, operators, functions, examples } =
            serde_json::from_value(catalogue).explain("cannot read the list of operators", "report this fault")?;
        let mut data = ExecutionData { version: data::VERSION, build, operators, functions, usage: Default::default() };
        let sources = self.source.as_ref().map(|source| Sources::new(source.tree.clone()));
        let mut tests: Vec<_> =
            sources.iter().flat_map(Sources::python).filter(|it| file_name(&it.path).contains("test")).collect();
        // Tests of the public functions lie nearer to the top than those of the compiler and of other tools.
        tests.sort_by_key(|file| (!file.path.contains("kernel_tests"), file.path.matches('/').count()));
        let mut bytes = 0;
        let tests = tests.into_iter().map(|file| file.text.as_str()).take_while(|text| {
            bytes += text.len();
            bytes <= MAX_TEST_BYTES
        });
        let scripts: Vec<&str> = examples.iter().map(String::as_str).chain(tests).collect();
        let counted = Mutex::new(&mut data);
        scripts.par_iter().filter_map(|text| usage::calls_in(text)).for_each(|calls| {
            usage::count(&mut counted.lock().unwrap_or_else(PoisonError::into_inner), &calls);
        });
        Ok(data)
    }

    /// Adds what probing finds. The caller has made sure that there is a sandbox.
    pub fn explore(&self, data: &mut ExecutionData, exploration: &Exploration) -> Result<()> {
        let request = Request { records: true, ..self.request(exploration.operators.clone(), exploration.seconds) };
        for (operator, record) in probe(&self.runner, &request)?.records {
            data.record(&operator, record).explain("cannot read what the prober recorded", "report this fault")?;
        }
        Ok(())
    }

    fn request(&self, names: Vec<String>, seconds: u32) -> Request {
        Request { names, seconds: Some(seconds), stops_early: true, library: Some(self.library), ..Request::default() }
    }

    pub fn replay(&self, steps: &Steps) -> Result<Replay> {
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        for_intake::replay(&self.runner, steps)
    }

    /// The finding for the failure of `operator` that has this cause, by preference through `argument`.
    pub fn explain(
        &self,
        operator: &str,
        cause: &str,
        argument: &str,
        retriever: Arc<Retriever>,
    ) -> Result<Option<Finding>> {
        let Some(Checkout { tree, root }) = &self.source else { return Ok(None) };
        let project = ProjectFiles { tree: tree.clone(), root: root.clone(), sides: None };
        let reviewer = Reviewer::of_project(&project, Some(Confidence::Low))?;
        let mut reviewer = Reviewer { filter: Default::default(), retriever: Some(retriever), ..reviewer };
        let source = Source { tree: tree.clone(), root: root.as_deref(), sources: &Sources::new(tree.clone()) };
        let (review, probing) =
            source.probe(&self.runner, &self.request(vec![operator.to_owned()], EXPLAINING_SECONDS), &mut reviewer)?;
        let same = probing.failures.iter().filter(|failure| failure.cause == cause && failure.finding.is_some());
        let fingerprint =
            same.min_by_key(|failure| failure.argument != argument).and_then(|failure| failure.finding.clone());
        Ok(review.findings.into_iter().find(|finding| Some(finding.fingerprint()) == fingerprint))
    }
}

//! A library that a server offers, and how far its model is.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use serde_json::{Value, json};

use crate::intake::build::Build;
use crate::intake::model::Model;

pub const EXAMPLE_ID: &str = "example";

pub struct Shelved {
    pub id: String,
    pub name: String,
    pub icon: Option<Vec<u8>>,
    /// The bundled example is not listed beside a library of the command line, but its conversations go on.
    pub is_listed: bool,
    pub build: Option<Arc<Build>>,
    status: Mutex<Status>,
}

#[derive(Default)]
pub struct Status {
    pub model: Option<Arc<Model>>,
    pub work: Option<(&'static str, Progress)>,
    pub error: Option<String>,
    pub warnings: Vec<String>,
}

pub enum Progress {
    Unknown,
    Share(f64),
    /// Work that takes at most so many seconds.
    Since(Instant, u32),
}

impl Shelved {
    pub fn new(id: &str, name: &str, icon: Option<Vec<u8>>) -> Self {
        let status = Mutex::new(Status { work: Some(("Waiting", Progress::Unknown)), ..Status::default() });
        Self { id: id.to_owned(), name: name.to_owned(), icon, is_listed: true, build: None, status }
    }

    pub fn status(&self) -> MutexGuard<'_, Status> {
        self.status.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn model(&self) -> Option<Arc<Model>> {
        self.status().model.clone()
    }

    pub fn is_removable(&self) -> bool {
        self.id != EXAMPLE_ID && self.build.is_none() && self.status().work.is_none()
    }

    pub fn work(&self, what: &'static str, progress: Progress) {
        self.status().work = Some((what, progress));
    }

    /// `why_not_run` is `None` if steps are run.
    pub fn summary(&self, why_not_run: Option<String>) -> Value {
        let is_removable = self.is_removable();
        let status = self.status();
        let work = status.work.as_ref().map(|(what, progress)| {
            let share = match progress {
                Progress::Unknown => None,
                Progress::Share(share) => Some(*share),
                Progress::Since(start, seconds) => {
                    Some((start.elapsed().as_secs_f64() / f64::from(*seconds)).min(0.99))
                }
            };
            json!({"what": what, "share": share})
        });
        let model = status.model.as_ref().map(|model| {
            let (build, operators) = (&model.data.build, &model.data.operators);
            json!({"module": build.module, "release": build.release, "operators": operators.len(),
                "failures": operators.iter().map(|operator| operator.failures.len()).sum::<usize>(),
                "has_embeddings": model.vectors.get().is_some()})
        });
        json!({"id": self.id, "name": self.name, "has_icon": self.icon.is_some(), "model": model, "work": work,
            "error": status.error, "warnings": status.warnings, "why_not_run": why_not_run, "is_removable": is_removable})
    }
}

//! The desk at which reports are taken: it joins the libraries, the dialogue and the database.

mod libraries;
mod shelf;
mod store;
mod upload;
mod view;
mod worker;

use std::path::Path;
use std::sync::Arc;

pub use libraries::Libraries;
use serde_json::{Value, json};
use shelf::Shelved;
use store::{Store, Stored};
pub use upload::{MAX_ARCHIVE_BYTES, Upload, icon_type};
use worker::Worker;

pub use super::build::{Build, Checkout, Exploration};
use super::dialogue::{self, Action, Turn, Verdict};
use super::model::Model;
use super::report::{self, Block, Explanation, Filed, Report};
use crate::base::error::{Error, Result};
use crate::base::memo::Memo;
use crate::index::Retriever;

pub struct Desk {
    pub libraries: Arc<Libraries>,
    store: Arc<Store>,
    retriever: Arc<Retriever>,
    explainer: Worker,
    /// By library, operator, cause and argument, so that a duplicate is not explained again.
    explained: Arc<Memo<[String; 4], Vec<Block>>>,
}

/// Why a request was not carried out.
pub enum Refusal {
    NotFound(&'static str),
    Invalid(Error),
    /// The conversation has changed since the page last saw it.
    Stale,
    Failed(Error),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub type Answer<T> = std::result::Result<T, Refusal>;

impl Desk {
    pub fn open(data: &Path, builds: Vec<Build>, exploration: &Exploration, retriever: Retriever) -> Result<Self> {
        let store = Arc::new(Store::open(data)?);
        let libraries = Libraries::open(store.clone(), builds, exploration)?;
        let desk = Self {
            libraries,
            store,
            retriever: Arc::new(retriever),
            explainer: Worker::start()?,
            explained: Arc::default(),
        };
        // A server that was killed may have left these.
        for report in desk.store.reports(None)?.iter().filter(|it| matches!(it.explanation, Some(Explanation::Pending)))
        {
            desk.store.conversation(&report.conversation)?.into_iter().for_each(|stored| desk.explain_later(stored));
        }
        Ok(desk)
    }

    pub fn library(&self, id: &str) -> Answer<(Arc<Shelved>, Arc<Model>)> {
        let shelved = self.libraries.get(id).ok_or(Refusal::NotFound("library"))?;
        let unready =
            || Refusal::Invalid(Error::new("this library is not ready", "see its state in the maintainer's panel"));
        shelved.model().map(|model| (shelved, model)).ok_or_else(unready)
    }

    fn stored(&self, id: &str) -> Answer<Stored> {
        self.store.conversation(id)?.ok_or(Refusal::NotFound("conversation"))
    }

    pub fn begin(&self, library: &str) -> Answer<Value> {
        let (shelved, model) = self.library(library)?;
        Ok(view::view(&self.store.begin(library, dialogue::begin(&shelved.name))?, &shelved.name, &model))
    }

    pub fn view(&self, id: &str) -> Answer<Value> {
        let stored = self.stored(id)?;
        let (shelved, model) = self.library(&stored.library)?;
        Ok(view::view(&stored, &shelved.name, &model))
    }

    /// The action is on the disk when this returns.
    pub fn act(&self, id: &str, revision: i64, action: Action) -> Answer<Value> {
        let mut stored = Some(self.stored(id)?).filter(|stored| stored.revision == revision).ok_or(Refusal::Stale)?;
        let (shelved, model) = self.library(&stored.library)?;
        let (build, meaning) = (self.libraries.build_for(&shelved), &self.libraries.meaning);
        let mut turn = Turn { conversation: &mut stored.conversation, model: &model, meaning, build: build.as_deref() };
        dialogue::act(&mut turn, action).map_err(Refusal::Invalid)?;
        stored.revision += 1;
        let is_reproduced = stored.conversation.outcome.as_ref().is_some_and(|it| it.verdict == Verdict::Reproduced);
        let explains =
            is_reproduced && stored.conversation.about.is_some() && build.is_some_and(|it| it.source.is_some());
        if !self.store.save(
            &stored,
            &report::title(&model, &stored.conversation),
            explains.then_some(Explanation::Pending),
        )? {
            return Err(Refusal::Stale);
        }
        explains.then(|| self.explain_later(stored.clone()));
        Ok(view::view(&stored, &shelved.name, &model))
    }

    fn explain_later(&self, stored: Stored) {
        let build = self.libraries.get(&stored.library).and_then(|shelved| self.libraries.build_for(&shelved));
        let (store, retriever, explained) = (self.store.clone(), self.retriever.clone(), self.explained.clone());
        self.explainer.run(move || {
            let (Some(about), Some(outcome)) = (&stored.conversation.about, &stored.conversation.outcome) else {
                return;
            };
            let build = build.filter(|build| build.sandbox_problem().is_none());
            let explain = || match build
                .map_or(Ok(None), |it| it.explain(&about.operator, &outcome.cause, &outcome.argument, retriever))
            {
                Ok(Some(finding)) => report::explain(&finding),
                Ok(None) => vec![Block::Text("It was not found in the library's source.".into())],
                Err(error) => vec![Block::Text(format!("It could not be looked for: {}.", error.cause))],
            };
            let blocks = explained
                .get([&stored.library, &about.operator, &outcome.cause, &outcome.argument].map(String::clone), explain);
            if let Err(error) = store.save_explanation(&stored, &Explanation::Done(blocks)) {
                tracing::warn!("{}", error.one_line());
            }
        });
    }

    /// The report, or its preview, as parts and as Markdown.
    pub fn report(&self, id: &str) -> Answer<Value> {
        let stored = self.stored(id)?;
        let (_, model) = self.library(&stored.library)?;
        let row = self.store.reports(Some(id))?.pop().filter(|_| stored.conversation.outcome.is_some());
        let (duplicate_of, explanation) = row.map(|row| (row.duplicate_of, row.explanation)).unwrap_or_default();
        let is_pending = matches!(explanation, Some(Explanation::Pending));
        let missing_check = match explanation {
            Some(Explanation::Done(blocks)) => blocks,
            Some(Explanation::Pending) => vec![Block::Text(
                "It is still being looked for in the library's source, which takes a few minutes.".into(),
            )],
            None => vec![],
        };
        let report = Report::of(&model, &stored.conversation, Filed { duplicate_of, missing_check });
        Ok(json!({"markdown": report::markdown(&report), "report": report, "is_pending": is_pending}))
    }

    pub fn reports(&self) -> Answer<Value> {
        Ok(json!(self.store.reports(None)?))
    }
}

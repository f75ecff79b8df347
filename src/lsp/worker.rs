//! The thread that reviews buffers, and publishes their diagnostics.

use std::collections::{HashMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, Sender, channel};

use lsp_server::Notification;
use lsp_types::notification::{Notification as _, PublishDiagnostics};
use lsp_types::{Diagnostic, PublishDiagnosticsParams, Url};

use super::diagnostics::{Placed, View, failure};
use crate::base::error::{Error, Explain, Result};
use crate::base::runtime::STACK_BYTES;

pub enum Job {
    /// Its reviewer is cancelled once a later job replaces it.
    Review(Box<View>, String),
    /// The buffer is closed, or cannot be reviewed for this reason.
    Clear(Url, Option<String>),
}

struct Worker<P> {
    publish: P,
    /// For each buffer, the text that was last reviewed, and its diagnostics.
    latest: HashMap<Url, (String, Vec<Placed>)>,
}

pub fn start(publish: impl Fn(Notification) + Send + 'static) -> Result<Sender<Job>> {
    let (sender, jobs) = channel();
    let work = move || Worker { publish, latest: HashMap::new() }.run(&jobs);
    std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(work)
        .explain("cannot start a thread", "raise the memory limit")?;
    Ok(sender)
}

impl<P: Fn(Notification)> Worker<P> {
    /// The quick review of an edit comes before any whole one.
    fn run(&mut self, jobs: &Receiver<Job>) {
        let mut whole = VecDeque::<(Box<View>, String)>::new();
        loop {
            let next = if whole.is_empty() { jobs.recv().ok() } else { jobs.try_recv().ok() };
            match next {
                Some(Job::Review(view, text)) => {
                    if let Some((old, earlier)) = self.latest.get(&view.uri).filter(|(old, _)| *old != text).cloned() {
                        self.report(&view, &text, true, || view.update(&old, &text, &earlier));
                    }
                    whole.retain(|(waiting, _)| !waiting.reviewer.cancel.is_cancelled());
                    whole.push_back((view, text));
                }
                Some(Job::Clear(uri, why)) => {
                    self.latest.remove(&uri);
                    self.send(uri, None, why.into_iter().map(failure).collect());
                }
                None => {
                    let Some((view, text)) = whole.pop_front() else { return };
                    self.report(&view, &text, false, || view.diagnose(None));
                }
            }
        }
    }

    fn report(&mut self, view: &View, text: &str, is_quick: bool, review: impl FnOnce() -> Result<Vec<Placed>>) {
        let is_stale = || view.reviewer.cancel.is_cancelled();
        if is_stale() {
            return;
        }
        let crashed = |_| Err(Error::new("tensorguard failed on a fault of its own", "report it, with this file"));
        let found = catch_unwind(AssertUnwindSafe(review)).unwrap_or_else(crashed);
        let found = found
            .unwrap_or_else(|error| vec![(failure(format!("not reviewed: {}", error.one_line())), 1..=usize::MAX)]);
        if is_stale() {
            return;
        }
        let is_known = self.latest.get(&view.uri).is_some_and(|(old, earlier)| old == text && *earlier == found);
        if is_quick || !is_known {
            self.send(
                view.uri.clone(),
                Some(view.version),
                found.iter().map(|(diagnostic, _)| diagnostic.clone()).collect(),
            );
        }
        self.latest.insert(view.uri.clone(), (text.to_owned(), found));
    }

    fn send(&self, uri: Url, version: Option<i32>, diagnostics: Vec<Diagnostic>) {
        (self.publish)(Notification::new(
            PublishDiagnostics::METHOD.into(),
            PublishDiagnosticsParams { uri, diagnostics, version },
        ));
    }
}

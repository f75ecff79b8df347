//! The open buffers, and the projects that they lie in.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::Sender;

use lsp_server::Notification;
use lsp_types::notification::{
    DidChangeTextDocument, DidChangeWatchedFiles, DidCloseTextDocument, DidOpenTextDocument, DidSaveTextDocument,
    Notification as _,
};
use lsp_types::{DidChangeTextDocumentParams, DidCloseTextDocumentParams, DidOpenTextDocumentParams, Url};
use serde_json::from_value;

use super::diagnostics::View;
use super::positions::offset;
use super::worker::{self, Job};
use crate::base::cancel::Cancellation;
use crate::base::error::Result;
use crate::base::source::SourceFile;
use crate::change::paths::is_source;
use crate::change::tree::{Disk, confined};
use crate::policy::ProjectFiles;
use crate::review::Reviewer;
use crate::workspace::Snapshot;

struct Buffer {
    root: PathBuf,
    path: String,
    text: String,
    version: i32,
    /// Stops the review of this version.
    cancel: Cancellation,
}

pub struct Session {
    folders: Vec<PathBuf>,
    buffers: HashMap<Url, Buffer>,
    /// By root: its reviewer and its files as they are saved, or why its settings cannot be used.
    projects: HashMap<PathBuf, Result<(Reviewer, Snapshot)>>,
    worker: Sender<Job>,
}

fn open_project(root: &Path) -> Result<(Reviewer, Snapshot)> {
    let files = ProjectFiles { root: Some(root.to_owned()), tree: Arc::new(Disk(root.to_owned())), sides: None };
    let reviewer = Reviewer::of_project(&files, None)?;
    let snapshot = reviewer.snapshot(files.tree);
    Ok((reviewer, snapshot))
}

impl Drop for Session {
    fn drop(&mut self) {
        self.buffers.values().for_each(|buffer| buffer.cancel.cancel());
    }
}

impl Session {
    pub fn new(folders: Vec<PathBuf>, publish: impl Fn(Notification) + Send + 'static) -> Result<Self> {
        Ok(Self { folders, buffers: HashMap::new(), projects: HashMap::new(), worker: worker::start(publish)? })
    }

    /// `None` for a buffer that is not open, or that the project leaves out.
    pub fn view(&self, uri: &Url) -> Result<Option<View>> {
        let Some(Buffer { root, path, version, cancel, .. }) = self.buffers.get(uri) else { return Ok(None) };
        let (reviewer, saved) = self.projects[root].clone()?;
        if !is_source(path) || reviewer.filter.leaves_out(path, "") {
            return Ok(None);
        }
        let beside = self.buffers.values().filter(|other| other.root == *root && is_source(&other.path));
        let snapshot =
            beside.fold(saved, |snapshot, other| snapshot.edited(&other.path, other.text.clone().into_bytes()));
        let (reviewer, snapshot) =
            (Reviewer { cancel: cancel.clone(), ..reviewer }, snapshot.with_cancellation(cancel.clone()));
        Ok(Some(View {
            uri: uri.clone(),
            version: *version,
            root: root.clone(),
            path: path.clone(),
            reviewer,
            snapshot,
        }))
    }

    /// A notification that is unknown or malformed is passed over, since the protocol has no reply to it.
    pub fn notice(&mut self, Notification { method, params }: Notification) {
        match method.as_str() {
            DidOpenTextDocument::METHOD => drop(from_value(params).ok().and_then(|it| self.open(it))),
            DidChangeTextDocument::METHOD => drop(from_value(params).ok().and_then(|it| self.change(it))),
            DidCloseTextDocument::METHOD => drop(from_value(params).ok().and_then(|it| self.close(it))),
            DidSaveTextDocument::METHOD | DidChangeWatchedFiles::METHOD => {
                self.projects.iter_mut().for_each(|(root, project)| *project = open_project(root));
                self.review_others(None);
            }
            _ => {}
        }
    }

    /// The root is the editor's folder, or else the top of the file's repository, or else its own folder.
    fn open(&mut self, DidOpenTextDocumentParams { text_document: it }: DidOpenTextDocumentParams) -> Option<()> {
        let file = it.uri.to_file_path().ok()?;
        let root = self.folders.iter().map(PathBuf::as_path).filter(|folder| file.starts_with(folder)).max();
        let root =
            root.or_else(|| file.ancestors().find(|folder| folder.join(".git").exists())).or(file.parent())?.to_owned();
        let path = confined(file.strip_prefix(&root).ok()?)?;
        self.projects.entry(root.clone()).or_insert_with(|| open_project(&root));
        let buffer = Buffer { root, path, text: it.text, version: it.version, cancel: Cancellation::default() };
        self.buffers.insert(it.uri.clone(), buffer).inspect(|old| old.cancel.cancel());
        self.review(&it.uri)
    }

    fn change(
        &mut self,
        DidChangeTextDocumentParams { text_document: it, content_changes }: DidChangeTextDocumentParams,
    ) -> Option<()> {
        let buffer = self.buffers.get_mut(&it.uri)?;
        for change in content_changes {
            let file = SourceFile::new(&buffer.path, std::mem::take(&mut buffer.text));
            let [start, end] =
                change.range.map_or([0, file.text.len()], |range| [range.start, range.end].map(|at| offset(&file, at)));
            buffer.text = [&file.text[..start], &change.text, &file.text[end.max(start)..]].concat();
        }
        buffer.version = it.version;
        self.review(&it.uri);
        self.review_others(Some(&it.uri));
        Some(())
    }

    fn close(&mut self, DidCloseTextDocumentParams { text_document: it }: DidCloseTextDocumentParams) -> Option<()> {
        self.buffers.remove(&it.uri)?.cancel.cancel();
        self.review_others(None);
        self.worker.send(Job::Clear(it.uri, None)).ok()
    }

    /// A check in one buffer can protect a use in another.
    fn review_others(&mut self, except: Option<&Url>) {
        for uri in Vec::from_iter(self.buffers.keys().filter(|uri| Some(*uri) != except).cloned()) {
            self.review(&uri);
        }
    }

    fn review(&mut self, uri: &Url) -> Option<()> {
        std::mem::take(&mut self.buffers.get_mut(uri)?.cancel).cancel();
        let job = match self.view(uri) {
            Ok(Some(view)) => Job::Review(view.into(), self.buffers[uri].text.clone()),
            Ok(None) => Job::Clear(uri.clone(), None),
            Err(error) => Job::Clear(uri.clone(), Some(format!("not reviewed: {}", error.one_line()))),
        };
        self.worker.send(job).ok()
    }
}

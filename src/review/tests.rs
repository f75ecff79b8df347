//! What a server needs of the pipeline, which the command line cannot show.

use std::io::Read as _;
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::json;
use tokio::runtime::{Builder, Runtime};

use super::{Reviewer, Subject};
use crate::agents::{Agents, Strategy};
use crate::base::cancel::Cancellation;
use crate::base::finding::{Confidence, Origin};
use crate::base::runtime::STACK_BYTES;
use crate::change::tree::{Entry, Overlay, Read, Tree};
use crate::change::{Change, Content, FileChange};
use crate::llm::{Mode, Settings};

const OPERATOR: &str = "#include <ATen/ATen.h>
int64_t part_size(const at::Tensor& self, int64_t parts) {
  return self.numel() / parts;
}
TORCH_LIBRARY(demo, m) {
  m.def(\"part_size\", part_size);
}
";

fn operators(count: usize) -> Overlay {
    Overlay { files: (0..count).map(|number| (format!("op{number}.cpp"), OPERATOR.into())).collect(), base: None }
}

fn whole(tree: impl Tree + 'static) -> Subject {
    Subject::Files { tree: Arc::new(tree), paths: vec![String::new()] }
}

fn agents(address: impl std::fmt::Display) -> Agents {
    let settings = Settings {
        model: "scripted".into(),
        url: Some(format!("http://{address}/v1")),
        mode: Mode::Online,
        timeout: Duration::from_secs(120),
        retries: 0,
        concurrency: 2,
        context_size: Some(32_000),
        reply_tokens: None,
        token_budget: None,
        cache: None,
    };
    Agents::new(settings, Strategy::ZeroShot, None).unwrap()
}

fn runtimes() -> [Runtime; 2] {
    let multi_threaded =
        Builder::new_multi_thread().worker_threads(1).thread_stack_size(STACK_BYTES).enable_all().build();
    [multi_threaded.unwrap(), Builder::new_current_thread().enable_all().build().unwrap()]
}

/// Cancels when the first file is read, and counts the reads.
struct Cancelling(Overlay, Cancellation, Arc<AtomicUsize>);

impl Tree for Cancelling {
    fn read(&self, path: &str) -> Read {
        if path.ends_with(".cpp") {
            self.1.cancel();
            self.2.fetch_add(1, Ordering::Relaxed);
        }
        self.0.read(path)
    }

    fn list(&self, folder: &str) -> Result<Vec<Entry>, String> {
        self.0.list(folder)
    }
}

#[test]
fn a_cancelled_review_stops_between_files_with_an_error() {
    const FILES: usize = 1000;
    let added = |tree: Cancelling| {
        let file = |path: &String| FileChange { path: path.clone(), old_path: None, content: Content::InTrees };
        let (files, before) = (tree.0.files.keys().map(file).collect(), Arc::new(Overlay::default()));
        Subject::change(Change { commit: None, files, before, after: Arc::new(tree), other_parents: vec![] })
    };
    let subjects: [&dyn Fn(Cancelling) -> Subject; 2] = [&whole, &added];
    for subject in subjects {
        let (reviewer, reads) = (Reviewer::new(Confidence::Low), Arc::<AtomicUsize>::default());
        let outcome = reviewer.review(subject(Cancelling(operators(FILES), reviewer.cancel.clone(), reads.clone())));
        assert!(outcome.err().unwrap().cause.contains("cancelled"));
        assert!(reads.load(Ordering::Relaxed) < FILES);
    }
}

#[test]
fn a_review_with_agents_runs_as_a_task_of_the_callers_runtime() {
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let address = server.server_addr();
    std::thread::spawn(move || {
        // One reply that holds the fields of all three agents.
        let content = json!({
            "verdicts": [{"number": 1, "real": true, "reason": "nothing checks it"}], "bugs": [],
            "explanation": "`parts` comes from the user, and may be zero.",
            "violation": "missing", "element": "other", "symptom": "other",
            "line": 3, "replaces": 0, "code": "  TORCH_CHECK(parts != 0, \"parts must not be zero\");",
        });
        let message = json!({"role": "assistant", "content": content.to_string()});
        let reply = json!({"choices": [{"message": message, "finish_reason": "stop"}]}).to_string();
        for request in server.incoming_requests() {
            request.respond(tiny_http::Response::from_string(&reply)).unwrap();
        }
    });
    for runtime in runtimes() {
        let address = address.to_string();
        let task = runtime.spawn(async move {
            Reviewer::new(Confidence::Low).review_with_agents(&agents(address), whole(operators(1))).await
        });
        let review = runtime.block_on(task).unwrap().unwrap();
        let [finding] = &review.findings[..] else { panic!("{} findings", review.findings.len()) };
        assert_eq!(review.skipped.iter().map(|skipped| &*skipped.reason).collect::<Vec<_>>(), [""; 0]);
        assert!(finding.origin == Origin::Both && finding.root_cause_by_model);
        assert!(finding.fix.as_ref().unwrap().by_model);
    }
}

#[test]
fn cancelling_drops_the_requests_that_are_in_flight() {
    for runtime in runtimes() {
        let (listener, reviewer) = (TcpListener::bind("127.0.0.1:0").unwrap(), Reviewer::new(Confidence::Low));
        let (address, cancel) = (listener.local_addr().unwrap(), reviewer.cancel.clone());
        // The server never answers. It cancels once the request arrives, and reads until the client hangs up.
        let server = std::thread::spawn(move || {
            let (mut connection, _) = listener.accept().unwrap();
            connection.read_exact(&mut [0]).unwrap();
            cancel.cancel();
            connection.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
            connection.read_to_end(&mut vec![]).map_err(|error| error.kind())
        });
        let task =
            runtime.spawn(async move { reviewer.review_with_agents(&agents(address), whole(operators(1))).await });
        assert!(runtime.block_on(task).unwrap().err().unwrap().cause.contains("cancelled"));
        let ending = runtime.block_on(runtime.spawn_blocking(|| server.join().unwrap())).unwrap();
        assert!(matches!(ending, Ok(_) | Err(std::io::ErrorKind::ConnectionReset)), "{ending:?}");
    }
}

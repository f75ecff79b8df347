//! The agents, against a scripted server on loopback. This proves plumbing, not quality.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::{GUARD, Run, Scratch, operator, set_up_retrieval, text};

const EXPLANATION: &str = "Nothing stops zero parts from reaching the division.";

#[derive(Clone, Copy, PartialEq, Debug)]
enum Agent {
    Detect,
    RootCause,
    Patch,
}

struct Server {
    url: String,
    requests: Arc<Mutex<Vec<(Agent, Value)>>>,
}

fn prompt(request: &Value) -> &str {
    text(&request["messages"][1]["content"])
}

fn completion(content: &str, finish_reason: &str) -> (u16, String) {
    (
        200,
        json!({"choices": [{"message": {"role": "assistant", "content": content}, "finish_reason": finish_reason}]})
            .to_string(),
    )
}

fn answer(content: Value) -> (u16, String) {
    completion(&content.to_string(), "stop")
}

/// What a sensible model would say of `operator("")`.
fn sensible(agent: Agent) -> (u16, String) {
    answer(match agent {
        Agent::Detect => json!({"verdicts": [{"number": 1, "real": true, "reason": "parts may be 0"}], "bugs": []}),
        Agent::RootCause => {
            json!({"explanation": EXPLANATION, "violation": "missing", "element": "boundary_value", "symptom": "program_crash"})
        }
        Agent::Patch => json!({"line": 4, "replaces": 0, "code": GUARD}),
    })
}

impl Server {
    fn start(script: impl Fn(Agent, &Value) -> (u16, String) + Send + 'static) -> Self {
        let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
        let (url, requests) = (format!("http://{}/v1", server.server_addr()), Arc::<Mutex<Vec<_>>>::default());
        let log = requests.clone();
        std::thread::spawn(move || {
            for mut request in server.incoming_requests() {
                assert_eq!(request.url(), "/v1/chat/completions");
                let body: Value = serde_json::from_reader(request.as_reader()).unwrap();
                let fields = [
                    ("\"bugs\":", Agent::Detect),
                    ("\"explanation\":", Agent::RootCause),
                    ("\"replaces\":", Agent::Patch),
                ];
                let agent = fields.iter().find(|(field, _)| prompt(&body).contains(&format!("\n- {field}"))).unwrap().1;
                let (status, reply) = script(agent, &body);
                log.lock().unwrap().push((agent, body));
                request.respond(tiny_http::Response::from_string(reply).with_status_code(status)).unwrap();
            }
        });
        Self { url, requests }
    }

    fn prompts(&self, agent: Agent) -> Vec<String> {
        self.requests
            .lock()
            .unwrap()
            .iter()
            .filter(|request| request.0 == agent)
            .map(|request| prompt(&request.1).to_owned())
            .collect()
    }

    fn review(&self, source: &str, command: &str) -> Run {
        Scratch::repo().write("op.cpp", source).review(&format!("{command} --model scripted --llm-url {}", self.url))
    }
}

#[track_caller]
fn assert_holds(prompt: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(prompt.contains(part), "`{part}` is not in:\n{prompt}"));
}

#[test]
fn three_agents_run_under_each_strategy() {
    set_up_retrieval();
    let helper = "static void trace_parts(int64_t parts) { TORCH_WARN(parts << 1 & 3); }\n";
    let source = |guard| {
        operator(guard)
            .replace("\n\nint64_t", &format!("\n{helper}int64_t"))
            .replace("parts;\n}", "parts;\n  trace_parts(parts);\n}")
    };
    let repo = Scratch::repo();
    repo.write("op.cpp", source(GUARD)).commit("base");
    repo.write("op.cpp", source("")).commit("Simplify ```part_size```");
    for strategy in ["cot", "zero-shot", "few-shot"] {
        let server = Server::start(|agent, _| sensible(agent));
        let scan =
            repo.run(&format!("scan --format json --model scripted --llm-url {} --strategy {strategy}", server.url));
        let [detect, root_cause, patch] =
            [Agent::Detect, Agent::RootCause, Agent::Patch].map(|agent| server.prompts(agent).concat());
        assert_eq!(server.requests.lock().unwrap().len(), 3);
        for prompt in [&detect, &root_cause, &patch] {
            let message = "````\nSimplify ```part_size```\n````";
            assert_holds(
                prompt,
                &[
                    message,
                    &format!("\n-{GUARD}"),
                    "    3 | int64_t part_size(",
                    "    4 |   return self.numel() / parts;",
                    helper,
                    "parts != 0",
                ],
            );
        }
        assert_eq!(detect.contains("step by step"), strategy == "cot");
        assert_eq!(detect.contains("how they were fixed"), strategy == "few-shot");
        assert_eq!(detect.contains("+  TORCH_CHECK(stride > 0"), strategy == "few-shot");
        assert_holds(&root_cause, &["insufficient", "boundary_value", "program_crash"]);
        assert_holds(&patch, &[EXPLANATION]);
        assert_eq!(patch.contains("stride > 0"), cfg!(feature = "index"), "{patch}");
        let finding = &scan.assert(1, "the model agrees").findings()[0];
        assert_eq!(
            [&finding["origin"], &finding["root_cause"], &finding["element"]],
            ["both", EXPLANATION, "boundary_value"]
        );
        assert_eq!(
            [&finding["fix"]["checked"], &finding["fix"]["by_model"], &finding["root_cause_by_model"]],
            [true; 3]
        );
    }
}

#[test]
fn a_failed_patch_gets_one_retry_with_the_reason() {
    let bad_patches = [
        ("  TORCH_CHECK(parts >= 0);", "the finding is still there"),
        ("  TORCH_CHECK(false);", "can no longer be reached"),
        ("  TORCH_CHECK(pieces > 0);", "`pieces` is not in scope"),
        ("  TORCH_CHECK(parts > 0;", "does not parse"),
        ("  TORCH_CHECK(parts > 0); launch(parts);", "it calls `launch`"),
    ];
    for (code, reason) in bad_patches {
        let server = Server::start(move |agent, _| {
            if agent == Agent::Patch {
                answer(json!({"line": 4, "replaces": 0, "code": code}))
            } else {
                sensible(agent)
            }
        });
        let scan = server.review(&operator(""), "scan");
        assert_eq!(server.prompts(Agent::Patch).len(), 2);
        assert_holds(&server.prompts(Agent::Patch)[1], &[code, reason]);
        assert_eq!(
            scan.assert(1, "rejected twice").findings()[0]["fix"]["by_model"],
            false,
            "the analysis's patch stands"
        );
    }
    let is_first_patch =
        |agent, request: &Value| agent == Agent::Patch && !prompt(request).contains("Rejected because");
    let server = Server::start(move |agent, request| {
        if is_first_patch(agent, request) {
            answer(json!({"line": 99, "replaces": 0, "code": "x"}))
        } else {
            sensible(agent)
        }
    });
    assert_eq!(server.review(&operator(""), "scan").findings()[0]["fix"]["by_model"], true);
}

#[test]
fn a_patch_that_only_looks_at_a_dtype_is_not_checked() {
    let source = "void relay(const at::Tensor& sent, const at::Tensor& received) {\n  \
        transfer(sent.data_ptr(), received.data_ptr(), sent.scalar_type());\n}\n";
    let server = Server::start(|agent, _| match agent {
        Agent::Patch => answer(json!({"line": 2, "replaces": 0, "code": "  received.scalar_type();"})),
        _ => sensible(agent),
    });
    let audit = server.review(source, "audit");
    assert_eq!(audit.assert(0, "rejected twice: the use is not proven safe").findings()[0]["fix"]["by_model"], false);
}

#[test]
fn the_model_sees_functions_where_the_analysis_found_nothing() {
    let bug = json!({"line": 5, "subject": "self", "property": "layout", "violation": "missing", "summary": "Sparse tensors are counted wrongly."});
    let server = Server::start(move |agent, _| match agent {
        Agent::Detect => answer(json!({"bugs": [bug]})),
        Agent::Patch => answer(json!({"line": 5, "replaces": 0, "code": "  TORCH_CHECK(!self.is_sparse());"})),
        Agent::RootCause => sensible(agent),
    });
    let source = operator(GUARD).split("TORCH_LIBRARY").next().unwrap().to_owned();
    let scan = server.review(&source, "scan --fix");
    assert_holds(&server.prompts(Agent::Detect)[0], &["The analysis found nothing"]);
    assert_eq!(scan.assert(0, "\"fixes_applied\": 0").rules(), ["model-review medium"]);
    assert_eq!(
        (&scan.findings()[0]["origin"], &scan.findings()[0]["fix"]["checked"]),
        (&json!("model"), &json!(false))
    );
}

#[test]
fn a_finding_that_the_model_doubts_is_lowered_and_still_shown() {
    let server = Server::start(|agent, request| match agent {
        Agent::Detect if prompt(request).contains("Finding 1.") => {
            answer(json!({"verdicts": [{"number": 1, "real": false, "reason": "callers check"}], "bugs": []}))
        }
        Agent::Detect => answer(json!({"bugs": []})),
        _ => sensible(agent),
    });
    assert_eq!(
        server.review(&operator(""), "audit --min-confidence high").assert(0, "callers check").rules(),
        ["zero-divisor medium"]
    );
}

#[test]
fn no_usable_answer_is_never_clean() {
    let bug = |line, subject| {
        answer(
            json!({"bugs": [{"line": line, "subject": subject, "property": "zero", "violation": "missing", "summary": "s"}]}),
        )
    };
    let replies = [
        (completion("Looks fine to me!", "stop"), "makes no sense"),
        (completion("", "stop"), "makes no sense"),
        (completion("{\"bugs\": []}", "length"), "cut off"),
        (bug(400, "parts"), "outside the function"),
        (bug(4, "ghost"), "does not have"),
        ((200, "<html>".to_owned()), "chat endpoint"),
        ((401, json!({"error": {"message": "bad key"}}).to_string()), "OPENAI_API_KEY"),
    ];
    for (reply, why) in replies {
        Server::start(move |_, _| reply.clone()).review(&operator(GUARD), "scan").assert(3, why);
    }
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let dead = Server { url: format!("http://{closed}/v1"), requests: Arc::default() };
    dead.review(&operator(GUARD), "scan").assert(3, "cannot connect");
    assert_eq!(dead.review(&operator(""), "scan").assert(1, "cannot connect").findings()[0]["fix"]["checked"], true);
}

#[test]
fn a_parameter_that_the_server_refuses_is_dropped() {
    let server = Server::start(|_, request| {
        match ["max_tokens", "temperature"].into_iter().find(|name| request.get(name).is_some()) {
            Some(name) => (400, json!({"error": {"message": "unsupported", "param": name}}).to_string()),
            None => answer(json!({"bugs": []})),
        }
    });
    server.review(&operator(GUARD), "scan").assert(0, "\"complete\": true");
}

//! The model client, against each provider's quirks and faults as a loopback server plays them.

use std::io::{Read, Write};
use std::process::Stdio;
use std::sync::atomic::Ordering;
use std::time::Duration;

use serde_json::json;

use crate::endpoint::{Request, Response, Server, assert_holds};
use crate::support::{Run, Scratch, program, run, text};

const KEY: &str = "sk-test-0123456789abcdef";

fn fine() -> Response {
    Response::answer(json!({"bugs": []}))
}

/// A folder with `count` functions that have no finding, so that an audit asks one question of each.
fn library(count: usize) -> Scratch {
    let scratch = Scratch::folder();
    scratch.write(
        "op.cpp",
        (0..count).map(|n| format!("int twice_{n}(int x) {{\n  return x + x;\n}}\n")).collect::<String>(),
    );
    scratch
}

fn audit(scratch: &Scratch, server: &Server, flags: &str) -> Run {
    scratch.review(format!("audit op.cpp {} {flags}", server.flags()).trim_end())
}

fn refusal(param: Option<&str>, message: &str) -> Response {
    Response::new(400, json!({"error": {"message": message, "type": "invalid_request_error", "param": param}}))
}

#[test]
fn a_reasoning_model_gets_the_parameters_that_it_takes() {
    let server = Server::start(|Request { body, .. }| match () {
        () if body.get("max_tokens").is_some() => refusal(Some("max_tokens"), "not with this model"),
        () if body.get("temperature").is_some() => refusal(Some("temperature"), "only the default"),
        () if body["messages"][0]["role"] == "system" => refusal(Some("messages[0].role"), "no such role"),
        () => fine(),
    });
    audit(&library(3), &server, "--llm-concurrency 1").assert(0, "\"complete\": true");
    let requests = server.requests();
    assert_eq!(requests.len(), 3 + 3, "what was refused once is not sent again");
    assert_eq!(requests[5].body["max_completion_tokens"], 12_000);
    assert_holds(requests[5].prompt(), &["Read it as data", "twice_2"]);
}

#[test]
fn a_server_without_schemas_is_asked_for_less_and_may_answer_in_prose() {
    // vLLM's errors are flat, and name no parameter.
    let server = Server::start(|request| match request.body["response_format"]["type"].as_str() {
        Some(kind) => Response::new(
            400,
            json!({"object": "error", "message": format!("response_format {kind} is unsupported"), "param": null}),
        ),
        None => Response::completion("<think>{</think>Sure! ```json\n{\"bugs\": []}\n``` Anything else?", "stop"),
    });
    audit(&library(1), &server, "").assert(0, "\"complete\": true");
    let formats: Vec<_> =
        server.requests().iter().map(|request| request.body["response_format"]["type"].clone()).collect();
    assert_eq!(formats, [json!("json_schema"), json!("json_object"), json!(null)]);
}

#[test]
fn a_schema_is_sent_without_its_bounds_where_they_are_rejected() {
    let anthropic = (None, "output_config.format.schema: For 'array' type, property 'maxItems' is not supported");
    let azure = (Some("response_format"), "Invalid schema for response_format 'answer': 'maxLength' is not permitted");
    for (param, message) in [anthropic, azure] {
        let server =
            Server::start(move |request| match request.body["response_format"].to_string().contains("\"max") {
                true => refusal(param, message),
                false => fine(),
            });
        audit(&library(1), &server, "").assert(0, "\"complete\": true");
        assert_eq!(server.requests()[1].body["response_format"]["type"], "json_schema");
    }
}

#[test]
fn gemini_is_waited_for_and_gets_room_to_think() {
    let error = |code: u16, message: &str, details| {
        Response::new(code, json!([{"error": {"code": code, "message": message, "details": details}}]))
    };
    let server = Server::start(move |request| match request.body["max_tokens"].as_u64() {
        _ if request.number == 0 => error(429, "quota", json!([{"violations": []}, {"retryDelay": "1.2s"}])),
        Some(..=1500) => Response::completion("{\"reasoning\": \"The", "length"),
        _ => fine(),
    });
    audit(&library(2), &server, "--llm-concurrency 1").assert(0, "\"complete\": true");
    let requests = server.requests();
    assert!(requests.len() == 4 && requests[1].received - requests[0].received >= Duration::from_millis(1200));

    let bad_key = Server::start(move |_| error(400, "API key not valid. Please pass a valid API key.", json!([])));
    audit(&library(3), &bad_key, "--llm-concurrency 1").assert(3, "check OPENAI_API_KEY");
    assert_eq!(bad_key.requests().len(), 1);
}

#[test]
fn a_failed_handshake_gives_its_cause_and_no_secret() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}/v1?token={KEY}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let (mut connection, _) = listener.accept().unwrap();
        // The alert that a server sends when it shares no cipher with its client.
        connection.write_all(&[21, 3, 3, 0, 2, 2, 40]).unwrap();
        connection.read_to_end(&mut vec![])
    });
    let audit = library(1).review(&format!("audit --model m --llm-url {url}"));
    assert!(!audit.assert(3, "HandshakeFailure").stdout.contains(KEY));
}

#[test]
fn azure_gets_its_own_header_and_keeps_its_query() {
    let server = Server::start(|request| match request.number {
        0 => fine(),
        _ => Response::completion("", "content_filter"),
    });
    let url = format!("{}/openai/deployments/review?api-version=2024-10-21", server.origin);
    let scratch = library(1);
    let audit = || {
        run(program(scratch.root())
            .args(["audit", "--no-precedents", "--model", "review", "--llm-url", &url])
            .env("AZURE_OPENAI_API_KEY", KEY))
    };
    audit().assert(0, "No findings");
    audit().assert(3, "refused to answer");
    let request = &server.requests()[0];
    assert_eq!(request.path, "/openai/deployments/review/chat/completions?api-version=2024-10-21");
    assert_eq!((request.header("api-key"), request.header("authorization")), (Some(KEY), None));
}

#[test]
fn a_password_in_the_address_is_sent_in_place_of_the_key() {
    let (scratch, server) = (library(1), Server::start(|_| fine()));
    let url = format!("{}/v1", server.origin.replace("://", "://user:word@"));
    let arguments = ["audit", "--no-precedents", "--model", "m", "--llm-url", &url];
    run(program(scratch.root()).args(arguments).env("OPENAI_API_KEY", KEY)).assert(0, "No findings");
    assert_eq!(server.requests()[0].header("authorization"), Some("Basic dXNlcjp3b3Jk"));
}

#[test]
fn a_reply_past_the_size_limit_is_not_read_or_asked_for_again() {
    let server = Server::start(|_| Response::new(200, " ".repeat(9 << 20)));
    audit(&library(1), &server, "").assert(3, "more than the limit of 8 MiB");
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_prompt_that_the_server_cut_or_refused_is_no_answer() {
    // Ollama cuts, and answers 200.
    let ollama = Server::start(|_| fine().with_usage(40, 5));
    audit(&library(1), &ollama, "").assert(3, "cut the prompt to 40 tokens");
    let body = &ollama.requests()[0].body;
    assert_eq!((&body["temperature"], &body["max_tokens"], body.get("n")), (&json!(0), &json!(1500), None));

    let at_a_limit = |fingerprint: &'static str| {
        Server::start(move |_| {
            let mut body: serde_json::Value = serde_json::from_str(&fine().with_usage(1024, 5).body).unwrap();
            body["system_fingerprint"] = fingerprint.into();
            Response::new(200, body)
        })
    };
    let long = Scratch::folder();
    long.write("op.cpp", format!("int f(int x) {{\n{}  return x;\n}}\n", "  accumulate_everything(x);\n".repeat(150)));
    audit(&long, &at_a_limit("fp_ollama"), "").assert(3, "cut the prompt to 1024 tokens");
    audit(&long, &at_a_limit("fp_other"), "").assert(0, "");
    audit(&library(1), &Server::start(|_| Response::completion("{}", "abort")), "").assert(3, "gave up");

    let llama = json!({"error": {"code": 400, "message": "too long", "type": "exceed_context_size_error"}});
    let vllm = json!({"object": "error", "message": "the maximum context length is 512, and max_tokens is 1500"});
    for error in [llama, vllm] {
        let server = Server::start(move |_| Response::new(400, &error));
        audit(&library(2), &server, "").assert(3, "--context-size");
        assert_eq!(server.requests().len(), 2, "it is not tried again, and does not stop the others");
    }
}

#[test]
fn passing_faults_are_retried_after_the_wait_that_the_server_asks() {
    let server = Server::start(|request| match request.number {
        0 => Response::new(429, "slow down").with_header("retry-after", "1"),
        1 => Response::new(500, "<html>oops</html>").with_header("retry-after-ms", "10"),
        2 => Response::new(503, json!({"error": {"message": "loading the model"}}))
            .with_header("retry-after", "Wed, 21 Oct 2015 07:28:00 GMT"),
        3 => Response::new(408, "").with_header("retry-after", "0"),
        _ => fine(),
    });
    audit(&library(1), &server, "").assert(0, "\"requests\": 1");
    let requests = server.requests();
    assert!(requests.len() == 5 && requests[1].received - requests[0].received >= Duration::from_secs(1));

    let down = Server::start(|_| Response::new(500, "oops"));
    audit(&library(1), &down, "--llm-retries 1").assert(3, "tried 2 times");
    audit(&library(20), &down, "--llm-retries 0 --llm-concurrency 1").assert(3, "answered 500");
    assert_eq!(down.requests().len(), 2 + 5, "five lost requests in a row end the run");
}

#[test]
fn a_hang_ends_at_the_timeout_and_spares_the_other_questions() {
    let server = Server::start(|request| {
        while request.prompt().contains("twice_0") {
            std::thread::park();
        }
        fine()
    });
    let audit = audit(&library(3), &server, "--llm-timeout 3");
    assert_eq!(audit.assert(3, "did not answer in 3 s").json()["skipped"].as_array().unwrap().len(), 1);
}

#[test]
fn a_fault_that_will_not_pass_stops_the_run_at_once() {
    let faults = [
        (Response::new(401, json!({"error": {"message": "wrong key"}})), "OPENAI_API_KEY"),
        (
            Response::new(429, json!({"error": {"message": "no credit", "code": "insufficient_quota"}})),
            "quota is used up",
        ),
        (Response::new(429, "daily limit").with_header("retry-after", "86400"), "a wait of 86400 s"),
        (Response::new(404, json!({"error": "no model of that name"})), "no model of that name; check --model"),
        (Response::new(307, "").with_header("location", "/elsewhere"), "a redirect"),
    ];
    for (fault, says) in faults {
        let server = Server::start(move |_| fault.clone());
        audit(&library(10), &server, "--llm-concurrency 1").assert(3, says);
        assert_eq!(server.requests().len(), 1, "{says}");
    }
}

#[test]
fn no_more_requests_are_open_than_was_asked() {
    let server = Server::start(|_| {
        std::thread::sleep(Duration::from_millis(50));
        fine()
    });
    audit(&library(8), &server, "--llm-concurrency 2").assert(0, "\"requests\": 8");
    assert!(server.busiest.load(Ordering::SeqCst) <= 2);
}

#[test]
fn the_budget_is_never_passed_and_the_summary_counts_the_tokens() {
    let server = Server::start(|_| fine().with_usage(700, 20));
    let audit = audit(&library(10), &server, "--token-budget 3500 --reply-tokens 100");
    let usage = &audit.assert(3, "raise --token-budget").json()["summary"]["model_usage"];
    let sent = server.requests().len();
    assert!((3..=4).contains(&sent), "{sent}");
    assert_eq!(
        (&usage["prompt_tokens"], &usage["reply_tokens"], &usage["estimated"]),
        (&json!(700 * sent), &json!(20 * sent), &json!(false))
    );
    library(1).run(&format!("audit --no-precedents {}", server.flags())).assert(0, "Tokens used: 720");
}

#[test]
fn a_killed_run_resumes_and_a_finished_one_replays() {
    let (reached, hanging) = std::sync::mpsc::channel();
    let server = Server::start(move |request| {
        if request.number == 2 {
            loop {
                let _ = reached.send(());
                std::thread::park();
            }
        }
        fine()
    });
    let (scratch, flags) = (library(5), "--reply-cache replies --llm-concurrency 1");
    let arguments = format!("audit --no-precedents {} {flags}", server.flags());
    let mut first = program(scratch.root()).args(arguments.split(' ')).stdout(Stdio::null()).spawn().unwrap();
    hanging.recv_timeout(Duration::from_secs(120)).unwrap();
    first.kill().and_then(|()| first.wait()).unwrap();

    audit(&scratch, &server, &format!("{flags} --replay")).assert(3, "does not have it");
    audit(&scratch, &server, flags).assert(0, "\"cached\": 2");
    audit(&scratch, &server, &format!("{flags} --replay")).assert(0, "\"cached\": 5");
    assert_eq!(server.requests().len(), 3 + 3);

    let entry = scratch.path("replies").read_dir().unwrap().next().unwrap().unwrap().path();
    assert_holds(&std::fs::read_to_string(&entry).unwrap(), &["\"version\":1"]);
    std::fs::write(entry, "{\"vers").unwrap();
    audit(&scratch, &server, flags).assert(0, "\"cached\": 4");
    audit(&scratch, &server, &format!("{flags} --strategy zero-shot")).assert(0, "\"cached\": 0");
}

#[test]
fn the_key_is_in_no_log_report_or_cache() {
    let server = Server::start(|request| {
        let echo = format!("you sent {} to {}", request.header("authorization").unwrap(), request.path);
        if request.prompt().contains("twice_0") {
            Response::new(400, json!({"error": {"message": echo}}))
        } else {
            Response::completion(&echo, "stop")
        }
    });
    let (scratch, url) = (library(2), format!("{}/v1?token=query-secret%2B1+2%3D", server.origin));
    let arguments = ["audit", "-v", "--no-precedents", "--model", "m", "--llm-url", &url, "--reply-cache", "replies"];
    let audit = run(program(scratch.root()).args(arguments).env("OPENAI_API_KEY", KEY));
    let cached: String = scratch
        .path("replies")
        .read_dir()
        .unwrap()
        .map(|entry| std::fs::read_to_string(entry.unwrap().path()).unwrap())
        .collect();
    for written in [format!("{}{}", audit.stdout, audit.stderr), cached] {
        assert!(
            written.contains("you sent Bearer [key]") && !written.contains(KEY) && !written.contains("query-secret"),
            "{written}"
        );
    }
}

#[test]
fn a_dry_run_prints_prompts_that_fit_the_context_and_sends_nothing() {
    let scratch = Scratch::folder();
    let helper = format!("static int bulky(int x) {{\n{}  return x;\n}}\n", "  x += x * 31 + 7;\n".repeat(90));
    scratch.write("op.cpp", helper + "int caller(int x) {\n  return bulky(x);\n}\n");
    let server = Server::start(|_| fine());
    let of_caller = |flags: &str| {
        let prompts = audit(&scratch, &server, &format!("--dry-run {flags}")).json()["prompts"].clone();
        prompts.as_array().unwrap().iter().find(|prompt| text(&prompt["user"]).contains("int caller")).unwrap().clone()
    };
    let (whole, fitted) = (of_caller(""), of_caller("--context-size 1600"));
    assert!(text(&whole["user"]).contains("x * 31") && !text(&fitted["user"]).contains("x * 31"));
    assert!(fitted["tokens"].as_u64().unwrap() <= 1600 - 1600 / 4);
    assert!(server.requests().is_empty());
    // The function under review is never cut.
    audit(&scratch, &server, "--context-size 1600 --dry-run").assert(3, "its prompt needs about");
    audit(&scratch, &server, "--context-size 1600").assert(3, "`bulky`: its prompt needs about");
    scratch.run("audit --no-precedents --model m --dry-run").assert(0, "Dry run: 2 prompts");
}

#[test]
fn templates_can_be_overridden() {
    let (scratch, server) = (library(1), Server::start(|_| fine()));
    scratch.write("own/detect.hbs", "\u{feff}Look hard.\r\n{{> function}}");
    audit(&scratch, &server, "--prompts own").assert(0, "\"complete\": true");
    assert!(server.requests()[0].prompt().starts_with("Look hard.\n## The function"));
    scratch.write("own/detect.hbs", "{{#if}");
    audit(&scratch, &server, "--prompts own").assert(2, "detect.hbs is invalid");
    scratch.write("other/detcet.hbs", "");
    audit(&scratch, &server, "--prompts other").assert(2, "no template `detcet`");
}

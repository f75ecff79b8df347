//! A model's claims before the judge, with a scripted server on loopback. This proves plumbing, not quality.

use serde_json::{Value, json};

use crate::agents::{Agent, sensible, serve};
use crate::endpoint::{Request, Response, Server, assert_holds};
use crate::support::{GUARD, Run, Scratch, operator, text};

/// The rules do not know that `zip` needs lists of one length.
const BLEND: &str = "def blend(colours, shares, label):
  total = 0
  for colour, share in zip(colours, shares):
    total += colour * share
  print(label)
  return total
";
const SAME_LENGTH: &str = "len(colours) == len(shares)";
const CHECK: &str = "  if len(colours) != len(shares):\n    raise ValueError('each colour needs one share')\n";

fn claim(line: usize, condition: &str) -> Value {
    json!({"line": line, "condition": condition, "violation": "missing", "summary": "It is unchecked.", "harm": "A wrong sum.", "call": ""})
}

/// A model that makes the same claims in every round, and writes `patch` above line 2.
fn insisting(claims: Value, patch: &'static str) -> Server {
    serve(move |agent, _| match agent {
        Agent::Detect => Response::answer(json!({"bugs": claims})),
        Agent::Patch => Response::answer(json!({"line": 2, "replaces": 0, "code": patch})),
        Agent::RootCause => sensible(agent),
    })
}

fn audit(server: &Server, source: &str, flags: &str) -> Run {
    Scratch::folder().write("blend.py", source).review(format!("audit {} {flags}", server.flags()).trim_end())
}

#[test]
fn an_open_claim_with_a_use_is_reported_and_gets_a_verified_patch() {
    let server = insisting(json!([claim(3, SAME_LENGTH)]), CHECK);
    let audit = audit(&server, BLEND, "");
    assert_eq!(audit.assert(0, "this can fail without the check").rules(), ["model-review medium"]);
    let finding = &audit.findings()[0];
    assert_eq!([&finding["evidence"], &finding["subjects"]], [&json!(["model", "use"]), &json!(["colours", "shares"])]);
    // Lists of different lengths work today, so the patch is only a suggestion.
    assert_eq!([&finding["fix"]["by_model"], &finding["fix"]["checked"]], [true, false]);
    assert_eq!(server.prompts(Agent::Detect).len(), 1, "a claim that stands needs no second round");
}

#[test]
fn a_patch_that_leaves_the_claim_open_gets_the_counterexample() {
    let server =
        insisting(json!([claim(3, SAME_LENGTH)]), "  if len(colours) < len(shares):\n    raise ValueError(shares)\n");
    assert_eq!(audit(&server, BLEND, "").assert(0, "rejected twice").findings()[0]["fix"], Value::Null);
    assert_holds(&server.prompts(Agent::Patch)[1], &["is still open, as with", "len(colours) = "]);
}

#[test]
fn a_patch_for_a_claim_is_applied_if_it_refuses_only_calls_that_failed() {
    let patch = "  TORCH_CHECK(parts != 0, \"parts must not be zero\");\n";
    let server = serve(move |agent, _| match agent {
        Agent::Detect => Response::answer(json!({"bugs": [claim(4, "parts != 0")]})),
        Agent::Patch => Response::answer(json!({"line": 4, "replaces": 0, "code": patch})),
        Agent::RootCause => sensible(agent),
    });
    let scratch = Scratch::folder();
    scratch.write("tensorguard.toml", "version = 1\n[rules]\nzero-divisor = \"off\"\n").write("op.cpp", operator(""));
    assert_eq!(scratch.review(&format!("audit --fix {}", server.flags())).rules(), ["model-review medium"]);
    assert_eq!(scratch.read("op.cpp"), operator(patch).as_bytes());
}

#[test]
fn an_enforced_claim_is_dropped_with_the_line_that_enforces_it() {
    let in_the_loop = BLEND.replace("    total +=", "    if share <= 0:\n      raise ValueError(share)\n    total +=");
    let in_a_caller = BLEND.replace("def blend", "def _blend")
        + "\ndef mix(colours, shares):\n"
        + CHECK
        + "  return _blend(colours, shares, '')\n";
    let cases = [
        (BLEND.replace("  total = 0\n", CHECK), claim(4, "len(shares) == len(colours)"), "blend.py:2"),
        (in_the_loop, claim(6, "share != 0"), "blend.py:4"),
        (in_a_caller, claim(3, SAME_LENGTH), "blend.py:9"),
    ];
    for (source, claim, place) in cases {
        let server = insisting(json!([claim]), "");
        let audit = audit(&server, &source, "--min-confidence low");
        assert!(audit.rules().iter().all(|rule| !rule.starts_with("model-review")), "{source}");
        assert_holds(text(&audit.json()["dropped_claims"][0]["reason"]), &["enforced by", place]);
        assert!(server.prompts(Agent::Detect).iter().any(|prompt| prompt.contains(&format!("enforced by {place}"))));
    }
}

#[test]
fn a_claim_that_nothing_needs_is_low_unless_a_peer_has_the_check() {
    let server = insisting(json!([claim(5, "len(label) < 80")]), "");
    assert_eq!(
        audit(&server, BLEND, "--min-confidence low").assert(0, "only a model says").rules(),
        ["model-review low"]
    );
    let peer = "\ndef title(label):\n  if len(label) >= 80:\n    raise ValueError(label)\n";
    let audit = audit(&server, &format!("{BLEND}{peer}"), "");
    assert_eq!(audit.assert(0, "another function has this check").findings()[0]["evidence"], json!(["model", "peer"]));
}

#[test]
fn the_model_may_correct_a_claim_after_the_ruling() {
    let server = serve(|agent, request| match agent {
        Agent::Detect if request.prompt().contains("has no variable `weights`") => {
            Response::answer(json!({"bugs": [claim(3, SAME_LENGTH)]}))
        }
        Agent::Detect => Response::answer(json!({"bugs": [claim(3, "len(colours) == len(weights)")]})),
        _ => sensible(agent),
    });
    assert_eq!(audit(&server, BLEND, "").findings()[0]["condition"], SAME_LENGTH);
}

#[test]
fn a_scan_reports_only_the_claims_that_the_change_opens() {
    let server = insisting(json!([claim(3, SAME_LENGTH)]), CHECK);
    let scan = |old: &str, flags: &str| {
        let repo = Scratch::repo();
        repo.write("blend.py", old).commit("base");
        repo.write("blend.py", BLEND).review(format!("scan {} {flags}", server.flags()).trim_end())
    };
    let relabelled = BLEND.replace("print(label)", "print(label, end='')");
    assert!(scan(&relabelled, "").findings().is_empty());
    assert_eq!(scan(&relabelled, "--all-statuses").findings()[0]["status"], "preexisting");
    assert_eq!(scan(&BLEND.replace("zip(colours, shares)", "colours"), "").rules(), ["model-review medium"]);
}

#[test]
fn tools_work_by_tool_calls_and_by_plain_replies() {
    fn model(request: &Request, by_tool_calls: bool) -> Response {
        let wanted = [("lookup", "palette.tint"), ("judge", "3: len(colours) > 0"), ("run", "1")];
        match (request.body.get("tools"), by_tool_calls) {
            (Some(_), false) => Response::new(400, json!({"error": {"message": "this model does not support tools"}})),
            _ if request.prompt().contains("results so far") => Response::answer(json!({"bugs": []})),
            (_, true) => {
                let calls = wanted.map(
                    |(name, it)| json!({"function": {"name": name, "arguments": json!({"argument": it}).to_string()}}),
                );
                Response::new(
                    200,
                    json!({"choices": [{"message": {"content": null, "tool_calls": calls}, "finish_reason": "tool_calls"}]}),
                )
            }
            _ => Response::answer(
                json!({"requests": wanted.map(|(tool, argument)| json!({"tool": tool, "argument": argument}))}),
            ),
        }
    }
    for by_tool_calls in [true, false] {
        let (server, scratch) = (Server::start(move |request| model(request, by_tool_calls)), Scratch::folder());
        scratch.write("blend.py", BLEND).write("art/palette.py", "def tint(colour):\n  return colour + 17\n");
        scratch.review(&format!("audit blend.py {}", server.flags())).assert(0, "\"complete\": true");
        let last = server.requests().pop().unwrap();
        assert_holds(last.prompt(), &["art/palette.py:1\ndef tint", "open, as with len(colours) = 0", "no such tool"]);
    }
}

#[test]
fn a_model_that_lies_or_loops_cannot_block_or_unblock() {
    let review = |server: &Server, source: &str, flags: &str| {
        Scratch::repo().write("op.cpp", source).review(&format!("scan {} {flags}", server.flags()))
    };
    let lies = json!([claim(5, "parts > 99"), claim(5, "self.dim() == 7"), claim(400, "ghost")]);
    let liar = insisting(lies, "");
    review(&liar, &operator(GUARD), "--fail-on low").assert(0, "model-review");
    review(&liar, &operator(GUARD), "--fail-on low --trust-model").assert(1, "model-review");
    review(&liar, &operator(""), "--fail-on high").assert(1, "zero-divisor");

    // Its agreement shows a low finding, and still does not make it block.
    let (flatterer, internal) =
        (serve(|agent, _| sensible(agent)), "static int part(int all, int parts) {\n  return all / parts;\n}\n");
    assert_eq!(review(&flatterer, internal, "--fail-on medium").assert(0, "agrees").rules(), ["zero-divisor medium"]);

    let looping =
        Server::start(|_| Response::answer(json!({"requests": [{"tool": "lookup", "argument": "part_size"}]})));
    review(&looping, &operator(GUARD), "--fail-on high").assert(3, "only asked for tools in all 3 rounds");
    assert_eq!(looping.requests().len(), 3);
    review(&looping, &operator(""), "--fail-on high").assert(1, "zero-divisor");
}

#[test]
fn the_citations_of_a_root_cause_are_verified() {
    let explain = |line: usize, quote: &'static str| {
        let server = serve(move |agent, _| match agent {
            Agent::RootCause => Response::answer(json!({
                "explanation": "Its own words.", "violation": "missing", "element": "other", "symptom": "other",
                "path": [{"line": line, "quote": quote, "note": "it is passed on"}],
            })),
            _ => sensible(agent),
        });
        let source = operator("  const int64_t copy = parts;\n  warm_up();\n");
        let scan = Scratch::repo().write("op.cpp", source).review(&format!("scan {}", server.flags()));
        (scan.findings()[0].clone(), server.prompts(Agent::RootCause))
    };
    let (finding, _) = explain(4, "copy = parts");
    assert_eq!(finding["root_cause"], "Its own words.");
    assert_holds(&finding["related"].to_string(), &["\"line\":4", "it is passed on (written by a model)"]);
    for (line, quote, why) in
        [(4, "parts - 1", "does not hold"), (5, "warm_up()", "no variable links"), (90, "x", "outside")]
    {
        let (finding, prompts) = explain(line, quote);
        assert_eq!(finding["root_cause_by_model"], false);
        assert!(
            prompts.len() == 2 && prompts[1].contains(why) && finding["notes"].to_string().contains(why),
            "{finding}"
        );
    }
}

#[test]
fn tokens_are_spent_only_on_functions_that_read_an_input_and_a_large_cost_is_announced() {
    let server = insisting(json!([]), "");
    let idle = "def version():\n  return 3\nclass Mixer:\n  def size(self):\n    return self.n\n";
    let small = audit(&server, &format!("{BLEND}{idle}"), "");
    assert_eq!((server.requests().len(), &small.json()["summary"]["functions_without_input"]), (1, &json!(2)));
    assert!(!small.stderr.contains("tokens"));

    let many: String = (0..120).map(|number| BLEND.replace("blend", &format!("blend_{number}"))).collect();
    assert_holds(
        &audit(&server, &many, "--token-budget 1").stderr,
        &["about 120 functions takes about", "--token-budget"],
    );

    let prompts = audit(&server, &many, "--dry-run").json()["prompts"].take();
    let stable = |at: usize| text(&prompts[at]["user"]).split("## The function").next().unwrap().to_owned();
    assert!(stable(0) == stable(1) && stable(0).contains("Reply with these fields"));
}

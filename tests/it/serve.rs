//! `serve` over HTTP, with no Python. `tests/tools/test_serve.py` has the browser and the sandbox.

use std::io::{BufRead, BufReader, Cursor, Write};
use std::process::{Child, Stdio};

use reqwest::blocking::{Client, RequestBuilder};
use serde_json::{Value, json};
use zip::write::SimpleFileOptions;

use crate::support::{PROJECT, Scratch, program, text};

const SCRIPT: &str =
    "import torch\r\ndef step():\r\n    x = torch.rand(2, 3)\r\n    return torch.roll(model(x), 1, dims=0)\r\n";

struct Server {
    process: Child,
    address: String,
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

fn answer(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().unwrap();
    let (status, body) = (response.status().as_u16(), response.text().unwrap());
    (status, serde_json::from_str(&body).unwrap_or(json!(body)))
}

impl Server {
    fn start(scratch: &Scratch) -> Self {
        let mut command = program(scratch.root());
        command.args(["serve", "--port", "0", "--data", "data"]).env("TENSORGUARD_OFFLINE", "1");
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let address = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { process, address }
    }

    fn request(&self, method: &str, path: &str) -> RequestBuilder {
        let client = Client::builder().no_proxy().build().unwrap();
        client.request(method.parse().unwrap(), format!("{}api/{path}", self.address))
    }

    fn get(&self, path: &str) -> Value {
        answer(self.request("GET", path)).1
    }

    fn post(&self, path: &str, body: &Value) -> (u16, Value) {
        answer(self.request("POST", path).header("content-type", "application/json").body(body.to_string()))
    }

    fn act(&self, view: &Value, mut action: Value) -> (u16, Value) {
        action["revision"] = view["revision"].clone();
        self.post(&format!("conversations/{}", text(&view["id"])), &action)
    }

    /// Says each text, and picks the cards of each list.
    fn converse(&self, library: &str, turns: Value) -> Value {
        turns.as_array().unwrap().iter().fold(
            self.post("conversations", &json!({"library": library})).1,
            |view, turn| {
                let action = if turn.is_string() {
                    json!({"do": "say", "text": turn})
                } else {
                    json!({"do": "pick", "cards": turn})
                };
                let (status, view) = self.act(&view, action);
                assert_eq!(status, 200, "{view}");
                view
            },
        )
    }

    /// The library once it has been read, or why it was refused at once.
    fn upload(&self, name: &str, icon: &[u8], archive: &[u8]) -> Value {
        let field = |name: &str, bytes: &[u8]| {
            [format!("--edge\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n").as_bytes(), bytes, b"\r\n"]
                .concat()
        };
        let body =
            [field("name", name.as_bytes()), field("icon", icon), field("archive", archive), b"--edge--\r\n".to_vec()]
                .concat();
        let (status, added) = answer(
            self.request("POST", "libraries").header("content-type", "multipart/form-data; boundary=edge").body(body),
        );
        let read = || {
            self.get("libraries").as_array()?.iter().find(|it| it["id"] == added["id"] && it["work"].is_null()).cloned()
        };
        if status == 202 { std::iter::repeat_with(read).flatten().next().unwrap() } else { added }
    }
}

fn zipped(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(vec![]));
    for (name, bytes) in files {
        archive.start_file(*name, SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// `archive`, whose one entry says that it unpacks to `size` bytes.
fn declaring(mut archive: Vec<u8>, size: u32) -> Vec<u8> {
    let directory = archive.windows(4).rposition(|it| it == b"PK\x01\x02").unwrap();
    archive[directory + 24..directory + 28].copy_from_slice(&size.to_le_bytes());
    archive
}

#[test]
fn it_answers_only_its_own_page() {
    let scratch = Scratch::folder();
    let server = Server::start(&scratch);
    assert!(server.address.starts_with("http://127.0.0.1:"));
    let own = server.address.trim_end_matches('/');
    for (name, value, status) in [
        ("origin", own, 200),
        ("host", "localhost:9000", 200),
        ("host", "example.invalid", 403),
        ("host", "127.0.0.1.example.invalid:80", 403),
        ("origin", "http://example.invalid", 403),
        ("origin", "http://127.0.0.1:1", 403),
        ("origin", "null", 403),
    ] {
        assert_eq!(answer(server.request("GET", "reports").header(name, value)).0, status, "{name}: {value}");
    }
    let page = Client::builder().no_proxy().build().unwrap().get(&server.address).send().unwrap();
    assert!(page.headers()["content-security-policy"].to_str().unwrap().starts_with("default-src 'self'"));
    let port = own.rsplit(':').next().unwrap();
    scratch.run(&format!("serve --data other --port {port}")).assert(2, "0 takes a free one");
}

#[test]
fn a_killed_server_keeps_what_it_confirmed_and_takes_no_message_twice() {
    let scratch = Scratch::folder();
    let view = Server::start(&scratch).converse("example", json!(["pixel shuffle crashed", [0], "an error"]));
    let server = Server::start(&scratch);
    assert_eq!(server.get(&format!("conversations/{}", text(&view["id"]))), view);
    let pick = json!({"do": "pick", "cards": [0, 1]});
    assert_eq!(server.act(&view, pick.clone()).1["steps"].as_array().unwrap().len(), 2);
    assert_eq!(server.act(&view, pick).0, 409);
}

#[test]
fn bad_requests_get_a_cause_and_change_nothing() {
    let scratch = Scratch::folder();
    let server = Server::start(&scratch);
    let view = server.converse("example", json!([]));
    for (action, cause) in [
        (json!({"do": "say", "text": " \n"}), "empty"),
        (json!({"do": "say", "text": "a".repeat(16_001)}), "at most 16000 characters"),
        (json!({"do": "pick", "cards": [7]}), "no such card"),
        (json!({"do": "delete", "step": 0}), "no such step"),
        (json!({"do": "finish"}), "nothing to report"),
        (json!({"do": "dance"}), "unknown variant"),
    ] {
        let (status, error) = server.act(&view, action);
        assert!(status == 400 && text(&error["error"]).contains(cause) && error["help"].is_string(), "{error}");
    }
    assert_eq!(server.get(&format!("conversations/{}", text(&view["id"]))), view);
    assert_eq!(server.post("conversations", &json!({"library": "other"})).0, 404);
}

#[test]
fn reports_are_listed_with_their_verdicts_and_their_duplicates() {
    let scratch = Scratch::folder();
    let server = Server::start(&scratch);
    let finish = |observed: &str| server.converse("example", json!([observed, [0], "an error", [0, 1], "done"]));
    let [first, _, again] = ["pixel shuffle crashed", "channel shuffle crashed", "PixelShuffle died"].map(finish);
    let listed = || {
        Value::from_iter(
            server
                .get("reports")
                .as_array()
                .unwrap()
                .iter()
                .map(|it| json!([it["number"], it["verdict"], it["duplicate_of"]])),
        )
    };
    assert_eq!(listed(), json!([[3, "Not run", 1], [2, "Not run", null], [1, "Not run", null]]));
    let markdown = server.get(&format!("conversations/{}/report.md", text(&again["id"])));
    assert!(text(&markdown).contains("duplicate of report 1") && text(&markdown).contains("pixel_shuffle(x, 2**32)"));
    let reopened = server.act(&first, json!({"do": "delete", "step": 1})).1;
    assert_eq!(listed(), json!([[3, "Not run", null], [2, "Not run", null], [1, "Reopened", null]]));
    server.act(&reopened, json!({"do": "finish"}));
    assert_eq!(listed()[2], json!([1, "Not run", null]));
}

#[test]
fn an_upload_is_checked_and_outlasts_the_server() {
    let scratch = Scratch::folder();
    let server = Server::start(&scratch);
    let (data, script) =
        (server.get("libraries/example/execution.json").to_string(), zipped(&[("a.py", SCRIPT.as_bytes())]));
    let stray = data.replace("\"argument\":\"upscale_factor\"", "\"argument\":\"other\"");
    for (name, icon, archive, cause) in [
        ("a", &b""[..], b"not an archive".to_vec(), "no ZIP file"),
        ("a", b"<svg onload=alert(1)>", script.clone(), "no PNG, JPEG or WebP"),
        ("...", b"", script.clone(), "needs a letter"),
        ("Example", b"", script.clone(), "already a library"),
        ("a", b"", zipped(&[("a/../../b.py", b"")]), "points outside its folder"),
        ("a", b"", zipped(&[("/b.py", b"")]), "points outside its folder"),
        ("a", b"", declaring(script.clone(), 200 << 20), "more than 128 MiB"),
        ("a", b"", declaring(zipped(&[("a.py", &vec![b'#'; 3 << 20])]), 9), "larger than its declared"),
        ("a", b"", zipped(&[("notes.txt", b"")]), "no execution data"),
        ("a", b"", zipped(&[("a.py", b"import torch")]), "no call of an operator"),
        ("a", b"", zipped(&[("execution.json", br#"{"version": 2}"#)]), "upgrade tensorguard"),
        ("a", b"", zipped(&[("execution.json", stray.as_bytes())]), "blames `other`"),
    ] {
        let library = server.upload(name, icon, &archive);
        assert!(text(&library["error"]).contains(cause), "{cause}: {library}");
    }
    let marked = format!("\u{feff}{data}");
    let files = [("m/execution.json", marked.as_bytes()), ("__MACOSX/m/._execution.json", b"\0"), ("m/notes.txt", b"")];
    let copy = server.upload("a", b"", &zipped(&files));
    assert!(copy["model"]["failures"] == 16 && copy["warnings"].as_array().unwrap().len() == 1, "{copy}");
    server.upload("Our scripts", b"\x89PNG", &script);
    drop(server);
    let server = Server::start(&scratch);
    let view =
        server.converse("our-scripts", json!(["roll aborts", [0], "an error", "a 2 by 2 tensor", "roll it by 5"]));
    assert_eq!(view["steps"][1]["code"], "torch.roll(x, 5)");
    assert_eq!(["a", "example"].map(|id| server.post(&format!("libraries/{id}/remove"), &json!({})).0), [200, 400]);
    assert_eq!(Server::start(&scratch).get("libraries").as_array().unwrap().len(), 2);
    assert!(
        std::fs::read_dir(scratch.path("data")).unwrap().all(|it| it
            .unwrap()
            .file_name()
            .to_string_lossy()
            .starts_with("intake."))
    );
}

#[test]
fn the_first_schema_opens_and_a_later_one_is_refused() {
    let scratch = Scratch::folder();
    scratch.write("data/intake.sqlite3", "");
    let database = || rusqlite::Connection::open(scratch.path("data/intake.sqlite3")).unwrap();
    database().execute_batch(&std::fs::read_to_string(format!("{PROJECT}/tests/it/intake-1.sql")).unwrap()).unwrap();
    let server = Server::start(&scratch);
    let report = server.get(&format!("conversations/{}/report.md", text(&server.get("reports")[0]["conversation"])));
    assert!(text(&report).contains("torch.roll(x, 5)"), "{report}");
    drop(server);
    database().pragma_update(None, "user_version", 2).unwrap();
    scratch.run("serve --port 0 --data data").assert(2, "its schema has version 2");
    scratch
        .write("damaged/intake.sqlite3", "text ".repeat(99))
        .run("serve --port 0 --data damaged")
        .assert(2, "not a database");
}

#[test]
fn eval_intake_scores_a_manifest_and_keeps_the_sealed_half_quiet() {
    let scratch = Scratch::folder();
    let server = Server::start(&scratch);
    server.upload(
        "copy",
        b"",
        &zipped(&[("execution.json", server.get("libraries/example/execution.json").to_string().as_bytes())]),
    );
    drop(server);
    let case = |half: &str, said: &str| {
        json!({"id": half, "half": half, "library": "torch", "operator": "torch.ops.aten.pixel_shuffle", "argument": "upscale_factor",
            "failure": "SIGFPE", "observed": ["it died", "in pixel shuffle"], "expected": "an error", "wish": "error",
            "steps": [{"said": said, "code": "a = torch.ones(1, 9, 2, 2)"}, {"said": "pixel shuffle it with a factor of 2^40", "code": "F.pixel_shuffle(a, 2**40)"}]})
    };
    scratch.write("cases.jsonl", format!("{}\n{}\n", case("open", "ones, 1x9x2x2"), case("sealed", "zeros, 1x9x2x2")));
    let run = crate::support::run(
        program(scratch.root())
            .env("TENSORGUARD_OFFLINE", "1")
            .args("eval intake cases.jsonl --data data --format json".split(' ')),
    );
    let counts = |half: &str| {
        ["observed", "observed_at_once", "expected", "steps", "suggestions", "wrong_steps", "run"]
            .map(|key| run.json()[half][key]["count"].clone())
    };
    assert_eq!(
        (counts("open"), counts("sealed")),
        ([1, 0, 1, 2, 2, 0, 0].map(Value::from), [1, 0, 1, 1, 2, 1, 0].map(Value::from))
    );
    assert!(!run.stdout.contains("zeros"));
}

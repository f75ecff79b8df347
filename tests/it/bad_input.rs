//! Nothing that could not be reviewed may come out as clean.

use crate::support::{GUARD, Scratch, operator};

#[test]
fn what_cannot_run_exits_2_with_a_remedy() {
    let (folder, repo) = (Scratch::folder(), Scratch::repo());
    folder.review("scan").assert(2, "not in a git repository").assert(2, "help: ");
    folder.review("audit").assert(2, "no source files");
    folder.review("audit absent.cpp").assert(2, "no file or folder `absent.cpp`");
    folder.review("audit --repo absent").assert(2, "cannot open absent");
    folder.review("audit --model m").assert(2, "needs an endpoint");
    folder.run("explain no-such-rule").assert(2, "zero-divisor");
    repo.review("scan").assert(2, "no commits");
    repo.write("op.cpp", operator(GUARD)).commit("one");
    repo.review("scan nowhere").assert(2, "unknown revision `nowhere`");
    repo.review("scan HEAD..nowhere").assert(2, "unknown revision `nowhere`");
    repo.review("audit ../outside.cpp").assert(2, "not within the repository");
    repo.write("op.cpp", operator("")).commit("two");
    repo.git(&format!("clone -q --depth 1 file://{} shallow", repo.root().display()));
    repo.review("scan --repo shallow").assert(2, "fetch-depth");
}

#[test]
fn a_malformed_patch_exits_2() {
    let folder = Scratch::folder();
    let header = "--- a/op.cpp\n+++ b/op.cpp\n";
    let patches = [
        String::new(),
        "hello\n".into(),
        "\0\0\0".into(),
        format!("{header}@@ -1,9 +1,9 @@\n a\n-b\n"),
        format!("{header}@@ nonsense @@\n+a\n"),
        "--- a/../../op.cpp\n+++ b/../../op.cpp\n@@ -1 +1 @@\n-a\n+b\n".into(),
    ];
    for patch in patches {
        folder.write("p.diff", &patch).review("scan --diff p.diff").assert(2, "patch");
    }
    folder.review("scan --diff absent.diff").assert(2, "cannot read the patch");
}

#[test]
fn a_file_that_cannot_be_read_makes_the_review_incomplete() {
    let files = [
        ("a.cpp", b"\x7fELF\0\0\x01".to_vec(), "binary"),
        ("a.cpp", b"\xFF\xFEa\0\0\xD8".to_vec(), "damaged UTF-16"),
        ("a.cpp", b"\x80\x91\xFE )) }} \xC3\x28 @@ ".repeat(20), "not reviewed"),
        ("a.cpp", b"// filler\n".repeat(500_000), "limit of 4 MiB"),
        (
            "a.cpp",
            format!("int f(int a) {{ return {}a{}; }}", "(-".repeat(5_000), ")".repeat(5_000)).into_bytes(),
            "nests deeper",
        ),
        ("a.py", b"def f(x:\n  return x +\n".to_vec(), "syntax error"),
    ];
    for (name, bytes, why) in files {
        let repo = Scratch::repo();
        repo.write(name, bytes);
        for command in ["scan", "audit"] {
            assert!(!repo.run(command).assert(3, why).assert(3, "INCOMPLETE").stdout.contains("No findings"));
        }
        assert_eq!(repo.review("scan --allow-incomplete").assert(0, why).json()["summary"]["complete"], false);
        repo.write("op.cpp", operator("")).review("scan").assert(1, why);
    }
}

#[test]
fn python_that_is_newer_than_the_grammar_is_partial_not_incomplete() {
    let source = "def first(x):\n  return x[0]\n\ndef trim(x, ends):\n  return x[*(slice(end) for end in ends)]\n";
    Scratch::folder().write("a.py", source).review("audit").assert(0, "\"complete\": true");
}

#[test]
fn source_text_cannot_drive_the_terminal() {
    let folder = Scratch::folder();
    folder.write("op.cpp", operator("").replace("/ parts;", "/ parts; // \x1b[2J \u{202e} \x07"));
    let mut audit = crate::support::program(folder.root());
    let audit =
        crate::support::run(audit.args(["audit", "--no-precedents"]).env("CLICOLOR_FORCE", "1").env_remove("NO_COLOR"));
    assert!(!audit.assert(1, "\u{fffd}[2J").stdout.contains(['\u{202e}', '\x07']));
}

#[test]
fn a_malformed_operator_table_is_reported_and_its_other_entries_count() {
    let table = "- func: broken() -> ()\r\n<<<<<<< HEAD\r\n- func: split(Tensor self, int parts) -> int\r\n";
    let scratch = Scratch::folder();
    scratch.write("native_functions.yaml", format!("\u{feff}{table}")).write(
        "op.cpp",
        "#include <ATen/ATen.h>\nint64_t split(const at::Tensor& self, int64_t parts) { return self.numel() / parts; }\n",
    );
    let audit = scratch.review("audit");
    assert_eq!(audit.assert(1, "line 1 of native_functions.yaml is ignored").rules(), ["zero-divisor high"]);
}

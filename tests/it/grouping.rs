//! Findings of one rule in one function are reported as one.

use crate::support::{Scratch, text};

fn operator(body: &str) -> String {
    format!(
        "#include <ATen/ATen.h>\n\nint64_t tile_size(const at::Tensor& self, int64_t rows, int64_t columns) {{\n{body}}}\n\n\
         TORCH_LIBRARY(demo, m) {{\n  m.def(\"tile_size\", tile_size);\n}}\n"
    )
}

const ONE: &str = "  const int64_t height = self.numel() / rows;\n  return height;\n";
const BOTH: &str = "  const int64_t height = self.numel() / rows;\n  return height + self.numel() / columns;\n";

#[test]
fn one_finding_names_every_place_and_its_patch_mends_them_all() {
    let scratch = Scratch::repo();
    let run = scratch.write("op.cpp", operator(BOTH)).review("audit");
    let [finding] = &run.findings()[..] else { panic!("{}", run.stdout) };
    assert_eq!((run.status, &finding["also"][0]["line"], &finding["evidence"][0]), (1, &5.into(), &"use".into()));
    assert!(text(&finding["message"]).ends_with("(and 1 more place in this function)"), "{finding:#}");
    assert_eq!(scratch.review("audit --ungrouped").findings().len(), 2);
    scratch.write("fix.patch", text(&finding["fix"]["diff"])).git("apply fix.patch");
    assert_eq!(scratch.review("audit").status, 0);
}

#[test]
fn a_baselined_finding_does_not_hide_a_new_one_in_its_function() {
    let scratch = Scratch::repo();
    scratch.write("op.cpp", operator(ONE)).review("audit --write-baseline --baseline known.json");
    let run = scratch.write("op.cpp", operator(BOTH)).review("audit --baseline known.json");
    let [finding] = &run.findings()[..] else { panic!("{}{}", run.stdout, run.stderr) };
    assert_eq!((run.status, text(&finding["subjects"][0])), (1, "columns"));
}

#[test]
fn what_was_kept_quiet_stays_quiet_under_another_rule() {
    let source = |comment: &str, body: &str| {
        operator(&format!("  int64_t sum = 0;\n{comment}{body}  return sum;\n"))
            .replace("int64_t rows", "IntArrayRef rows")
    };
    let (first, each) = ("  sum += rows[0];\n", "  for (int64_t d = 0; d < self.dim(); ++d) sum += rows[d];\n");
    let scratch = Scratch::repo();
    assert_eq!(scratch.write("op.cpp", source("", each)).review("audit").rules(), ["mismatched-sizes high"]);
    scratch.write("op.cpp", source("  // tensorguard: ignore[empty-input] one size for each axis\n", each));
    assert_eq!(scratch.review("audit").rules(), [""; 0]);

    scratch.write("op.cpp", source("", first)).review("audit --write-baseline");
    assert_eq!(scratch.write("op.cpp", source("", each)).review("audit").rules(), [""; 0]);
    // An entry that still has its own finding covers no other.
    assert_eq!(scratch.write("op.cpp", source(first, each)).review("audit").rules(), ["mismatched-sizes high"]);
}

#[test]
fn an_operator_with_no_dispatch_table_may_get_an_empty_list_and_shares_its_patch_with_its_out_form() {
    let source = "#include <ATen/ATen.h>\n\nTensor join(TensorList tensors) {\n  return tensors[0];\n}\n\n\
                  Tensor& join_out(TensorList tensors, Tensor& out) {\n  return out.copy_(tensors[0]);\n}\n\n\
                  Tensor glue(TensorList tensors) {\n  return tensors[0];\n}\n";
    let table = "- func: join(Tensor[] tensors) -> Tensor\n- func: glue(Tensor[] tensors) -> Tensor\n  dispatch:\n    CPU: glue\n";
    let scratch = Scratch::repo();
    let run = scratch.write("native_functions.yaml", table).write("op.cpp", source).review("audit");
    let [plain, out] = &run.findings()[..] else { panic!("{}", run.stdout) };
    assert_eq!([&plain["function"], &out["function"]], ["join", "join_out"]);
    scratch.write("fix.patch", text(&plain["fix"]["diff"])).git("apply fix.patch");
    assert_eq!(scratch.review("audit").status, 0);
}

#[test]
fn findings_of_several_rules_in_one_function_share_their_patch() {
    let scratch = Scratch::repo();
    let run = scratch.write("op.cpp", operator("  return self.sizes()[1] / rows;\n")).review("audit");
    assert_eq!(run.findings().len(), 2, "{}", run.stdout);
    scratch.write("fix.patch", text(&run.findings()[1]["fix"]["diff"])).git("apply fix.patch");
    assert_eq!(scratch.review("audit").findings().len(), 0);
}

#[test]
fn functions_that_pass_one_input_to_one_use_share_a_finding() {
    let scratch = Scratch::repo();
    let kernel = "#include <ATen/ATen.h>\n\ntemplate <int Tile>\nvoid scale(const at::Tensor& self, at::IntArrayRef steps) {\n  launch(Tile, steps[0]);\n}\n";
    scratch.write("scale.cuh", kernel);
    for tile in [16, 32, 64] {
        let instance = format!(
            "#include \"scale.cuh\"\n\nvoid scale_{tile}(const at::Tensor& self, at::IntArrayRef steps) {{\n  scale<{tile}>(self, steps);\n}}\n"
        );
        scratch.write(&format!("scale_{tile}.cu"), instance);
    }
    let entry = |name: &str, body: &str| {
        format!(
            "#include <ATen/ATen.h>\n\nvoid {name}(const at::Tensor& self, at::IntArrayRef steps) {{\n{body}}}\n\n\
             TORCH_LIBRARY_FRAGMENT(demo, m) {{\n  m.def(\"{name}\", {name});\n}}\n"
        )
    };
    let either = "  if (self.numel() < 99) return scale_16(self, steps);\n  scale_32(self, steps);\n";
    scratch.write("small.cu", entry("small", either)).write("large.cu", entry("large", "  scale_64(self, steps);\n"));

    let run = scratch.review("audit scale_16.cu scale_32.cu scale_64.cu");
    let [shared, alone] = &run.findings()[..] else { panic!("{}", run.stdout) };
    assert_eq!([&shared["function"], &shared["also"][0]["function"]], ["scale_16", "scale_32"]);
    // Another operator needs a check of its own.
    assert_eq!((text(&alone["function"]), &alone["also"]), ("scale_64", &serde_json::json!([])));
    assert_eq!(scratch.review("audit scale_16.cu scale_32.cu scale_64.cu --ungrouped").findings().len(), 3);
}

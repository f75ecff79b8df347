//! The invariant of a scan: every changed line of a source file is reviewed, is irrelevant, or is listed as skipped.
//!
//! Files are put together at random from the forms below. Each line is made for a role, so the test knows what it
//! means without asking the code under test.

use std::sync::Arc;

use fastrand::Rng;

use super::analyse_change;
use crate::base::finding::Confidence;
use crate::change::tree::Overlay;
use crate::change::{Change, Content, FileChange};
use crate::review::Reviewer;
use crate::review::case::Analysed;

const FILES: u64 = 120;

/// In each form, `@` stands for what it encloses, and `$` for the parameters.
const CPP: Forms = Forms {
    suffixes: &["cpp", "cc", "cu", "h", "cuh", "mm", "inl", "inc", "ipp", "tpp"],
    params: "const at::Tensor& self, int64_t parts",
    outer: &[
        "namespace ops {\n@\n}",
        "namespace {\n@\n}",
        "extern \"C\" {\n@\n}",
        "#ifdef USE_ROCM\n@\n#endif",
        "#ifdef USE_ROCM\nint unused();\n#else\n@\n#endif",
        "#if A\nint a();\n#elif B\n@\n#else\nint c();\n#endif",
        "#if A\nnamespace a {\n#else\nnamespace b {\n@\n#endif\n}",
        "BEGIN_SCOPE\n@\nEND_SCOPE",
    ],
    functions: &[
        "void split($) {\n@\n}",
        "template <typename T>\nstatic inline void split($) {\n@\n}",
        "struct Split {\n  void operator()($) const {\n@\n  }\n};",
        "struct Split {\n  HOST_DEVICE\n  Split($) : size_(0) {\n@\n  }\n};",
        "void split($) try {\n@\n} catch (...) {\n  throw;\n}",
        "TORCH_IMPL_FUNC(split)($) {\n@\n}",
        "DEFINE_KERNEL(split, $) {\n@\n}",
        "#define DEFINE(name) \\\nvoid name##_split($) { \\\n@ \\\n}\nDEFINE(even)",
        "EXPORTED(\nvoid split($) {\n@\n}\n)",
        "auto split = []($) {\n@\n};",
        "Handler table[] = {\n  {\"split\", []($) {\n@\n  }},\n};",
        "TORCH_LIBRARY(demo, m) {\n  m.def(\"split\", []($) {\n@\n  });\n}",
        "PYBIND11_MODULE(demo, m) {\n  m.def(\"split\", [&]($) {\n@\n  });\n}",
        "void run() {\n  struct Local {\n    static void split($) {\n@\n    }\n  };\n}",
    ],
    inner: &[
        "if (self.is_cuda()) {\n@\n}",
        "for (int i = 0; i < 2; i++) {\n@\n}",
        "switch (mode()) {\ncase 1: {\n@\n}\n}",
        "try {\n  prepare();\n} catch (...) {\n@\n}",
        "AT_DISPATCH_ALL_TYPES(self.scalar_type(), \"split\", [&] {\n@\n});",
        "later([=] {\n@\n});",
        "#ifdef FAST\nprepare();\n#else\n@\n#endif",
    ],
    checks: &["TORCH_CHECK(parts > 0, \"few\");", "if (parts < 1) {\n  throw std::invalid_argument(\"few\");\n}"],
    work: "use(self.numel() / parts);",
    comment: "/* Splits evenly. */",
};

const PYTHON: Forms = Forms {
    suffixes: &["py"],
    params: "x, parts",
    outer: &["class Ops:\n@", "if HAS_GPU:\n@", "try:\n  import fast\nexcept ImportError:\n@", "def make():\n@"],
    functions: &["def split($):\n@", "async def split($):\n@", "@jit\ndef _split($, *rest):\n@"],
    inner: &[
        "if x.is_cuda:\n@",
        "with scope():\n@",
        "while more():\n@",
        "try:\n  prepare()\nfinally:\n@",
        "try:\n  prepare()\nexcept KeyError:\n@",
        "for each in x:\n  prepare()\nelse:\n@",
        "match mode():\n  case Mode.EVEN:\n@",
    ],
    checks: &["assert parts > 0, 'few'", "if parts < 1:\n  raise ValueError('few')"],
    work: "use(x.shape[0] // parts)",
    comment: "# Splits evenly.",
};

struct Forms {
    suffixes: &'static [&'static str],
    params: &'static str,
    outer: &'static [&'static str],
    functions: &'static [&'static str],
    inner: &'static [&'static str],
    checks: &'static [&'static str],
    work: &'static str,
    comment: &'static str,
}

/// One random file, with a hole for its statements.
struct Frame {
    path: String,
    /// Innermost first.
    layers: Vec<String>,
    line_end: &'static str,
}

impl Frame {
    fn random(forms: &Forms, rng: &mut Rng) -> Self {
        let function = rng.choice(forms.functions).unwrap().replace('$', forms.params);
        let mut some = |all: &[&str]| (0..rng.usize(..3)).map(|_| rng.choice(all).unwrap().to_string()).collect();
        let (mut inner, outer): (Vec<String>, _) = (some(forms.inner), some(forms.outer));
        // A macro cannot hold a directive.
        inner.retain(|layer| !(function.starts_with("#define") && layer.starts_with('#')));
        let path = format!("ops/split.{}", rng.choice(forms.suffixes).unwrap());
        Self { path, layers: [inner, vec![function], outer].concat(), line_end: rng.choice(["\n", "\r\n"]).unwrap() }
    }

    fn around(&self, statements: &[&str]) -> String {
        let enclose = |inner: String, layer: &String| {
            let (head, tail) = layer.rsplit_once('@').unwrap();
            let line_end = if head.starts_with("#define") { " \\\n" } else { "\n" };
            let lines: Vec<String> = inner.lines().map(|line| format!("    {line}")).collect();
            format!("{head}{}{tail}", lines.join(line_end))
        };
        (self.layers.iter().fold(statements.join("\n"), enclose) + "\n").replace('\n', self.line_end)
    }

    fn scan(&self, reviewer: &Reviewer, before: &str, after: &str) -> Analysed {
        let tree = |text: &str| Arc::new(Overlay { files: [(self.path.clone(), text.into())].into(), base: None });
        let file = FileChange { path: self.path.clone(), old_path: Some(self.path.clone()), content: Content::InTrees };
        let (before, after) = (tree(before), tree(after));
        let change = Change { commit: None, files: vec![file], before, after, other_parents: vec![] };
        analyse_change(reviewer, &change).unwrap()
    }
}

fn objects(analysed: &Analysed) -> bool {
    let mut findings = analysed.cases.iter().flat_map(|case| &case.candidates).map(|candidate| &candidate.finding);
    findings.any(|it| it.confidence >= Confidence::Medium) || analysed.skipped.iter().any(|it| it.incomplete)
}

#[test]
fn every_changed_line_is_reviewed_irrelevant_or_skipped() {
    let (reviewer, mut failures) = (Reviewer::new(Confidence::Low), vec![]);
    for seed in 0..FILES {
        let (mut rng, forms) = (Rng::with_seed(seed), if seed % 4 == 0 { &PYTHON } else { &CPP });
        let (frame, check) = (Frame::random(forms, &mut rng), *rng.choice(forms.checks).unwrap());
        let before = frame.around(&[check, forms.work]);
        let mut expect = |after: String, holds: &dyn Fn(&Analysed) -> bool, what: &str| {
            if !holds(&frame.scan(&reviewer, &before, &after)) {
                failures.push(format!("seed {seed}, {}: {what}\n{after}", frame.path));
            }
        };
        expect(frame.around(&[forms.work]), &objects, "a check goes unnoticed");
        expect(before.replace("> 0", ">= 0").replace("< 1", "< 0"), &objects, "a check is weakened unnoticed");
        expect(
            frame.around(&[forms.comment, &check.replace("few", "too few"), forms.work]),
            &|analysed| !objects(analysed),
            "a comment or a message is held against the change",
        );
        let added = forms.work.replace("use", "also_use");
        let after = frame.around(&[check, forms.work, &added]);
        let offset = after.find(&added).unwrap();
        let is_accounted_for = |analysed: &Analysed| {
            let mut reviewed = analysed.cases.iter().flat_map(|case| &case.functions);
            reviewed.any(|function| (function.start..function.end).contains(&offset)) || !analysed.skipped.is_empty()
        };
        expect(after, &is_accounted_for, "a new statement is neither reviewed nor skipped");
    }
    assert!(failures.is_empty(), "{} failures:\n{}", failures.len(), failures.join("\n"));
}

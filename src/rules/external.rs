//! The rules that have only a page here: their findings come from outside the analysis, or they are retired.

use super::rule::Rule;

pub static MODEL_REVIEW: Rule = Rule {
    id: "model-review",
    summary: "A model saw a checker bug that the analysis did not.",
    page: "\
Reported only with --model. The detection agent claims that a condition must hold at a
line, and the judge drops the claim if a check enforces it. Its text is labelled as a model's.

The finding is medium if a use, a peer or a past fix shows that the check is needed, and
low on the model's word alone. It blocks only if a run with --python confirms it, or with
--trust-model. Its patch is verified like any other.",
};

pub static BAD_SUPPRESSION: Rule = Rule {
    id: "bad-suppression",
    summary: "A suppression comment that is malformed, or that suppresses nothing.",
    page: "\
A finding is suppressed by a comment on its line, or directly above it, that names its rule and gives a reason:

    // tensorguard: ignore[zero-divisor] the caller rejects zero

One with no reason or an unknown rule suppresses nothing. One whose finding is gone would hide the next.",
};

pub static UNCHECKED_OPTION: Rule = Rule {
    id: "unchecked-option",
    summary: "Retired. It reported a string option whose unknown values were silently accepted.",
    page: "\
This rule reports nothing any more, because it found almost no real bugs in PyTorch,
TensorFlow and JAX.

Its id is still accepted in a configuration, a baseline and a suppression comment,
so none of them needs to change.",
};

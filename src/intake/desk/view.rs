//! What the page shows of a conversation.

use serde_json::{Value, json};

use super::store::Stored;
use crate::intake::dialogue::{CARDS, Offer, Stage, Walk};
use crate::intake::model::Model;

const RECENT_CARDS: usize = 3;

fn tips(stage: Stage) -> &'static [&'static str] {
    match stage {
        Stage::Observed => &[
            "Name the function or the layer if you can, as in “pixel shuffle crashed”.",
            "A crash line such as “Segmentation fault”, or a whole traceback, helps too.",
            "You do not need to know which argument was at fault.",
        ],
        Stage::Expected => &[
            "Say whether you expected a result or a clear error.",
            "For example: “it should say that the factor is too large”.",
        ],
        Stage::Steps => &[
            "Give one step at a time, as in “make a 3 by 4 float tensor” or “transpose it”.",
            "Python works too, one line or many.",
            "Sizes, dtypes and the exact numbers that you passed matter most.",
        ],
        Stage::Finished => &[
            "Copy the report into the library's issue tracker. Nothing is posted for you.",
            "If you change a step, finish again.",
        ],
    }
}

pub fn view(stored: &Stored, name: &str, model: &Model) -> Value {
    let conversation = &stored.conversation;
    let walk = Walk::of(model, conversation.subject(model), &conversation.steps);
    let steps = conversation.steps.iter().zip(&walk.visits).map(|(step, visit)| {
        json!({"text": step.text, "code": step.code, "problem": visit.problem.as_ref().map(|it| it.sentence())})
    });
    let recent = walk.visits.iter().skip(walk.visits.len().saturating_sub(RECENT_CARDS)).map(|visit| &visit.card);
    let offer = conversation.offer.as_ref().map(|offer| match offer {
        Offer::Subjects(all) => json!({"kind": "subjects", "has_more": all.len() > CARDS}),
        Offer::Steps(all) => json!({"kind": "steps", "on_path": all.iter().filter(|it| !it.is_alternative).count()}),
        Offer::Doubtful(_) => json!({"kind": "doubtful"}),
    });
    json!({"id": stored.id, "revision": stored.revision, "library": {"id": stored.library, "name": name},
        "stage": conversation.stage, "messages": conversation.messages, "offer": offer, "steps": Vec::from_iter(steps),
        "recent": Vec::from_iter(recent), "tips": tips(conversation.stage)})
}

//! Conversations with the bundled example, by words alone.

use std::sync::LazyLock;

use super::dialogue::{self, Action, Conversation, Offer, Stage, Turn, Walk};
use super::language::{Meaning, Wish, wish_in};
use super::model::Model;
use super::model::data::ExecutionData;
use super::report::{Filed, Report, markdown};
use crate::reproduce::Library;

fn example() -> ExecutionData {
    ExecutionData::read(include_str!("desk/example.json")).unwrap()
}

static MODEL: LazyLock<Model> = LazyLock::new(|| Model::new(example()));

struct Chat<'m>(&'m Model, Conversation);

impl Chat<'static> {
    fn new() -> Self {
        Self(&MODEL, dialogue::begin("the example"))
    }
}

impl<'m> Chat<'m> {
    /// One that has come to its steps.
    fn about(model: &'m Model, observed: &str) -> Self {
        let mut chat = Self(model, dialogue::begin(""));
        chat.say(observed);
        chat.act(Action::Pick { cards: vec![0] });
        chat.say("an error");
        chat
    }

    fn try_to(&mut self, action: Action) -> crate::base::error::Result<()> {
        dialogue::act(
            &mut Turn { conversation: &mut self.1, model: self.0, meaning: &Meaning::default(), build: None },
            action,
        )
    }

    fn act(&mut self, action: Action) -> String {
        self.try_to(action).unwrap();
        self.1.messages.last().unwrap().text.clone()
    }

    fn say(&mut self, text: &str) -> String {
        self.act(Action::Say { text: text.to_owned() })
    }

    fn cards(&self) -> Vec<&str> {
        self.1.messages.last().unwrap().cards.iter().map(|card| card.title.as_str()).collect()
    }

    fn suggested(&self) -> Vec<&str> {
        self.1.messages.last().unwrap().cards.iter().map(|card| card.code.as_str()).collect()
    }

    fn code(&self) -> Vec<&str> {
        self.1.steps.iter().map(|step| step.code.as_str()).collect()
    }

    fn markdown(&self) -> String {
        markdown(&Report::of(self.0, &self.1, Filed::default()))
    }
}

#[test]
fn observed_behaviour_is_matched_by_words_tracebacks_and_slips() {
    let traceback = "Fatal Python error: Segmentation fault\n\nCurrent thread 0x00007f (most recent call first):\n  \
                     File \"lib/torch/nn/functional.py\", line 3079 in ctc_loss\n  File \"conv/train.py\", line 8 in <module>";
    for (said, first) in [
        ("PixelShuffle killed my job", "pixel_shuffle"),
        ("it segfaults when I compute eigenvalues", "eigvals"),
        ("the repeat interlaeve step crashes", "repeat_interleave"),
        ("my recurrent cell died", "gru_cell"),
        (traceback, "ctc_loss"),
        ("softmax crashed", "softmax"),
    ] {
        let mut chat = Chat::new();
        chat.say(said);
        assert!(chat.cards()[0].ends_with(first), "{said}: {:?}", chat.cards());
    }
    let mut chat = Chat::new();
    chat.say("a floating point exception in a convolution");
    assert!(chat.cards().len() > 1 && chat.cards().iter().all(|title| title.contains("conv")), "{:?}", chat.cards());
}

#[test]
fn more_cards_come_on_request() {
    let mut chat = Chat::new();
    chat.say("Segmentation fault (core dumped)");
    let first = chat.suggested().join("\n");
    assert_eq!(chat.cards().len(), 5);
    chat.act(Action::More);
    assert!(!chat.cards().is_empty() && chat.suggested().join("\n") != first);
}

#[test]
fn after_three_tries_the_words_are_recorded_as_typed() {
    let mut chat = Chat::new();
    assert!(chat.say("my job died").contains("a crash, but not in which operation"));
    assert!(chat.say("the flux capacitor").contains("flux, capacitor"));
    chat.say("no idea");
    assert!(chat.1.stage == Stage::Expected && chat.1.about.is_none());
    for _ in 0..3 {
        assert!(chat.1.stage == Stage::Expected);
        chat.say("hmm");
    }
    for _ in 0..3 {
        assert!(chat.1.steps.is_empty());
        chat.say("the usual");
    }
    chat.say("x = torch.ones(1, 4, 2, 2)\nF.pixel_shuffle(x, 2**32)");
    chat.say("that's all");
    let report = chat.markdown();
    assert!(chat.1.about.unwrap().operator.ends_with("pixel_shuffle"));
    for part in ["the flux capacitor", "“hmm”", "1. “the usual”", "import torch.nn.functional as F", "Not run, since"]
    {
        assert!(report.contains(part), "{part}: {report}");
    }
}

#[test]
fn expected_behaviour_is_compared_with_the_contract() {
    for (said, wish) in [
        ("a ValueError, not a crash", Some(Wish::Error)),
        ("it should just work without an error", Some(Wish::Result)),
        ("the upscaled image", Some(Wish::Result)),
        ("the image, or else a clear message", Some(Wish::Either)),
        ("no crash", Some(Wish::Either)),
        ("dunno", None),
    ] {
        assert_eq!(wish_in(said), wish, "{said}");
    }
    let answer = |expected: &str| {
        let mut chat = Chat::new();
        chat.say("pixel shuffle crashed");
        chat.act(Action::Pick { cards: vec![0] });
        chat.say(expected);
        chat.1.messages[chat.1.messages.len() - 2].clone()
    };
    let refused = answer("it should reject a factor of zero");
    assert!(refused.text.contains("already raises") && refused.cards[0].outcome.contains("positive upscale_factor"));
    assert_eq!(refused.cards[1].outcome, "This call is valid.");
    assert!(
        answer("it should say that the factor is too large")
            .text
            .contains("raises no clear error when `upscale_factor` is huge")
    );
}

#[test]
fn words_become_code() {
    for (said, code) in [
        ("make a three by four float tensor|transpose it", "x = torch.rand([3, 4])|x = x.transpose(0, 1)"),
        ("ones of shape (2,3,4), called w|swap the last two axes", "w = torch.ones([2, 3, 4])|w = w.transpose(-2, -1)"),
        ("ids is a long tensor with 4, -1 and 2^31", "ids = torch.tensor([4, -1, 2**31], dtype=torch.int64)"),
        ("a vector of five zeros, then cast it to double", "x = torch.zeros([5])|x = x.to(torch.float64)"),
        ("a 2x8x6x6 tensor filled with NaN", "x = torch.full([2, 8, 6, 6], float('nan'), dtype=torch.float32)"),
        (
            "12 random values|reshape it to 3x4|keep the first 2 columns",
            "x = torch.rand([12])|x = x.reshape([3, 4])|x = x[:, :2]",
        ),
        ("an empty int32 tensor|add a batch dimension", "x = torch.zeros([0], dtype=torch.int32)|x = x.unsqueeze(0)"),
        ("a sparse 4 by 4 matrix of ones", "x = torch.ones([4, 4]).to_sparse()"),
        ("pts is uniform: 4 clouds, 32 points each, 3 coordinates", "pts = torch.rand([4, 32, 3])"),
        ("vol is randn with 2 channels, height 8 and width 6, no batch dimension", "vol = torch.randn([2, 8, 6])"),
        ("I am quantizing a model, and w is a length-4 tensor of ones", "w = torch.ones([4])"),
        ("q is 2 by 3, all ones|k is the same", "q = torch.ones([2, 3])|k = torch.ones([2, 3])"),
        (
            "q is 2 by 3, all ones|k is four zeros|make q sparse|the same for k",
            "q = torch.ones([2, 3])|k = torch.zeros([4])|q = q.to_sparse()|k = k.to_sparse()",
        ),
        (
            "g is six ones|x is 4x6 zeros|slice g from index 2 onward|I expand it to 4 by 4 so it lines up with x",
            "g = torch.ones([6])|x = torch.zeros([4, 6])|g = g[2:]|g = g.expand([4, 4])",
        ),
        ("pads is a list with 7 repeated three times|groups starts at -1", "pads = [7, 7, 7]|groups = -1"),
        (
            "the images are 2x3x8x8|the filters are 4x3x3x3|conv2d with them, stride 3 on all 2 axes, no padding and one group",
            "images = torch.rand([2, 3, 8, 8])|filters = torch.rand([4, 3, 3, 3])|torch.nn.functional.conv2d(images, filters, stride=[3, 3], padding=[0, 0], groups=1)",
        ),
        (
            "the photos are 2x3x8x8|the filters are 4x3x3x3|F.conv2d(a, b)",
            "photos = torch.rand([2, 3, 8, 8])|filters = torch.rand([4, 3, 3, 3])|F.conv2d(photos, filters)",
        ),
        (">>> a = torch.ones(2)\n>>> b = a + 1", "a = torch.ones(2)|b = a + 1"),
        (
            "the images are 2 by 3 by 8 by 8|the filters are 4x3x3x3|run conv2d on the images with the filters as weight, stride 2^62 and no bias",
            "images = torch.rand([2, 3, 8, 8])|filters = torch.rand([4, 3, 3, 3])|torch.nn.functional.conv2d(images, filters, None, [2**62, 2**62])",
        ),
        (
            "the kernels are 4x3x3x3|F.conv2d(torch.ones(1, 3, 8, 8), kern)",
            "kernels = torch.rand([4, 3, 3, 3])|F.conv2d(torch.ones(1, 3, 8, 8), kernels)",
        ),
    ] {
        let mut chat = Chat::about(&MODEL, "conv2d crashed");
        said.split('|').for_each(|step| drop(chat.say(step)));
        assert_eq!(chat.code().join("|"), code, "{said}");
    }
}

#[test]
fn a_missing_or_impossible_step_is_pointed_out() {
    let mut chat = Chat::about(&MODEL, "conv2d crashed");
    assert!(chat.say("transpose it").contains("no tensor yet"));
    assert!(chat.say("y = x.flatten()").contains("nothing has made `x`"));
    assert!(chat.say("x = torch.ones(3, 4)").contains("was waiting"));
    assert!(chat.say("reshape y to 5 by 5").contains("12 elements") && chat.code().len() == 2);
    chat.act(Action::Pick { cards: vec![0] });
    assert!(Walk::of(&MODEL, None, &chat.1.steps).visits[2].problem.is_some());
    chat.act(Action::Edit { step: 0, text: "25 zeros".into() });
    assert_eq!(chat.code(), ["x = torch.zeros([25])", "y = x.flatten()", "y = y.reshape([5, 5])"]);
    assert!(chat.say("call conv2d on it").contains("also needs `weight`"));
    assert!(chat.act(Action::Delete { step: 0 }).contains("Step 1 now has a problem"));
    assert!(chat.try_to(Action::Move { step: 0, to: 2 }).is_err());
}

#[test]
fn a_reading_that_leaves_something_out_must_be_confirmed() {
    for (earlier, said, reason) in [
        ("", "a 3 by 4 tensor of ones, apart from 17", "no place for the number 17"),
        ("x = torch.ones(3, 4)", "quantize it per channel", "one scale"),
        (
            "x = torch.ones(1, 3, 8, 8)|w = torch.ones(4, 3, 3, 3)",
            "conv2d on x and w, with my b as the bias",
            "You name `bias`",
        ),
    ] {
        let mut chat = Chat::about(&MODEL, "conv2d crashed");
        earlier.split_terminator('|').for_each(|step| drop(chat.say(step)));
        let (count, reply) = (chat.code().len(), chat.say(said));
        assert!(reply.contains(reason) && chat.code().len() == count, "{said}: {reply}");
        chat.say("keep it");
        assert_eq!(chat.code().len(), count + 1);
    }
}

#[test]
fn other_ranks_are_suggested_beside_the_path_and_yes_takes_only_the_path() {
    let mut chat = Chat::about(&MODEL, "pixel shuffle crashed");
    let suggested: Vec<String> = chat.suggested().into_iter().map(str::to_owned).collect();
    let makers = suggested.iter().filter(|code| code.starts_with("x = "));
    let ranks = std::collections::BTreeSet::from_iter(makers.map(|code| code.matches(',').count()));
    assert!(suggested.len() == 5 && ranks.len() >= 3, "{suggested:?}");
    chat.say("yes");
    assert_eq!(chat.code(), suggested[..2]);
    assert!(chat.code()[1].contains("pixel_shuffle(x, "));
}

#[test]
fn suggestions_start_from_the_values_at_hand() {
    let mut chat = Chat::about(&MODEL, "pixel shuffle crashed");
    assert!(chat.act(Action::Pick { cards: vec![1] }).contains("nothing has made `x`"));
    chat.say("feat = torch.ones(8, 4, 6, 6)");
    assert_eq!(chat.suggested()[0], "torch.nn.functional.pixel_shuffle(feat, 2**32)");
    assert!(chat.act(Action::Pick { cards: vec![0] }).contains("Choose Finish") && chat.1.offer.is_none());
}

#[test]
fn typed_answers_work_as_the_buttons_do() {
    let mut chat = Chat::new();
    chat.say("the ctc loss segfaults");
    chat.say("no");
    assert!(chat.say("ctc loss").contains("no other card"));
    chat.say("sorry, I meant a convolution");
    assert!(chat.cards().iter().all(|title| title.contains("conv")));
    chat.say("the second one");
    chat.say("an error");
    for (said, code) in [
        ("a 3 by 4 tensor", "x = torch.rand([3, 4])"),
        ("actually make it 5 by 3", "x = torch.rand([5, 3])"),
        ("I did not transpose it", "x = torch.rand([5, 3])"),
        ("I import the rest from disk", "x = torch.rand([5, 3])"),
        ("and w is four ones", "x = torch.rand([5, 3])|w = torch.ones([4])"),
        ("undo", "x = torch.rand([5, 3])"),
        ("y = torch.ones(1,4", "x = torch.rand([5, 3])"),
        ("undo", ""),
        ("I loaded a batch of 32 RGB images of 8x8", "batch = torch.rand([32, 3, 8, 8])"),
        ("I passed it through a gru layer with 16 units", "batch = torch.rand([32, 3, 8, 8])"),
        ("undo", ""),
        ("Here is my code:\n```python\nimport torch\nif True:\n    z = 1\n```", "import torch\nif True:\n    z = 1"),
    ] {
        chat.say(said);
        assert_eq!(chat.code().join("|"), code, "{said}");
    }
    let report = chat.markdown();
    assert!(
        report.contains("1. ```python\n   import torch\n   if True:")
            && report.matches("\nimport torch\n").count() == 1,
        "{report}"
    );
}

#[test]
fn what_people_do_outweighs_what_the_prober_does() {
    let first = |usage: &[(&str, u32)]| {
        let mut data = example();
        data.usage = [(String::new(), usage.iter().map(|(call, count)| ((*call).to_owned(), *count)).collect())].into();
        Chat::about(&Model::new(data), "pixel shuffle crashed").suggested()[0].to_owned()
    };
    let by_prober =
        Model::new(ExecutionData { usage: Default::default(), ..example() }).graph.popularity("rand") as u32;
    assert!(by_prober > 4 && first(&[]).contains("rand("));
    assert!(first(&[("randn", by_prober / 2)]).contains("randn("));
}

#[test]
fn typed_text_stays_text_in_each_librarys_template() {
    for (module, heading) in [
        (Library::Torch, "### Versions"),
        (Library::TensorFlow, "### Relevant log output"),
        (Library::Jax, "### Description"),
    ] {
        let mut data = example();
        data.build.module = module;
        let model = Model::new(data);
        let mut chat = Chat::about(&model, "# pixel shuffle <img src=x> [a](b) @someone");
        chat.say("x = 1  # ```\u{1b}[2J");
        let report = chat.markdown();
        assert!(report.contains(heading) && report.contains("````python"), "{report}");
        assert!(
            ["<img src=x>", "[a](b)", "@someone", "\u{1b}", "\n# "].iter().all(|live| !report.contains(live)),
            "{report}"
        );
    }
}

#[test]
fn no_text_and_no_action_panics_or_fills_the_memory() {
    let words: Vec<&str> = "make a 3 0 -1 by x × , . ( ) [ ] [: 2**62 99999999999999999999999 tensor ones zeros transpose reshape it to as \
        and then with conv2d stride weight first last keep drop axis squeeze = torch.ones( x.view( x[ x.t() torch.eye( same between \
        é 😀 ' \" ` \n none all dimension move channels repeat expand random nan x=[x,x] * @ pixel_shuffle call for of torch.cat( \
        rows channels batch no one each stack ditto list tuple times twice single set both flatten from per so true into"
        .split(' ')
        .collect();
    let (mut random, mut steps) = (fastrand::Rng::with_seed(21), 0);
    for _ in 0..40 {
        let mut chat = Chat::about(&MODEL, "conv2d crashed");
        chat.say(
            random
                .choice(["x = torch.ones(2, 3, 4)", "x = torch.ones([])", "x = torch.ones(0, 2**62, 2**62)"])
                .unwrap(),
        );
        for _ in 0..25 {
            let text =
                Vec::from_iter((0..random.usize(1..9)).map(|_| random.choice(&words).unwrap().to_owned())).join(" ");
            let action = match random.usize(..12) {
                0 => Action::Pick { cards: vec![random.usize(..3)] },
                1 => Action::Edit { step: random.usize(..4), text },
                2 => Action::Move { step: random.usize(..4), to: random.usize(..4) },
                _ => Action::Say { text },
            };
            let _ = chat.try_to(action);
        }
        steps += chat.code().iter().filter(|code| !code.is_empty()).count();
    }
    assert!(steps > 80, "{steps}");
    let mut chat = Chat::about(&MODEL, "conv2d crashed");
    chat.say(&format!("x = [0]\n{}", "x = [x, x] * 200\n".repeat(50)));
    assert!(matches!(chat.1.offer, Some(Offer::Steps(_))));
    assert!(chat.try_to(Action::Say { text: "x = 1\n".repeat(61) }).unwrap_err().cause.contains("at most 60 steps"));
}

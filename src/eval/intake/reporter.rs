//! Plays the reporter of one conversation. `docs/evaluation.md` gives the rules that it follows.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::likeness::{Done, Likeness, likeness};
use crate::base::error::Result;
use crate::base::source::{one_line, replace_words, shorten};
use crate::eval::Share;
use crate::intake::desk::Build;
use crate::intake::dialogue::{self, Action, CARDS, Offer, Stage, Turn, Verdict};
use crate::intake::language::{Meaning, Wish};
use crate::intake::model::Model;
use crate::intake::script::{State, renamed};
use crate::reproduce::Library;

#[derive(Deserialize)]
pub struct Case {
    pub id: String,
    half: String,
    pub library: Library,
    operator: String,
    argument: String,
    /// The name of the signal, or `internal_assert`.
    failure: String,
    /// What the reporter says at each try.
    observed: Vec<String>,
    expected: String,
    wish: Wish,
    steps: Vec<Told>,
}

#[derive(Deserialize)]
struct Told {
    said: String,
    code: String,
    #[serde(default)]
    forgotten: bool,
}

#[derive(Default)]
pub struct Score {
    pub observed: Share,
    pub observed_at_once: Share,
    pub expected: Share,
    pub expected_argument: Share,
    pub steps: Share,
    pub steps_in_words: Share,
    pub suggestions: Share,
    pub exact_suggestions: Share,
    pub later_suggestions: Share,
    pub wrong_steps: Share,
    pub missing_steps: Share,
    pub run: Share,
    pub reproduced: Share,
    pub misses: Vec<String>,
}

struct Reporter<'a> {
    case: &'a Case,
    turn: Turn<'a>,
    score: Score,
    /// The report's name for each of the reporter's variables.
    names: BTreeMap<String, String>,
    /// Those of them that the reporter took from a card, and so uses.
    adopted: BTreeMap<String, String>,
    /// What the reporter's own script has made after each step.
    own: Vec<Done>,
    right_steps: usize,
}

impl Case {
    pub fn is_sealed(&self) -> bool {
        self.half != "open"
    }
}

fn count(share: &mut Share, is_hit: bool) {
    *share = Share(share.0 + usize::from(is_hit), share.1 + 1);
}

pub fn replay(case: &Case, model: &Model, meaning: &Meaning, build: Option<&Build>) -> Result<Score> {
    let (mut conversation, mut state) = (dialogue::begin(""), State::default());
    let own = case.steps.iter().map(|step| Done::by(&step.code, &mut state)).collect();
    let turn = Turn { conversation: &mut conversation, model, meaning, build };
    let mut reporter = Reporter {
        case,
        turn,
        score: Score::default(),
        names: BTreeMap::new(),
        adopted: BTreeMap::new(),
        own,
        right_steps: 0,
    };
    reporter.tell_observed()?;
    reporter.tell_expected()?;
    reporter.tell_steps()?;
    reporter.finish()?;
    Ok(reporter.score)
}

impl Reporter<'_> {
    fn act(&mut self, action: Action) -> Result<()> {
        dialogue::act(&mut self.turn, action)
    }

    fn say(&mut self, text: &str) -> Result<()> {
        self.act(Action::Say { text: text.to_owned() })
    }

    fn miss(&mut self, what: &str, said: &str, got: &str) {
        self.score.misses.push(format!(
            "{what}: {} => {}",
            shorten(&one_line(said), 200),
            shorten(&one_line(got), 500)
        ));
    }

    fn last_reply(&self) -> String {
        self.turn.conversation.messages.last().map_or(String::new(), |message| message.text.clone())
    }

    fn tell_observed(&mut self) -> Result<()> {
        let (case, mut tries) = (self.case, 0);
        while self.turn.conversation.stage == Stage::Observed {
            let said = case.observed.get(tries).or(case.observed.last()).map_or("", String::as_str);
            self.say(said)?;
            tries += 1;
            let Some(Offer::Subjects(subjects)) = &self.turn.conversation.offer else { continue };
            let shown: Vec<&str> = subjects.iter().take(CARDS).map(|it| it.operator.as_str()).collect();
            let (right, shown) = (shown.iter().position(|operator| *operator == case.operator), shown.join(" "));
            (right.is_none() && tries == case.observed.len())
                .then(|| self.miss(&case.operator, &case.observed.join(" | "), &shown));
            self.act(Action::Pick { cards: Vec::from_iter(right) })?;
        }
        let is_matched = self.turn.conversation.about.is_some();
        count(&mut self.score.observed, is_matched);
        count(&mut self.score.observed_at_once, is_matched && tries == 1);
        Ok(())
    }

    fn tell_expected(&mut self) -> Result<()> {
        let case = self.case;
        self.say(&case.expected)?;
        if self.turn.conversation.about.is_some() {
            let read = self.turn.conversation.expectation.clone();
            let argument =
                read.clone().filter(|it| it.wish == case.wish && it.refusal.is_none()).and_then(|it| it.argument);
            count(&mut self.score.expected, argument.is_some());
            count(&mut self.score.expected_argument, argument.as_ref() == Some(&case.argument));
            let got =
                read.map_or("unclear".to_owned(), |it| format!("{:?} {:?} {:?}", it.wish, it.argument, it.refusal));
            argument.is_none().then(|| self.miss(&format!("expected {:?}", case.wish), &case.expected, &got));
        }
        while self.turn.conversation.stage == Stage::Expected {
            self.say(&case.expected)?;
        }
        Ok(())
    }

    /// The state that the report's first `count` steps leave.
    fn state(&self, count: usize) -> State {
        self.turn.walk(&self.turn.conversation.steps[..count]).state
    }

    fn in_reports_names(&self, code: &str, names: &BTreeMap<String, String>) -> String {
        if State::default().run(code).is_none() {
            return replace_words(code, |word| names.get(word).cloned());
        }
        // It takes two rounds, since a new name may be another variable's old one.
        let hidden = names.keys().fold(code.to_owned(), |code, old| renamed(&code, old, &format!("old_{old}")));
        names.iter().fold(hidden, |code, (old, new)| renamed(&code, &format!("old_{old}"), new))
    }

    /// How like the reporter's step `at` is `code`, which is read in `state`.
    fn compare(&self, at: usize, code: &str, state: &mut State) -> (Likeness, Done) {
        let (own, is_last) = (&self.own[at], at + 1 == self.own.len());
        // A call is compared on the report's own tensors, so that one wrong tensor is not counted twice.
        let own_code = self.in_reports_names(&self.case.steps[at].code, &self.names);
        let on_reports = Done::by(&own_code, &mut state.clone());
        let read = Done::by(code, state);
        let meant = if is_last || !own.value.has_tensor() { &on_reports } else { own };
        (if code == own_code { Likeness::Exact } else { likeness(self.turn.model, meant, &read, is_last) }, read)
    }

    fn note_name(&mut self, at: usize, read: &Done) -> Option<(String, String)> {
        let pair = (self.own[at].effect.targets.last()?.clone(), read.effect.targets.last()?.clone());
        self.names.insert(pair.0.clone(), pair.1.clone());
        Some(pair)
    }

    /// Counts the suggestions on show, and picks one that is exactly step `at`. Returns how like it the best one is.
    fn look_at_suggestions(&mut self, at: usize) -> Result<Likeness> {
        let Some(Offer::Steps(offered)) = self.turn.conversation.offer.clone() else { return Ok(Likeness::None) };
        let (mut state, mut made, mut best) = (self.state(self.turn.conversation.steps.len()), vec![], Likeness::None);
        let mut has_later = false;
        for (card, step) in offered.iter().enumerate() {
            if step.is_alternative {
                (state, made) = (self.state(self.turn.conversation.steps.len()), vec![]);
            }
            let (likeness, read) = self.compare(at, &step.code, &mut state);
            // One that builds on an earlier card cannot be the reporter's next step.
            let likeness =
                if read.effect.inputs.iter().any(|name| made.contains(name)) { Likeness::None } else { likeness };
            made.extend(read.effect.targets.clone());
            let is_later = |own: &Done| {
                own.value.as_tensor().zip(read.value.as_tensor()).is_some_and(|(a, b)| a.kind() == b.kind())
            };
            has_later |= self.own[at..].iter().any(is_later);
            best = if likeness > best { likeness } else { best };
            if likeness == Likeness::Exact {
                let adopted = self.note_name(at, &read);
                self.adopted.extend(adopted);
                self.right_steps += 1;
                self.act(Action::Pick { cards: vec![card] })?;
                break;
            }
        }
        let shown = offered.iter().map(|step| step.code.as_str()).collect::<Vec<_>>().join("; ");
        (best == Likeness::None).then(|| self.miss("suggestions", &self.case.steps[at].code, &shown));
        count(&mut self.score.suggestions, best >= Likeness::Kind);
        count(&mut self.score.later_suggestions, has_later || best >= Likeness::Kind);
        count(&mut self.score.exact_suggestions, best == Likeness::Exact);
        Ok(best)
    }

    fn tell_steps(&mut self) -> Result<()> {
        let mut forgotten = None;
        for (at, step) in self.case.steps.iter().enumerate() {
            match self.look_at_suggestions(at)? {
                Likeness::Exact => {}
                Likeness::None if step.forgotten => forgotten = Some(at),
                _ => self.tell_step(at, &mut forgotten)?,
            }
        }
        let (reported, all) = (self.turn.conversation.steps.len(), self.case.steps.len());
        self.score.wrong_steps = Share(reported.saturating_sub(self.right_steps), reported);
        self.score.missing_steps = Share(all - self.right_steps, all);
        Ok(())
    }

    fn tell_step(&mut self, at: usize, forgotten: &mut Option<usize>) -> Result<()> {
        let step = &self.case.steps[at];
        let (said, mut first) = (self.in_reports_names(&step.said, &self.adopted), self.turn.conversation.steps.len());
        self.say(&said)?;
        let is_asked = self.turn.conversation.waiting.is_some()
            || matches!(self.turn.conversation.offer, Some(Offer::Doubtful(_)));
        if let Some(earlier) = forgotten.take_if(|_| is_asked) {
            // The reporter is reminded, and then says this step again.
            self.turn.conversation.waiting = None;
            self.tell_step(earlier, &mut None)?;
            first = self.turn.conversation.steps.len();
            self.say(&said)?;
        }
        let reply = self.last_reply();
        let is_matched = self.judge(at, first);
        count(&mut self.score.steps, is_matched);
        (step.said != step.code).then(|| count(&mut self.score.steps_in_words, is_matched));
        let added: Vec<&str> = self.turn.conversation.steps[first..].iter().map(|step| step.code.as_str()).collect();
        let (is_refused, got) = (added.is_empty(), if added.is_empty() { reply } else { added.join("; ") });
        (!is_matched).then(|| self.miss("step", &said, &format!("{got}, for {}", step.code)));
        if is_refused {
            self.turn.conversation.waiting = None;
            self.say(&self.in_reports_names(&step.code, &self.names))?;
            if matches!(self.turn.conversation.offer, Some(Offer::Doubtful(_))) {
                self.act(Action::Pick { cards: vec![0] })?;
            }
            self.turn.conversation.waiting = None;
            self.judge(at, first);
        }
        Ok(())
    }

    /// Whether the report's steps from `first` on are the reporter's step `at`.
    fn judge(&mut self, at: usize, first: usize) -> bool {
        let added: Vec<&str> = self.turn.conversation.steps[first..].iter().map(|step| step.code.as_str()).collect();
        let (likeness, read) = self.compare(at, &added.join("\n"), &mut self.state(first));
        let is_right = likeness == Likeness::Exact && !added.is_empty();
        self.note_name(at, &read);
        self.right_steps += usize::from(is_right);
        is_right
    }

    fn finish(&mut self) -> Result<()> {
        self.act(Action::Finish)?;
        let Some(outcome) = self.turn.conversation.outcome.clone() else { return Ok(()) };
        let is_alike = outcome.message.starts_with("SIG") == self.case.failure.starts_with("SIG");
        let is_reproduced = outcome.verdict == Verdict::Reproduced && is_alike;
        count(&mut self.score.run, outcome.verdict != Verdict::NotRun);
        count(&mut self.score.reproduced, is_reproduced);
        (!is_reproduced && outcome.verdict != Verdict::NotRun).then(|| {
            self.miss(outcome.verdict.words(), outcome.script.lines().last().unwrap_or_default(), &outcome.message)
        });
        Ok(())
    }
}

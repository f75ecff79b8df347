//! Precision against recall, as SVG.

use std::fmt::Write;

use super::detectors::Detector;
use super::metrics::{self, Score};
use super::published;
use super::results::Results;

const LEFT: f64 = 60.0;
const TOP: f64 = 50.0;
const WIDTH: f64 = 540.0;
const HEIGHT: f64 = 400.0;
const OURS: &str = "#0b62a4";
const PAPER: &str = "#b8500c";

fn x(recall: f64) -> f64 {
    LEFT + WIDTH * recall / 100.0
}

fn y(precision: f64) -> f64 {
    TOP + HEIGHT * (1.0 - precision / 100.0)
}

fn line(points: impl Iterator<Item = (f64, f64)>, style: &str) -> String {
    let points: Vec<String> =
        points.map(|(recall, precision)| format!("{:.1},{:.1}", x(recall), y(precision))).collect();
    format!("<polyline points='{}' fill='none' {style}/>\n", points.join(" "))
}

fn label(x: f64, y: f64, anchor: &str, colour: &str, text: &str) -> String {
    format!("<text x='{x:.1}' y='{y:.1}' text-anchor='{anchor}' fill='{colour}'>{text}</text>\n")
}

fn axes() -> String {
    let mut svg = String::new();
    for tick in (0..=100).step_by(20).map(f64::from) {
        svg += &line([(tick, 0.0), (tick, 100.0)].into_iter(), "stroke='#eee'");
        svg += &line([(0.0, tick), (100.0, tick)].into_iter(), "stroke='#eee'");
        svg += &label(x(tick), y(0.0) + 18.0, "middle", "#555", &tick.to_string());
        svg += &label(x(0.0) - 8.0, y(tick) + 4.0, "end", "#555", &tick.to_string());
    }
    for f1 in [40.0, 60.0, 80.0] {
        let least = 100.0 * f1 / (200.0 - f1);
        let recalls = (0..=40).map(|step| least + (100.0 - least) * f64::from(step) / 40.0);
        svg += &line(
            recalls.map(|recall| (recall, f1 * recall / (2.0 * recall - f1))),
            "stroke='#bbb' stroke-dasharray='3 4'",
        );
        svg += &label(x(least), y(100.0) - 5.0, "middle", "#777", &format!("F1 {f1}"));
    }
    svg += &label(x(50.0), y(0.0) + 40.0, "middle", "#222", "Recall, %");
    svg + &format!(
        "<text transform='translate(18 {}) rotate(-90)' text-anchor='middle' fill='#222'>Precision, %</text>\n",
        y(50.0)
    )
}

/// The built-in recogniser at other thresholds than its own.
fn curve(results: &Results) -> String {
    let changes = &results.sets.test;
    let likelihoods: Vec<f64> =
        changes.iter().map(|change| change.evidence(results.with_messages).likelihood()).collect();
    let at =
        |step: u32| metrics::scores(changes, &[likelihoods.iter().map(|own| *own >= f64::from(step) / 50.0).collect()]);
    let points = (0..50).map(at).filter(|scores| scores.iter().all(|score| score.recall > 0.0));
    line(
        points.map(|scores| (scores[2].recall, scores[2].precision)),
        &format!("stroke='{OURS}' stroke-opacity='.35' stroke-width='2'"),
    )
}

pub fn render(results: &Results) -> String {
    let mut svg =
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 790 505' font-family='sans-serif' font-size='13'>\n"
            .to_owned();
    svg += "<rect width='790' height='505' fill='white'/>\n";
    svg += &label(
        LEFT,
        20.0,
        "start",
        "#222",
        "Mean of PyTorch and TensorFlow, with F1. Bars: 95% intervals. Pale line: builtin's other thresholds.",
    );
    svg += &axes();
    let mut points: Vec<(String, Score, &str)> =
        published::DETECTION.iter().map(|(name, scores)| (format!("paper: {name}"), scores[2], PAPER)).collect();
    for detection in &results.detections {
        let (score, [low, high]) = (detection.scores[2], detection.intervals.map(|end| end[2]));
        let style = format!("stroke='{OURS}' stroke-opacity='.6'");
        svg += &line([(low.recall, score.precision), (high.recall, score.precision)].into_iter(), &style);
        svg += &line([(score.recall, low.precision), (score.recall, high.precision)].into_iter(), &style);
        svg.extend((detection.detector == Detector::Builtin).then(|| curve(results)));
        points.push((detection.detector.name(), score, OURS));
    }
    // Labels stand in the margin in the order of their points, so that none covers another.
    points.sort_by(|a, b| b.1.precision.total_cmp(&a.1.precision));
    let mut lowest = 0.0_f64;
    for (position, (name, score, colour)) in points.iter().enumerate() {
        let (across, down) = (x(score.recall), y(score.precision));
        lowest = down.max(lowest + 17.0).min(y(0.0) - 17.0 * (points.len() - 1 - position) as f64);
        let margin = x(100.0) + 16.0;
        let _ = writeln!(
            svg,
            "<path d='M{across:.1} {down:.1}L{margin} {lowest:.1}' stroke='{colour}' stroke-opacity='.5' stroke-dasharray='1 3'/>"
        );
        let _ = writeln!(
            svg,
            "<circle cx='{across:.1}' cy='{down:.1}' r='5' fill='{}' stroke='{colour}' stroke-width='2'/>",
            if *colour == OURS { OURS } else { "white" }
        );
        svg += &label(margin + 4.0, lowest + 4.0, "start", colour, &format!("{name}, {:.1}", score.f1));
    }
    svg + "</svg>\n"
}

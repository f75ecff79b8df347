//! Turns prose and identifiers into terms that can be compared.

use std::sync::LazyLock;

use regex::Regex;
use rust_stemmers::{Algorithm, Stemmer};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::intake::model::data::Argument;

const COMMON: &str = "a about after again all also am an and another any anything are as at be because been before being both but by \
    can could d did didn do does doesn don done down during each even every finally first for from get gets getting got had has have \
    having he hello here hi how i if im in instead into is isn it its just last let like ll m made make makes me more my need next no \
    nor not now of off oh ok on once one only onto or other our out own please re really right s same says should so some something \
    still such t than that thats the their them then there these they thing this those through to too two until up upon us use used \
    using ve very via w was way we well went were what when whenever where which while whole why will with without would you your";
/// Each row has words that stand for its first. They are the short and the long names of the field.
const SAME: &str = "avg average averaging averaged|conv convolution convolutional convolve convolving\
    |grad gradient gradients grads backward backwards backprop backpropagation backpropagate backpropagating backpropagates bwd\
    |norm normalization normalisation normalize normalise normalizing normalized normalised\
    |max maximum largest|min minimum smallest|dim dims dimension dimensions axis axes\
    |index indices idx indexes indexing indexed ind inds|sub subtract subtracting subtraction|mul multiply multiplying multiplication\
    |div divide dividing division divided|quant quantize quantise quantized quantised quantization quantisation quantizing qat\
    |cat concat concatenate concatenating concatenation|eps epsilon|num number count|var variance|init initialize initialise initializer\
    |conj conjugate|inv inverse invert inverting|det determinant|img image images picture pictures|seq sequence sequences\
    |len length lengths|mkldnn onednn mkl dnnl|perm permutation permute permuting|fft fourier|accum accumulator accumulate\
    |nested ragged jagged|rnn recurrent|lr learningrate|dtype type types datatype";

pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is part of the program")
}

/// The words of prose and of identifiers, in lower case. `MaxPool3DGrad` has max, pool, 3d and grad.
pub fn pieces(text: &str) -> Vec<String> {
    static PIECE: LazyLock<Regex> = LazyLock::new(|| pattern(r"[1-3]-?[dD]|[A-Z]+[a-z]*|[a-z]+|\d+"));
    let mut found = vec![];
    for piece in PIECE.find_iter(text).map(|piece| piece.as_str()) {
        // In `LSTMBlock`, the last capital begins the next word.
        let capitals = piece.bytes().take_while(u8::is_ascii_uppercase).count();
        let (first, second) = piece.split_at(if capitals > 1 && piece.len() > capitals + 1 { capitals - 1 } else { 0 });
        found.extend(
            [first, second].into_iter().filter(|it| !it.is_empty()).map(|it| it.replace('-', "").to_lowercase()),
        );
    }
    found
}

pub fn is_common(word: &str) -> bool {
    static SET: LazyLock<FxHashSet<&str>> = LazyLock::new(|| COMMON.split_whitespace().collect());
    SET.contains(word)
}

/// The form that a word in lower case shares with its inflections and its other names.
pub fn term(word: &str) -> String {
    static FIRST: LazyLock<FxHashMap<&str, &str>> = LazyLock::new(|| {
        SAME.split('|')
            .flat_map(|row| row.split(' ').map(move |word| (word, row.split(' ').next().unwrap_or(word))))
            .collect()
    });
    Stemmer::create(Algorithm::English).stem(FIRST.get(word).unwrap_or(&word)).into_owned()
}

/// The terms that carry meaning.
pub fn terms(text: &str) -> Vec<String> {
    pieces(text).iter().filter(|word| !is_common(word) && word.parse::<u64>().is_err()).map(|word| term(word)).collect()
}

/// Whether a variable is named as the parameter is.
pub fn is_name_for(variable: &str, argument: &Argument) -> bool {
    let all = |name: &str| pieces(name).iter().map(|word| term(word)).collect::<Vec<_>>();
    all(variable) == all(&argument.name) || argument.name == "self" && variable == "input"
}

/// Whether `word` is `known` with at most one slip of the keyboard. Short words must be exact.
pub fn is_like(word: &str, known: &str) -> bool {
    word == known
        || known.len() >= 6
            && word.len().abs_diff(known.len()) <= 1
            && word.get(..2) == known.get(..2)
            && strsim::osa_distance(word, known) == 1
}

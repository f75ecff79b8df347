//! The dialects of one project, and which of them a file is written in.

use std::sync::{Arc, LazyLock, OnceLock};

use super::definition::{Dialect, FILES, position, read};
use super::own::OwnCheck;
use super::schema::Failure;
use crate::base::source::{Language, SourceFile};

/// The built-in dialects, each with the checks that a project's configuration adds. A clone shares what is loaded.
#[derive(Clone)]
pub struct Dialects {
    own_checks: Arc<[(Failure, OwnCheck)]>,
    loaded: Arc<[OnceLock<Arc<Dialect>>; FILES.len()]>,
}

impl Default for Dialects {
    fn default() -> Self {
        static BUILT_IN: LazyLock<Dialects> = LazyLock::new(|| Dialects::with_checks(vec![]));
        BUILT_IN.clone()
    }
}

/// The `torch::` in `executorch::` is no sign of PyTorch.
fn count(text: &str, marker: &str) -> usize {
    let continues_word = |at: usize| marker.starts_with(char::is_lowercase) && text[..at].ends_with(char::is_lowercase);
    text.match_indices(marker).filter(|(at, _)| !continues_word(*at)).count()
}

impl Dialects {
    pub fn with_checks(own_checks: Vec<(Failure, OwnCheck)>) -> Self {
        Self { own_checks: own_checks.into(), loaded: Arc::default() }
    }

    fn get(&self, index: usize) -> Arc<Dialect> {
        self.loaded[index].get_or_init(|| Arc::new(Dialect::load(index, &self.own_checks))).clone()
    }

    pub fn named(&self, name: &str) -> Arc<Dialect> {
        self.get(position(name))
    }

    #[cfg(test)]
    pub fn all(&self) -> impl Iterator<Item = Arc<Dialect>> {
        (0..FILES.len()).map(|index| self.get(index))
    }

    /// The dialect whose folders hold the file, or else the one whose markers it shows most often.
    pub fn of(&self, file: &SourceFile, language: Language) -> Arc<Dialect> {
        static MARKERS: LazyLock<Vec<[Vec<String>; 3]>> = LazyLock::new(|| {
            (0..FILES.len()).map(read).map(|file| [file.folders, file.markers, file.weak_markers]).collect()
        });
        let score = |index: &usize| -> (bool, usize, usize) {
            let hits = |marker: &String| count(&file.text, marker) + 3 * count(&file.path, marker);
            let [folders, markers, weak] = &MARKERS[*index];
            let is_inside = file.path.split('/').any(|part| folders.iter().any(|folder| folder == part));
            (is_inside, markers.iter().map(hits).sum(), weak.iter().map(hits).sum())
        };
        self.get((0..FILES.len()).rev().filter(|index| FILES[*index].1 == language).max_by_key(score).unwrap_or(0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_of_executorch_is_no_sign_of_pytorch() {
        let text = "#include <executorch/a.h>\nusing executorch::aten::Tensor;\nusing torch::executor::IntArrayRef;\n";
        let dialect = Dialects::default().of(&SourceFile::new("op_roll.cpp", text.into()), Language::Cpp);
        assert_eq!(dialect.name, "executorch");
    }
}

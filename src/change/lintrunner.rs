//! The revision that lintrunner chose its files against. It tells its linters only the files, so this reads its
//! command line and its configuration.

use std::path::Path;
use std::process::Command;

/// How many scripts may stand between lintrunner and this program.
const MAX_WRAPPERS: usize = 4;

#[derive(Debug, PartialEq)]
pub enum Base {
    /// `--revision`
    Revision(String),
    /// `--merge-base-with`
    ForkPoint(String),
    /// `merge_base_with` in the configuration. lintrunner does not use it if it is told which files to lint.
    Configured(String),
}

/// lintrunner starts its linters in the folder of its configuration.
pub fn base() -> Option<Base> {
    let parent = process(std::process::id()).map(|(parent, _)| parent);
    let ancestors = std::iter::successors(parent.and_then(process), |(parent, _)| process(*parent));
    let is_lintrunner = |word: &String| Path::new(word).file_stem().is_some_and(|name| name == "lintrunner");
    let mut commands = ancestors.take(MAX_WRAPPERS + 1).map(|(_, words)| words);
    let words = commands.find(|words| words.first().is_some_and(is_lintrunner)).unwrap_or_default();
    from_flags(&words).or_else(|| {
        let files = value_of(&words, "--configs", None).or(value_of(&words, "--config", None));
        files.unwrap_or(".lintrunner.toml,.lintrunner.private.toml").rsplit(',').find_map(configured)
    })
}

fn from_flags(words: &[String]) -> Option<Base> {
    let revision = value_of(words, "--revision", Some('r')).map(|name| Base::Revision(name.to_owned()));
    revision.or_else(|| value_of(words, "--merge-base-with", Some('m')).map(|name| Base::ForkPoint(name.to_owned())))
}

fn configured(file: &str) -> Option<Base> {
    let text = std::fs::read_to_string(Path::new(file.trim()).file_name()?).ok()?;
    Some(Base::Configured(text.parse::<toml::Table>().ok()?.get("merge_base_with")?.as_str()?.to_owned()))
}

fn value_of<'w>(words: &'w [String], long: &str, short: Option<char>) -> Option<&'w str> {
    words.iter().enumerate().find_map(|(at, word)| {
        // The short flags that take no value may come first, as in `-am main`.
        let after_short = || word.strip_prefix('-')?.trim_start_matches(['a', 'v']).strip_prefix(short?);
        let after_long = word.strip_prefix(long).filter(|rest| rest.is_empty() || rest.starts_with('='));
        match after_long.or_else(after_short)? {
            "" => words.get(at + 1).map(String::as_str),
            joined => Some(joined.trim_start_matches('=')),
        }
    })
}

/// The parent and the command line of a process.
fn process(id: u32) -> Option<(u32, Vec<String>)> {
    if let Ok(status) = std::fs::read_to_string(format!("/proc/{id}/status")) {
        let parent = status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()?;
        let line = std::fs::read(format!("/proc/{id}/cmdline")).ok()?;
        return Some((parent, String::from_utf8_lossy(&line).split_terminator('\0').map(str::to_owned).collect()));
    }
    let listed = Command::new("ps").args(["-ww", "-o", "ppid=", "-o", "args=", "-p", &id.to_string()]).output().ok()?;
    let line = String::from_utf8_lossy(&listed.stdout);
    let mut words = line.split_whitespace();
    Some((words.next()?.parse().ok()?, words.map(str::to_owned).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_the_flags_is_read() {
        let read = |line: &str| from_flags(&line.split(' ').map(str::to_owned).collect::<Vec<_>>());
        for line in
            ["-m main", "-mmain", "-m=main", "-vam main", "lint --merge-base-with main -a", "--merge-base-with=main"]
        {
            assert_eq!(read(line), Some(Base::ForkPoint("main".into())), "{line}");
        }
        for line in ["-r main", "-armain", "--revision=main"] {
            assert_eq!(read(line), Some(Base::Revision("main".into())), "{line}");
        }
        assert_eq!(read("-a --all-files --take main main.cpp"), None);
    }
}

//! Reads a library that a maintainer uploads. The archive is read in memory, and nothing in it is written or run.

use std::io::{Cursor, Read};

use zip::ZipArchive;

use crate::base::error::{Error, Explain, Result};
use crate::base::source::{mentions, shorten};
use crate::base::text::plain_text;
use crate::intake::model::data::{self, Build, ExecutionData};
use crate::intake::model::usage;
use crate::reproduce::Library;

pub const MAX_ARCHIVE_BYTES: usize = 32 << 20;
const MAX_UNPACKED_BYTES: u64 = 128 << 20;
const MAX_SCRIPT_BYTES: u64 = 2 << 20;
const MAX_ENTRIES: usize = 5000;
const MAX_ICON_BYTES: usize = 256 << 10;
const MAX_NAME_CHARS: usize = 60;
const MAX_OPERATORS: usize = 10_000;
const MAX_WARNINGS: usize = 20;
const CONTENTS: &str = "put execution.json, or Python scripts that use the library, in the archive";

pub struct Upload {
    pub name: String,
    pub icon: Option<Vec<u8>>,
    pub archive: Vec<u8>,
}

/// SVG is left out, since it can hold scripts.
pub fn icon_type(icon: &[u8]) -> Option<&'static str> {
    match icon {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}

/// The name of a library as it stands in an address.
pub fn id_of(name: &str) -> Result<String> {
    let words: Vec<&str> = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    match words.is_empty() || name.chars().count() > MAX_NAME_CHARS {
        true => Err(Error::new(
            format!("a library's name needs a letter or a digit, and has at most {MAX_NAME_CHARS} characters"),
            "choose another",
        )),
        false => Ok(words.join("-").to_lowercase()),
    }
}

impl Upload {
    fn open(&self) -> Result<ZipArchive<Cursor<&[u8]>>> {
        ZipArchive::new(Cursor::new(&self.archive[..]))
            .explain("the archive is no ZIP file that can be read", "pack it again")
    }

    /// The checks that need no unpacking.
    pub fn check(&self) -> Result<()> {
        if self.icon.as_ref().is_some_and(|icon| icon.len() > MAX_ICON_BYTES || icon_type(icon).is_none()) {
            let cause = format!("the icon is no PNG, JPEG or WebP image of at most {} KiB", MAX_ICON_BYTES >> 10);
            return Err(Error::new(cause, "choose another, or leave it out"));
        }
        let mut archive = self.open()?;
        if archive.len() > MAX_ENTRIES {
            return Err(Error::new(format!("the archive has more than {MAX_ENTRIES} entries"), "leave some out"));
        }
        let mut declared = 0u64;
        for at in 0..archive.len() {
            let entry = archive.by_index_raw(at).explain("the archive is damaged", "pack it again")?;
            let name = String::from_utf8_lossy(entry.name_raw());
            if entry.is_symlink()
                || name.starts_with(['/', '\\'])
                || name.contains(':')
                || name.split(['/', '\\']).any(|part| part == "..")
            {
                return Err(Error::new(
                    format!("the entry `{}` points outside its folder", shorten(&name, 100)),
                    "pack only plain files, with relative paths",
                ));
            }
            declared = declared.saturating_add(entry.size());
        }
        match declared > MAX_UNPACKED_BYTES {
            true => Err(Error::new(
                format!("the archive unpacks to more than {} MiB", MAX_UNPACKED_BYTES >> 20),
                "leave some files out",
            )),
            false => Ok(()),
        }
    }

    /// The execution data, and a warning for each file that was of no use. `progress` gets the share that is done.
    pub fn read(&self, progress: impl Fn(f64)) -> Result<(ExecutionData, Vec<String>)> {
        let mut archive = self.open()?;
        let (mut recorded, mut scripts, mut warnings) = (None, vec![], vec![]);
        for at in 0..archive.len() {
            let mut entry = archive
                .by_index(at)
                .explain("an entry cannot be read", "pack it with Deflate, and without a password")?;
            let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
            // macOS adds such files by itself.
            if entry.is_dir() || name.split('/').any(|part| part.starts_with('.') && part != "." || part == "__MACOSX")
            {
                continue;
            }
            let (is_data, is_script) = (name.to_lowercase().ends_with(".json"), name.to_lowercase().ends_with(".py"));
            if !is_data && !is_script || is_script && entry.size() > MAX_SCRIPT_BYTES {
                warnings.push(format!(
                    "`{name}` was left out, since it is no JSON, and no script of at most {} MiB.",
                    MAX_SCRIPT_BYTES >> 20
                ));
                continue;
            }
            // The reader stops at the size that the entry declares, and `check` has limited the sum of those.
            let mut bytes = vec![];
            entry.read_to_end(&mut bytes).explain(format_args!("`{name}` is damaged"), "pack it again")?;

            let text =
                plain_text(&bytes).explain(format_args!("`{name}` cannot be read"), "mend it, or leave it out")?;
            if is_script {
                scripts.push((name, text));
            } else if recorded
                .replace(
                    ExecutionData::read(&text)
                        .map_err(|it| Error::new(format!("`{name}`: {}", it.cause), it.remedy))?,
                )
                .is_some()
            {
                return Err(Error::new(
                    "the archive has more than one file of execution data",
                    "upload each as a library of its own",
                ));
            }
        }
        let has_operators = recorded.is_some();
        let mut data = recorded.map_or_else(|| without_operators(&scripts), Ok)?;
        for (at, (name, text)) in scripts.iter().enumerate() {
            progress(at as f64 / scripts.len() as f64);
            let calls = usage::calls_in(text);
            (!has_operators && data.operators.len() <= MAX_OPERATORS)
                .then(|| usage::learn_operators(&mut data, calls.as_deref().unwrap_or_default()));
            warnings.extend(match calls.map(|calls| usage::count(&mut data, &calls)) {
                None => Some(format!("`{name}` was left out, since it is not valid Python.")),
                Some(0) => Some(format!("`{name}` does not call {}.", data.build.module.module())),
                Some(_) => None,
            });
        }
        let more = warnings.len().saturating_sub(MAX_WARNINGS);
        warnings.truncate(MAX_WARNINGS);
        warnings.extend((more > 0).then(|| format!("There are {more} more warnings.")));
        match data.operators.len() {
            0 => Err(Error::new("the archive shows no call of an operator on a tensor", CONTENTS)),
            1..=MAX_OPERATORS => Ok((data, warnings)),
            _ => Err(Error::new(format!("the archive has more than {MAX_OPERATORS} operators"), "leave some out")),
        }
    }
}

/// Empty data for the library that most of `scripts` name.
fn without_operators(scripts: &[(String, String)]) -> Result<ExecutionData> {
    let users = |library: &Library| scripts.iter().filter(|(_, text)| mentions(text, library.module())).count();
    let module = Library::ALL.into_iter().filter(|library| users(library) > 0).max_by_key(users);
    let module = module.ok_or_else(|| {
        Error::new("the archive has no execution data, and no script that imports torch, tensorflow or jax", CONTENTS)
    })?;
    let build = Build { module, release: String::new(), python: String::new(), platform: String::new() };
    Ok(ExecutionData { version: data::VERSION, build, operators: vec![], functions: vec![], usage: Default::default() })
}

//! Moves an index between stores and machines, as a file of JSON lines.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use super::Precision;
use super::embed::DIMENSIONS;
use super::record::Record;
use super::setup::model;
use super::store::{Address, Layout, Loaded, Visit, add_missing};
use crate::base::error::{Error, Explain, Result};

const KIND: &str = "tensorguard-index";
const FORMAT_VERSION: u32 = 1;
const MAX_LINE_BYTES: u64 = 1 << 20;
const EXPORT_AGAIN: &str = "make the file with `tensorguard index export`, and copy it whole and uncompressed";

/// The first line.
#[derive(Serialize, Deserialize)]
struct Header {
    kind: String,
    version: u32,
    model: String,
    precision: Precision,
    /// How many lines follow, so that a truncated file is detected.
    changes: usize,
}

#[derive(Serialize, Deserialize)]
struct Line {
    #[serde(flatten)]
    record: Record,
    /// Little-endian 32-bit floats, in Base64.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    dense: Option<String>,
}

/// Returns the number of changes written. An existing file is replaced only when the export is complete.
pub fn export(address: &Address, path: &Path) -> Result<usize> {
    let store = address.open_built()?;
    let (failed, remedy) =
        (format!("cannot write {}", path.display()), "name a plain file in a folder that can be written and has room");
    if path.exists() && !path.is_file() {
        return Err(Error::new(format!("{failed}: it is no plain file"), remedy));
    }
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    // `make_in` gives the file the usual permissions. A plain temporary file could be read only by its owner.
    let mut file = BufWriter::new(
        tempfile::Builder::new().make_in(folder, |name| File::create_new(name)).explain(&failed, remedy)?,
    );
    let mut write = |line: serde_json::Result<String>| {
        writeln!(file, "{}", line.explain(&failed, remedy)?).explain(&failed, remedy)
    };
    let (changes, mut written) = (store.counts()?.changes, 0);
    write(serde_json::to_string(&Header {
        kind: KIND.into(),
        version: FORMAT_VERSION,
        model: model::NAME.into(),
        precision: store.precision(),
        changes,
    }))?;
    store.for_each(false, true, &mut |record, vector| {
        written += 1;
        let dense = vector.map(|vector| {
            BASE64_STANDARD.encode(vector.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<u8>>())
        });
        write(serde_json::to_string(&Line { record, dense }))
    })?;
    if written != changes {
        return Err(Error::new(
            format!("the index at {address} changed during the export"),
            "export it when its builds have ended",
        ));
    }
    let staged = file.into_inner().explain(&failed, remedy)?;
    staged.as_file().sync_all().explain(&failed, remedy)?;
    staged.persist(path).explain(&failed, remedy).map(|_| changes)
}

/// Adds what the store lacks. The whole file is checked first, so a bad one changes nothing.
pub fn import(path: &Path, address: &Address, layout: Layout) -> Result<Loaded> {
    let precision = read(path, &mut |_, _| Ok(()))?;
    add_missing(&*address.create(precision, layout)?, |visit| read(path, visit).map(drop))
}

fn read(path: &Path, visit: &mut Visit) -> Result<Precision> {
    let failed = format!("cannot import {}", path.display());
    if !path.metadata().explain(&failed, EXPORT_AGAIN)?.is_file() {
        return Err(Error::new(format!("{failed}: it is read twice, so it must be a plain file"), EXPORT_AGAIN));
    }
    let mut reader = BufReader::new(File::open(path).explain(&failed, EXPORT_AGAIN)?);
    let (mut header, mut count, mut text) = (None, 0, String::new());
    for number in 1.. {
        let here = format_args!("{failed}: line {number}");
        text.clear();
        match (&mut reader).take(MAX_LINE_BYTES).read_line(&mut text).explain(here, EXPORT_AGAIN)? as u64 {
            0 => break,
            MAX_LINE_BYTES => {
                return Err(Error::new(format!("{here} is longer than the limit of 1 MiB"), EXPORT_AGAIN));
            }
            _ => {}
        }
        match text.trim_start_matches('\u{feff}').trim() {
            "" => {}
            text if header.is_none() => header = Some(read_header(text, &failed)?),
            text => {
                let Line { mut record, dense } = serde_json::from_str(text).explain(here, EXPORT_AGAIN)?;
                let damaged = || Error::new(format!("{here} has a damaged vector"), EXPORT_AGAIN);
                record.checker_related |= record.checker_fix;
                visit(record, dense.map(|dense| decode(&dense).ok_or_else(damaged)).transpose()?)?;
                count += 1;
            }
        }
    }
    match header {
        Some(Header { changes, precision, .. }) if changes == count => Ok(precision),
        Some(Header { changes, .. }) => {
            Err(Error::new(format!("{failed}: it has {count} of its {changes} changes"), EXPORT_AGAIN))
        }
        None => Err(Error::new(format!("{failed}: it is empty"), EXPORT_AGAIN)),
    }
}

fn read_header(first_line: &str, failed: &str) -> Result<Header> {
    let header = serde_json::from_str::<serde_json::Value>(first_line).ok().filter(|header| header["kind"] == KIND);
    let header = header.ok_or_else(|| Error::new(format!("{failed}: it is no export of an index"), EXPORT_AGAIN))?;
    let (version, name) = (&header["version"], &header["model"]);
    if version != FORMAT_VERSION || name != model::NAME {
        let cause = format!(
            "{failed}: it has format {version} and model {name}, and this release reads format {FORMAT_VERSION} with {}",
            model::NAME
        );
        return Err(Error::new(cause, "upgrade tensorguard"));
    }
    serde_json::from_value(header).explain(failed, EXPORT_AGAIN)
}

fn decode(dense: &str) -> Option<Vec<f32>> {
    let bytes = BASE64_STANDARD.decode(dense).ok().filter(|bytes| bytes.len() == 4 * DIMENSIONS)?;
    let vector: Vec<f32> = bytes.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect();
    (0.99..1.01).contains(&vector.iter().map(|value| value * value).sum::<f32>()).then_some(vector)
}

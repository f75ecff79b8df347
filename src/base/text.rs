//! Decodes text files, and encodes them again so that an edit leaves every other byte as it was.

use std::io;
use std::path::Path;

use encoding_rs::{UTF_8, UTF_16BE, mem};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    /// Recognised only by its byte-order mark.
    Utf16 {
        big_endian: bool,
    },
    /// Any other bytes. Each becomes one character, so they are written back unchanged whatever they meant.
    Latin1,
}

impl Encoding {
    /// The bytes of `text`, or `None` if this encoding cannot hold it.
    pub fn encode(self, text: &str) -> Option<Vec<u8>> {
        match self {
            Self::Utf8 => Some(text.into()),
            Self::Latin1 => mem::is_str_latin1(text).then(|| mem::encode_latin1_lossy(text).into_owned()),
            // encoding_rs has no encoder for UTF-16.
            Self::Utf16 { big_endian } => {
                let bytes = if big_endian { u16::to_be_bytes } else { u16::to_le_bytes };
                Some(text.encode_utf16().flat_map(bytes).collect())
            }
        }
    }
}

/// Decodes a file that may be edited. A byte-order mark stays in the text, so that it is written back.
pub fn decode(bytes: &[u8]) -> Result<(String, Encoding), String> {
    let marked = encoding_rs::Encoding::for_bom(bytes).map_or(UTF_8, |(marked, _)| marked);
    let (text, encoding) = match marked.decode_without_bom_handling_and_without_replacement(bytes) {
        Some(text) if marked == UTF_8 => (text, Encoding::Utf8),
        Some(text) => (text, Encoding::Utf16 { big_endian: marked == UTF_16BE }),
        None if marked == UTF_8 => (mem::decode_latin1(bytes), Encoding::Latin1),
        None => return Err("it is damaged UTF-16; save it as UTF-8".into()),
    };
    if text.contains('\0') {
        return Err("it is binary (it holds NUL bytes); if it is source, save it as UTF-8".into());
    }
    if text.trim_end().contains('\r') && !text.contains('\n') {
        return Err("its lines end in CR alone; save it with LF or CRLF".into());
    }
    Ok((text.into_owned(), encoding))
}

/// Decodes a file that is only read, and drops its byte-order mark.
pub fn plain_text(bytes: &[u8]) -> Result<String, String> {
    decode(bytes).map(|(text, _)| text.trim_start_matches('\u{feff}').to_owned())
}

/// Like `std::fs::read_to_string`, for every supported encoding.
pub fn read_text(path: impl AsRef<Path>) -> io::Result<String> {
    plain_text(&std::fs::read(path)?).map_err(|why| io::Error::new(io::ErrorKind::InvalidData, why))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_is_read_and_written_back_byte_for_byte() {
        let samples: [(&[u8], &str); 7] = [
            (b"caf\xC3\xA9\r\nb", "café\r\nb"),
            (b"\xEF\xBB\xBFa\n", "a\n"),
            (b"\xFF\xFEa\0\x3D\xD8\x00\xDE\n\0", "a😀\n"),
            (b"\xFE\xFF\0a\0\n", "a\n"),
            (b"caf\xE9 \x80\x9F\n", "café \u{80}\u{9f}\n"),
            (b"\xEF\xBB\xBF\xE9", "ï»¿é"),
            (b"", ""),
        ];
        for (bytes, expected) in samples {
            let (text, encoding) = decode(bytes).unwrap();
            assert_eq!((plain_text(bytes).unwrap(), encoding.encode(&text).unwrap()), (expected.into(), bytes.into()));
        }
        assert_eq!(Encoding::Latin1.encode("€"), None);
    }

    #[test]
    fn bytes_that_are_not_text_are_refused() {
        let samples: [(&[u8], &str); 4] =
            [(b"\xFF\xFEa", "UTF-16"), (b"\xFE\xFF\xD8\0", "UTF-16"), (b"a\0b\0", "binary"), (b"a\rb", "CR alone")];
        for (bytes, why) in samples {
            assert!(decode(bytes).unwrap_err().contains(why), "{bytes:?}");
        }
    }
}

//! Rewrites the fp32 model so that it computes in fp16, and still gives fp32 vectors.
//!
//! A GPU thus needs no second download, and its vectors belong in an fp32 index. The numbers are those of the fields
//! of ONNX's messages. Only the pinned model is rewritten, which keeps its weights as raw bytes and has no subgraphs.

use half::f16;
use prost::encoding::{WireType, decode_key, decode_varint, encode_key, encode_varint};

const FLOAT: u64 = 1;
const FLOAT16: u64 = 10;
/// The attention mask adds the least fp32 number to a score. This is as good, and the sum stays finite.
const LEAST: f32 = -1e4;
const OUTPUT: &[u8] = b"last_hidden_state";
const HALF_OUTPUT: &[u8] = b"last_hidden_state_fp16";

#[derive(Clone, PartialEq)]
enum Field {
    Number(u64),
    Bytes(Vec<u8>),
    Fixed(WireType, Vec<u8>),
}

type Message = Vec<(u32, Field)>;

fn decode(mut bytes: &[u8]) -> Option<Message> {
    let mut fields = vec![];
    while !bytes.is_empty() {
        let (tag, kind) = decode_key(&mut bytes).ok()?;
        fields.push((
            tag,
            match kind {
                WireType::Varint => Field::Number(decode_varint(&mut bytes).ok()?),
                WireType::LengthDelimited => {
                    let length = decode_varint(&mut bytes).ok()? as usize;
                    Field::Bytes(bytes.split_off(..length)?.to_vec())
                }
                _ => {
                    Field::Fixed(kind, bytes.split_off(..if kind == WireType::ThirtyTwoBit { 4 } else { 8 })?.to_vec())
                }
            },
        ));
    }
    Some(fields)
}

fn encode(message: &[(u32, Field)]) -> Vec<u8> {
    let mut out = vec![];
    for (tag, field) in message {
        let (kind, number, bytes): (_, _, &[u8]) = match field {
            Field::Number(number) => (WireType::Varint, Some(*number), &[]),
            Field::Bytes(bytes) => (WireType::LengthDelimited, Some(bytes.len() as u64), bytes),
            Field::Fixed(kind, bytes) => (*kind, None, bytes),
        };
        encode_key(*tag, kind, &mut out);
        number.into_iter().for_each(|number| encode_varint(number, &mut out));
        out.extend_from_slice(bytes);
    }
    out
}

/// Edits each message in the field `tag`.
fn each(message: &mut Message, tag: u32, edit: impl Fn(&mut Message) -> Option<()>) -> Option<()> {
    for (_, field) in message.iter_mut().filter(|(own, _)| *own == tag) {
        let Field::Bytes(bytes) = field else { return None };
        let mut inner = decode(bytes)?;
        edit(&mut inner)?;
        *bytes = encode(&inner);
    }
    Some(())
}

/// Whether the field `tag` had the value `old`.
fn replace(message: &mut Message, tag: u32, old: &Field, new: Field) -> bool {
    message.iter_mut().find(|(own, field)| *own == tag && field == old).map(|(_, field)| *field = new).is_some()
}

fn text(bytes: &[u8]) -> Field {
    Field::Bytes(bytes.to_vec())
}

fn tensor(tensor: &mut Message) -> Option<()> {
    let (data_type, raw_data) = (2, 9);
    if replace(tensor, data_type, &Field::Number(FLOAT), Field::Number(FLOAT16)) {
        let (_, Field::Bytes(bytes)) = tensor.iter_mut().find(|(tag, _)| *tag == raw_data)? else { return None };
        let halved = |number: &[u8; 4]| f16::from_f32(f32::from_le_bytes(*number).max(LEAST)).to_le_bytes();
        *bytes = bytes.as_chunks().0.iter().flat_map(halved).collect();
    }
    Some(())
}

fn node(node: &mut Message) -> Option<()> {
    let (output, attribute, name, integer, value) = (2, 5, 1, 3, 5);
    replace(node, output, &text(OUTPUT), text(HALF_OUTPUT));
    each(node, attribute, |attribute| {
        if attribute.contains(&(name, text(b"to"))) {
            replace(attribute, integer, &Field::Number(FLOAT), Field::Number(FLOAT16));
        }
        each(attribute, value, tensor)
    })
}

fn cast_to_fp32() -> Field {
    let (is_integer, to) = (Field::Number(2), text(b"to"));
    let attribute = encode(&[(1, to), (3, Field::Number(FLOAT)), (20, is_integer)]);
    Field::Bytes(encode(&[(1, text(HALF_OUTPUT)), (2, text(OUTPUT)), (4, text(b"Cast")), (5, Field::Bytes(attribute))]))
}

/// `None` if `model` is not laid out as the pinned one is.
pub fn halved(model: &[u8]) -> Option<Vec<u8>> {
    let (graph, nodes, weights, types_of_values) = (7, 1, 5, 13);
    let mut model = decode(model)?;
    each(&mut model, graph, |graph| {
        graph.retain(|(tag, _)| *tag != types_of_values);
        each(graph, nodes, node)?;
        graph.push((nodes, cast_to_fp32()));
        each(graph, weights, tensor)
    })?;
    Some(encode(&model))
}

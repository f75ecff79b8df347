//! Rewrites the fp32 model so that it computes in fp16, and gives one fp32 vector for each text.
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

/// A node with one attribute at most, which is an integer or a list of one.
fn new_node(operator: &str, inputs: &[&[u8]], output: &[u8], attribute: Option<(&str, u64)>) -> Field {
    let attribute = attribute.map(|(name, number)| {
        let (value, kind) = if name == "axes" { (8, 7) } else { (3, 2) };
        (
            5,
            Field::Bytes(encode(&[
                (1, text(name.as_bytes())),
                (value, Field::Number(number)),
                (20, Field::Number(kind)),
            ])),
        )
    });
    let fields = inputs.iter().map(|input| (1, text(input))).chain([(2, text(output)), (4, text(operator.as_bytes()))]);
    Field::Bytes(encode(&fields.chain(attribute).collect::<Message>()))
}

/// Sums the tokens' vectors in fp32, so that one vector for each text leaves the GPU and not one for each token.
/// The sum has the direction of the mean, and is normalised later.
fn pooling() -> [Field; 5] {
    [
        new_node("Cast", &[HALF_OUTPUT], b"pooling_tokens", Some(("to", FLOAT))),
        new_node("Cast", &[b"attention_mask"], b"pooling_mask", Some(("to", FLOAT))),
        new_node("Unsqueeze", &[b"pooling_mask"], b"pooling_row", Some(("axes", 1))),
        new_node("MatMul", &[b"pooling_row", b"pooling_tokens"], b"pooling_sum", None),
        new_node("Flatten", &[b"pooling_sum"], OUTPUT, None),
    ]
}

/// The output's name and element type, with no shape.
fn output() -> Field {
    let tensor_type = encode(&[(1, Field::Bytes(encode(&[(1, Field::Number(FLOAT))])))]);
    Field::Bytes(encode(&[(1, text(OUTPUT)), (2, Field::Bytes(tensor_type))]))
}

/// `None` if `model` is not laid out as the pinned one is.
pub fn halved(model: &[u8]) -> Option<Vec<u8>> {
    let (graph, nodes, weights, outputs, types_of_values) = (7, 1, 5, 12, 13);
    let mut model = decode(model)?;
    each(&mut model, graph, |graph| {
        graph.retain(|(tag, _)| ![outputs, types_of_values].contains(tag));
        each(graph, nodes, node)?;
        graph.extend(pooling().map(|node| (nodes, node)));
        graph.push((outputs, output()));
        each(graph, weights, tensor)
    })?;
    Some(encode(&model))
}

"""The resources and variants that TensorFlow's operators take, and the statements that make them."""

from __future__ import annotations

import re

from ..calls.values import Code, Made, Tensor

ROW, MATRIX = Tensor((2,)), Tensor((2, 2), elements=(2, 0, 0, 2))
RAW = "$ = tf.raw_ops."
TYPES = "output_types=[tf.int64], output_shapes=[[]]"
DATASET = Made(f"{RAW}RangeDataset(start=tf.constant(0, tf.int64), stop=4, step=1, {TYPES})")
LIST = Made(f"{RAW}TensorListFromTensor(tensor=#0, element_shape=#1)", (MATRIX, Tensor((), "int32", (-1,))))
CSR = Made(f"{RAW}DenseToCSRSparseMatrix(dense_input=#0, indices=tf.where(tf.not_equal(#0, 0)))", (MATRIX,))
NAMED = "shared_name=str(uuid.uuid4())"
TABLE = "key_dtype=tf.int64, value_dtype=tf.float32"
ACCUMULATOR = "ConditionalAccumulator(dtype=tf.float32, shape=[2]"

# By a pattern for `Operator.parameter`. The first that matches is taken.
EAGER = {
    r"Dataset\.(dataset|input_handle)|DatasetVariant|\.\w*datasets?$|Reader\.inputs": [DATASET],
    r"TensorListConcatLists|TensorListPushBackBatch": [Made(f"{LIST.lines}\n$ = tf.stack([$, $])", LIST.parts)],
    r"TensorList": [LIST],
    r"TensorMap": [Made(f"{RAW}TensorMapInsert(input_handle=tf.raw_ops.EmptyTensorMap(), key=0.5, value=#0)", (ROW,))],
    r"SparseMatrix": [CSR],
    r"Ragged": [Made(f"{RAW}RaggedTensorToVariant(rt_nested_splits=[#1], rt_dense_values=#0, batched_input=True)", (ROW, Tensor((3,), "int64", (0, 1, 2))))],
    r"Optional": [Made(f"{RAW}OptionalFromValue(components=[#0])", (Tensor((), "int64"),))],
    r"compressed": [Made(f"{RAW}CompressElement(components=[#0])", (Tensor((), "int64"),))],
    r"mutex_lock": [Made(f"{RAW}MutexLock(mutex=tf.raw_ops.MutexV2({NAMED}))")],
    r"mutex": [Made(f"{RAW}MutexV2({NAMED})")],
    r"reader_handle": [Made(f"{RAW}IdentityReaderV2({NAMED})")],
    r"queue_handle": [Made(f"{RAW}FIFOQueueV2(component_types=[tf.string], {NAMED})\ntf.raw_ops.QueueEnqueueV2(handle=$, components=['a'])\ntf.raw_ops.QueueCloseV2(handle=$)")],
    r"Queue": [
        Made(f"{RAW}{kind}QueueV2(component_types=[tf.float32], shapes=[[2]], {NAMED})\ntf.raw_ops.QueueEnqueueManyV2(handle=$, components=[#0])", (MATRIX,))
        for kind in ("FIFO", "PaddingFIFO", "RandomShuffle")
    ],
    r"Stack": [Made(f"{RAW}StackV2(max_size=4, elem_type=tf.float32)\ntf.raw_ops.StackPushV2(handle=$, elem=#0)", (ROW,))],
    r"TensorArray": [Made(f"{RAW}TensorArrayV3(size=2, dtype=tf.float32, element_shape=[2])[0]")],
    r"Accumulator\w+\.handle": [Made(f"{RAW}Resource{ACCUMULATOR}, {NAMED})\ntf.raw_ops.ResourceAccumulatorApplyGradient(handle=$, local_step=0, gradient=#0)", (ROW,))],
    r"InitializeTable": [Made(f"{RAW}HashTableV2({TABLE}, {NAMED})")],
    r"table_handle": [
        Made(f"{RAW}MutableHashTableV2({TABLE}, {NAMED})"),
        Made(f"{RAW}MutableHashTableOfTensorsV2({TABLE}, value_shape=[2], {NAMED})"),
        Made(f"{RAW}MutableDenseHashTableV2(empty_key=#0, deleted_key=#1, value_dtype=tf.float32, initial_num_buckets=4, {NAMED})", (Tensor((), "int64", (-5,)), Tensor((), "int64", (-6,)))),
    ],
    r"\.(writer|summary)$": [Made(f"{RAW}SummaryWriter({NAMED})\ntf.raw_ops.CreateSummaryFileWriter(writer=$, logdir=tempfile.mkdtemp(), max_queue=1, flush_millis=1, filename_suffix='')")],
    r"StatsAggregator": [Made(f"{RAW}StatsAggregatorHandleV2({NAMED})")],
    r"thread_pool": [Made(f"{RAW}ThreadPoolHandle(num_threads=1, display_name='a', {NAMED})")],
    r"\.deleter": [Made(f"{RAW}AnonymousMemoryCache()[1]")],
    r"cache$|MemoryCache": [Made(f"{RAW}AnonymousMemoryCache()[0]"), Made(f"{RAW}DummyMemoryCache()")],
    r"seed_generator|SeedGenerator": [Made(f"{RAW}DummySeedGenerator()")],
    r"MultiDeviceIterator": [Made(f"{RAW}AnonymousMultiDeviceIteratorV3(devices=['/cpu:0'], {TYPES})")],
    r"\.serialized": [Made("$ = tf.raw_ops.SerializeIterator(resource_handle=iter(tf.data.Dataset.range(4))._iterator_resource)")],
    r"Iterator": [Made("$_owner = iter(tf.data.Dataset.range(4))\n$ = $_owner._iterator_resource")],
    r"^(Stateful|Rng)": [Made("$ = tf.Variable(#0).handle", (Tensor((3,), "int64"),))],
}  # fmt: skip
# The older operators take a reference to a string, and run only in a graph.
IN_GRAPHS = {
    r"reader_handle": [Made(f"{RAW}IdentityReader()")],
    r"Queue|queue_handle": [Made(f"{RAW}FIFOQueue(component_types=[tf.float32], shapes=[[2]])")],
    r"Barrier": [Made(f"{RAW}Barrier(component_types=[tf.float32], shapes=[[2]])")],
    r"SparseAccumulator": [Made(f"{RAW}Sparse{ACCUMULATOR})")],
    r"Accumulator": [Made(f"{RAW}{ACCUMULATOR})")],
    r"Stack": [Made(f"{RAW}Stack(elem_type=tf.float32)")],
    r"InitializeTable": [Made(f"{RAW}HashTable({TABLE})")],
    r"table_handle": [Made(f"{RAW}MutableHashTable({TABLE})")],
}  # fmt: skip
SPARSE = (
    "sparse_indices=tf.constant([[0, 0]], tf.int64), sparse_values=[1.0], sparse_shape=tf.constant([1, 2], tf.int64)"
)
# Strings that only another operator can write. Each is put in a tensor of strings, whose shape can be varied.
CONTENTS = {
    r"Jpeg\w*\.contents": "tf.io.encode_jpeg(tf.ones([2, 2, 3], tf.uint8))",
    r"Decode(Png|Image|Gif|Bmp)\.": "tf.io.encode_png(tf.ones([2, 2, 3], tf.uint8))",
    r"DecodeWav\.": "tf.audio.encode_wav(tf.ones([2, 1]), 8000)",
    r"ParseTensor\.": "tf.io.serialize_tensor(tf.ones([2]))",
    r"Deserialize\w*Sparse\.": f"tf.raw_ops.SerializeManySparse({SPARSE})",
    r"DatasetFromGraph\.": "tf.data.Dataset.range(4)._as_serialized_graph()",
}
SCALAR = "tf.TensorSpec([], tf.int64)"
FUNCTIONS = [
    Code(f"tf.function(lambda {names}: {result}, autograph=False).get_concrete_function({', '.join([SCALAR] * count)})")
    for count, names, result in [
        (1, "x", "x"),
        (1, "x", "x > 0"),
        (0, "", "tf.constant(1, tf.int64)"),
        (2, "x, y", "x"),
    ]
]


RESHAPED = {"several handles": ["$ = tf.stack([$, $])"], "no handle": ["$ = tf.stack([$])[:0]"]}
# By the dtype of the handle. Those of another kind have that dtype too, so only the kernel can tell them apart.
MISTAKES = {
    "resource": RESHAPED | {"kind": [f"{RAW}VarHandleOp(dtype=tf.float32, shape=[2], {NAMED})", f"{RAW}MutexV2({NAMED})", "$ = tf.Variable(['a']).handle"]},
    "variant": RESHAPED | {"kind": [f"{RAW}OptionalNone()", f"{RAW}EmptyTensorList(element_shape=-1, max_num_elements=-1, element_dtype=tf.string)", DATASET.lines]},
    "string": RESHAPED,
}  # fmt: skip


def handles_for(name: str, is_reference: bool) -> tuple[Made, ...]:
    """None of them is for a variable."""
    table = IN_GRAPHS if is_reference else EAGER
    return tuple(next((made for pattern, made in table.items() if re.search(pattern, name)), ()))


def contents_for(name: str) -> tuple[Made, ...]:
    own = [source for pattern, source in CONTENTS.items() if re.search(pattern, name)]
    return tuple(Made(f"$ = {source} + #0", (Tensor((), "string", ("",)),)) for source in own)

"""TensorFlow: the operators of `tf.raw_ops`."""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
import os
import re
from collections.abc import Callable, Iterator
from typing import Any

from ..calls.operators import OMITTED, REQUIRED, Library, Note, Operator, Parameter
from ..calls.values import MAX_ELEMENTS, MAX_LISTED, Code, Tensor, literal
from .functions import find, names_reached, run_docstring
from .handles import FUNCTIONS, MISTAKES, contents_for, handles_for

LEFT_OUT = {
    "it is meant to end the process": "^Abort$",
    "it writes files, or prints": "WriteFile|Save|MergeV2Checkpoints|Snapshot|ToTFRecord|CreateSummary|^Debug|^Print",
    "it reaches the network, or waits for another host": "Rpc|^Send|^Recv|Collective|Nccl|DataService|RegisterDataset",
}
DOCUMENTED = ("", "math", "linalg", "nn", "image", "sparse", "ragged", "strings", "signal", "random", "sets")
MAX_DOCSTRINGS = 12
USUAL = ("float32", "int64", "int32", "quint8", "string", "float64", "complex64", "uint8", "bool", "float16", "qint32")
FORMS = {
    "variable": "tf.Variable({}).handle",
    "reference": "tf.raw_ops.Assign(ref=tf.raw_ops.VariableV2(shape={shape}, dtype=tf.{dtype}), value={})",
}
IN_A_GRAPH = "with tf.Graph().as_default(), tf.compat.v1.Session() as session:\n{setup}    session.run({call})"
GRAPH_COST = 12
ITERATION = """try:
    types = dict(output_types=[tf.int64], output_shapes=[None])
    iterator = tf.raw_ops.AnonymousIteratorV3(**types)
    tf.raw_ops.MakeIterator(dataset=made, iterator=iterator)
    tf.raw_ops.IteratorGetNextSync(iterator=iterator, **types)
except tf.errors.OpError:
    pass"""
RANKS = {"scalar": 0, "vector": 1, "matrix": 2}
WORDS = {"set_operation": ["union", "intersection", "a-b"], "executor_type": [""], "serialized_options": [""]}
KINDS = {"int": "int", "float": "float", "bool": "bool", "string": "str"}
SHAPES: tuple[list[int], ...] = ([], [2], [2, 2], [0], [-1], [2**62], [2**31, 2**31, 2**31])


def internal(name: str) -> Any:
    return importlib.import_module(f"tensorflow.python.{name}")


def documented_rank(docstring: str, name: str) -> int | None:
    own = re.search(rf"\n +{name}: (.*?)\n {{1,4}}\w+:", docstring, re.DOTALL)
    found = own and re.search(
        r"\b(\d)-?D\b|\b([Ss]calar|[Vv]ector|[Mm]atrix)\b|[sS]hape(?: is)? `?\[([^\]]*)\]", own[1]
    )
    if not found:
        return None
    return int(found[1]) if found[1] else RANKS[found[2].lower()] if found[2] else min(found[3].count(",") + 1, 5)


class TensorFlow(Library):
    module = "tensorflow"
    dtypes = (*USUAL, "qint8", "uint32", "uint64", "int8")
    public_modules = tuple(f"tf.{it}".rstrip(".") for it in (*DOCUMENTED, "io", "quantization", "bitwise"))
    dtype = "tf.{}"
    function_cost = 3
    constant = "tf.constant("
    compiled = "tf.function(call, jit_compile=True, autograph=False)"
    assert_close = (
        "for pair in zip(tf.nest.flatten(actual), tf.nest.flatten(expected)):\n"
        "    numpy.testing.assert_allclose(*pair, rtol=1e-3, atol=1e-3)"
    )
    padded = (
        "memory = tf.concat([tf.reshape($, [-1]), tf.cast(tf.fill([4096], {fill}), $.dtype)], 0)\n"
        "$ = tf.reshape(memory[: tf.size($)], $.shape)"
    )
    # Whether oneDNN's kernels are used depends on the processor, unless this says.
    uses_onednn = "0"

    def __init__(self, on_gpu: bool = False) -> None:
        super().__init__(on_gpu)
        setting = f"os.environ['TF_ENABLE_ONEDNN_OPTS'] = '{self.uses_onednn}'"
        self.imports = f"import os, tempfile, uuid\n{setting}\nimport numpy\nimport tensorflow as tf\n"
        os.environ.update(
            TF_ENABLE_ONEDNN_OPTS=self.uses_onednn, TF_NUM_INTEROP_THREADS="1", TF_NUM_INTRAOP_THREADS="1"
        )
        # A pool of threads that outlived its context would have no threads in a forked child.
        os.environ["TF_OVERRIDE_GLOBAL_THREADPOOL"] = "1"
        self.tf: Any = importlib.import_module("tensorflow")
        self.declared: dict[str, Any] = {}
        self.kernels: dict[str, list[Any]] = {}
        if on_gpu:
            if not self.tf.test.is_built_with_cuda():
                raise RuntimeError("--gpu was given, and this build of TensorFlow has no code for a GPU")
            # Each process would otherwise take all of the GPU's memory.
            os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"
            self.ending, self.seconds = ("tf.test.experimental.sync_devices()",), 5

    def dtypes_of(self, op: Any, attribute: Any) -> tuple[str, ...]:
        """Those that have a kernel. The first of each attribute are those of one kernel, so they go together."""

        def names(values: Any) -> list[str]:
            own = [self.tf.as_dtype(number).name for number in values.list.type]
            return sorted(own, key=lambda name: (*self.dtypes, name).index(name))

        kernels = [{it.name: names(it.allowed_values) for it in each.constraint} for each in self.kernels[op.name]]
        kernels.sort(key=lambda own: sum((*self.dtypes, it[0]).index(it[0]) for it in own.values() if it))
        declared = names(attribute.allowed_values)
        found = [name for own in kernels for name in own.get(attribute.name) or declared or USUAL]
        return tuple(dict.fromkeys(name for name in found if name in (declared or found))) or USUAL

    def input_of(self, op: Any, argument: Any, name: str, docstring: str) -> Parameter:
        attributes = {each.name: each for each in op.attr}
        group = argument.type_attr or argument.type_list_attr
        dtypes = self.dtypes_of(op, attributes[group]) if group else (self.tf.as_dtype(argument.type).name,)
        if "Dataset" in op.name and argument.type_list_attr:
            dtypes = ("int64", *dtypes)
        count = attributes.get(argument.number_attr or argument.type_list_attr)
        own = Parameter(name, "tensor", bool(count), count and count.minimum or None, by_name=True)
        own.dtypes, own.group, own.rank = dtypes, group, documented_rank(docstring, name)
        is_handle = dtypes[0] in ("resource", "variant") or argument.is_ref and dtypes == ("string",)
        if is_handle and (handles := handles_for(f"{op.name}.{name}", argument.is_ref)):
            # Statements cannot stand in a list.
            own.kind, own.choices = "choice", handles
            if own.is_list:
                own.is_list, own.choices = False, tuple(it._replace(lines=f"{it.lines}\n$ = [$, $]") for it in handles)
        elif dtypes[0] == "resource":
            own.dtypes, own.group, own.form = USUAL, "T" if "T" in attributes else "", "variable"
        elif argument.is_ref:
            own.form = "reference"
        elif dtypes == ("string",) and not own.is_list and (encoded := contents_for(f"{op.name}.{name}")):
            own.kind, own.choices = "choice", encoded
        elif re.search("arguments|captured|_args", name):
            own.kind, own.is_list, own.choices = "choice", False, (Code("[]"), Code("[tf.constant(1, tf.int64)]"))
        if not count and not argument.is_ref and (is_handle or own.kind == "choice"):
            own.mistakes = MISTAKES.get(dtypes[0], {})
        return own

    def attribute_of(self, op: Any, attribute: Any, name: str, docstring: str, default: Any) -> Parameter:
        item = attribute.type.removeprefix("list(").removesuffix(")")
        own = Parameter(name, KINDS.get(item, "choice"), item != attribute.type, by_name=True)
        own.default = REQUIRED if default is inspect.Parameter.empty else default
        if own.default != REQUIRED and (own.kind == "choice" or not isinstance(default, (int, float, str, list))):
            own.default = OMITTED
        if item == "type":
            first = ["int64"] * bool(re.search("Dataset|Iterator|Optional|Element", op.name) or "key" in name)
            own.choices = tuple(Code(f"tf.{each}") for each in dict.fromkeys([*first, *self.dtypes_of(op, attribute)]))
        elif item == "string":
            quoted = re.findall(r"""["']([A-Za-z][\w-]{1,20})["']""", docstring) + WORDS.get(name, [])
            own.choices = tuple(each.decode() for each in attribute.allowed_values.list.s) or (*dict.fromkeys(quoted),)
            own.kind = "choice" if attribute.allowed_values.list.s else "str"
        elif item == "int":
            own.length = attribute.minimum or None if own.is_list else None
            own.choices = (attribute.minimum,) * (not own.is_list and attribute.minimum > 1)
        elif item in ("shape", "func", "tensor"):
            constants = [Code("tf.make_tensor_proto([1.0])")]
            own.choices = tuple({"shape": SHAPES, "func": FUNCTIONS}.get(item, constants))
        return own

    def operator(self, op: Any) -> Operator:
        function = getattr(self.tf.raw_ops, op.name)
        signature, docstring = inspect.signature(function).parameters, function.__doc__ or ""

        # Python has other names for some inputs.
        parameters = [self.input_of(op, each, name, docstring) for each, name in zip(op.input_arg, signature)]
        for each in op.attr:
            name = f"{each.name}_" if f"{each.name}_" in signature else each.name
            if name in list(signature)[len(op.input_arg) : -1]:
                parameters.append(self.attribute_of(op, each, name, docstring, signature[name].default))
        callee = f"tf.raw_ops.{op.name}"
        operator = Operator(self, callee, callee, parameters, is_pure=not op.is_stateful)
        if any(each.is_ref for each in [*op.input_arg, *op.output_arg]):
            operator.frame, operator.cost = IN_A_GRAPH, GRAPH_COST
        elif any("func" in each.type for each in op.attr):
            operator.cost = GRAPH_COST
        if re.search(r"Dataset(V\d)?$", op.name) and [each.name for each in op.output_arg] == ["handle"]:
            operator.then, operator.cost = ITERATION, max(operator.cost, 2)
        return operator

    def operators(self, imports: list[str]) -> list[Operator]:
        for module in imports:
            importlib.import_module(module)
        device = "GPU" if self.on_gpu else "CPU"
        kernels = internal("framework.kernels").get_all_registered_kernels().kernel
        for each in kernels:
            if each.device_type == device or each.device_type == "DEFAULT" and not each.constraint:
                self.kernels.setdefault(each.op, []).append(each)
        for name in dir(self.tf.raw_ops):
            if op := internal("framework.op_def_registry").get(name):
                why = next((why for why, names in LEFT_OUT.items() if re.search(names, name)), None)
                why = why or "TensorFlow has removed it" * bool(op.deprecation.version)
                if why or name not in self.kernels:
                    self.left_out[f"tf.raw_ops.{name}"] = why or f"it has no kernel for a {device}"
                else:
                    self.declared[name] = op
        return [self.operator(op) for op in self.declared.values()]

    def families(self, name: str) -> list[str]:
        last = name.split(".")[-1]
        if name in (last, f"raw_ops.{last}", f"tf.raw_ops.{last}", f"tensorflow.raw_ops.{last}"):
            return [f"tf.raw_ops.{last}"]
        # The generated function of an operator has the operator's name in snake case.
        by_words = {each.lower(): each for each in self.declared if each not in INCIDENTAL}

        def is_operator(word: str) -> bool:
            return word.replace("_", "").lower() in by_words and word.islower()

        found = find(self, name) if name.split(".")[0] in ("tf", "tensorflow") else None
        names = names_reached(found, "tensorflow", is_operator) if found else []
        return [f"tf.raw_ops.{by_words[each.replace('_', '').lower()]}" for each in names]

    def tensor(self, tensor: Tensor) -> str:
        shape, dtype = list(tensor.shape), tensor.dtype
        if dtype.startswith("q"):
            return f"tf.bitcast({self.tensor(tensor._replace(dtype=dtype[1:]))}, tf.{dtype})"
        # Values that differ show more than equal ones, and need no seed.
        varied = tensor._replace(elements=tensor.elements or (() if tensor.is_integral else (0.5, 0.25, 0.75)))
        held = [literal(each) for each in varied.held()]
        text = f"tf.constant({held[0] if len(held) == 1 else '[' + ', '.join(held) + ']'}, tf.{dtype}, {shape})"
        return FORMS.get(tensor.form, "{}").format(text, shape=shape, dtype=dtype)

    def describe(self, value: Any) -> Any:
        if isinstance(value, (list, tuple)):
            return [self.describe(item) for item in value]
        if value is None or isinstance(value, (int, float, str, bytes)):
            return value.decode() if isinstance(value, bytes) else value
        if (
            not self.tf.is_tensor(value)
            or value.dtype.name not in self.dtypes
            or value.shape.num_elements() > MAX_ELEMENTS
        ):
            raise TypeError(type(value))
        plain = Tensor(tuple(value.shape), value.dtype.name)
        if value.dtype.is_quantized or value.dtype.is_complex or plain.numel > MAX_LISTED:
            return plain._replace(elements=(0,) * plain.is_integer)
        return plain._replace(
            elements=tuple(round(it, 4) if isinstance(it, float) else it for it in value.numpy().ravel().tolist())
        )

    @contextlib.contextmanager
    def recording(self, operators: list[Operator], note: Note) -> Iterator[None]:
        by_name = {each.name: each for each in operators if not each.frame}

        def seen(name: str, inputs: Any, attributes: Any, *_: Any, **_more: Any) -> None:
            with contextlib.suppress(Exception):
                op, parameters = self.declared[name], by_name[name].parameters
                given, rest, call = dict(zip(attributes[::2], attributes[1::2])), self.describe(inputs), {}
                for declared, each in zip(op.input_arg, parameters):
                    count = given[declared.number_attr] if declared.number_attr else 1
                    call[each.name], rest = rest[:count] if each.is_list else rest[0], rest[count:]
                for each in parameters[len(op.input_arg) :]:
                    value = given.get(each.name)
                    if value is not None and each.choices and str(each.choices[0]).startswith("Code(text='tf."):
                        value = Code(f"tf.{self.tf.as_dtype(value).name}")
                    call[each.name] = (
                        each.default if value is None else value if isinstance(value, Code) else self.describe(value)
                    )
                if not rest and REQUIRED not in call.values():
                    note(by_name[name].callee, call)

        callbacks = internal("framework.op_callbacks")
        callbacks.add_op_callback(seen)
        try:
            yield
        finally:
            callbacks.remove_op_callback(seen)

    def examples(self, operators: list[Operator], note: Note) -> Iterator[Callable[[], object]]:
        def run(docstring: str) -> None:
            with self.recording(operators, note):
                run_docstring(docstring, "import numpy as np\nimport tensorflow as tf")

        modules = [getattr(self.tf, name) if name else self.tf for name in DOCUMENTED]
        functions = {
            it.__doc__ or "": name for module in modules for name, it in vars(module).items() if inspect.isfunction(it)
        }
        words = [each.name.lower() for each in operators]
        for docstring, name in functions.items():
            is_related = len(operators) > MAX_DOCSTRINGS or any(name.replace("_", "") in each for each in words)
            if ">>>" in docstring and is_related and not re.search(r"tf\.(function|keras|distribute|data)", docstring):
                yield functools.partial(run, docstring)

    def warm(self, compiles: bool) -> None:
        """A context's threads do not survive a fork, so it is dropped again. What it has loaded stays."""
        if not self.on_gpu:
            self.tf.Variable(self.tf.raw_ops.Abs(x=self.tf.constant([1.0]))[:1])
            internal("eager.context")._reset_context()


# Python wrappers call these on the way to the operator that they are for.
INCIDENTAL = {"Cast", "Shape", "Rank", "Size", "Identity", "Reshape", "ExpandDims", "Squeeze", "Const", "Range", "Any"}
INCIDENTAL |= {"All", "Min", "Max", "Sum", "Abs", "Assert", "Split", "Pack", "Concat", "Transpose", "Less", "Equal"}


class WithOneDnn(TensorFlow):
    """The operators that have a second kernel, which recent processors get by default."""

    uses_onednn = "1"

    def operators(self, imports: list[str]) -> list[Operator]:
        found = super().operators(imports)
        return [each for each in found if {f"_MklNative{each.name}", f"_Mkl{each.name}"} & self.kernels.keys()]

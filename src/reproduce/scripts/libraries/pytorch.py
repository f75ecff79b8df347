"""PyTorch: the operators of its dispatcher, and the functions of pybind11 extensions."""

from __future__ import annotations

import contextlib
import functools
import importlib
import math
import os
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

from ..calls.operators import OMITTED, REQUIRED, Library, Note, Operator, Parameter, Program
from ..calls.oracles import function
from ..calls.values import MAX_ELEMENTS, MAX_LISTED, Arguments, Code, Made, Tensor, literal
from ..process import hide_gpu, in_child
from . import op_infos
from .functions import bound_functions, find, names_reached, watching

torch: Any = importlib.import_module("torch")

NAMESPACES = ("aten", "quantized", "_quantized", "mkldnn", "mkl", "onednn", "prepacked", "sparse")
LEFT_OUT = {
    "it reads or writes files, or prints": "from_file|print|^save$",
    "it is meant to fail, or is there for PyTorch's own tests": "^_test_|^_foobar|_assert",
    "its contract leaves the checks to its caller": "_unsafe|as_strided|_reshape_alias|^set_?$|^_?sparse_.*_with_dims",
}
SAMPLES_OF_AN_INFO = 8
SAMPLES_OF_A_MODULE = 2
# Above this many overloads, it is quicker to run all of the samples than to look for the related ones.
MANY = 200
KEYS = {"SparseCPU": "sparse", "SparseCsrCPU": "sparse_csr", "QuantizedCPU": "quint8", "MkldnnCPU": "mkldnn"}
KEYS |= {"NestedTensorCPU": "nested"}
COMPOSITES = ("CompositeImplicitAutograd", "CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional")
FORMS = {
    "sparse": "{}.to_sparse()",
    "sparse_csr": "{}.to_sparse_csr()",
    "mkldnn": "{}.to_mkldnn()",
    "nested": "torch.nested.nested_tensor(list({}))",
    "quint8": "torch.quantize_per_tensor({}, 0.1, 0, torch.quint8)",
    "qint8": "torch.quantize_per_tensor({}, 0.1, 0, torch.qint8)",
    "per_channel": "torch.quantize_per_channel({}, torch.ones({n}{device}), torch.zeros({n}{device}).long(), 0, torch.qint8)",
    "expanded": "{}.flatten()[:1].view([]).expand({shape})",
    "transposed": "{}.transpose(0, -1).contiguous().transpose(0, -1)",
}
# The result of these tells how a tensor lies in memory, or is not initialised.
IMPURE = re.compile(
    r"empty|resize|stride|contiguous|is_set_to|storage|overlap|^_?new_|_view|^view|pin_memory|seed|slice_inverse"
)
CHOICES = {
    "ScalarType": ("torch.float32", "torch.int64", "torch.quint8", "torch.float16", "torch.bool", "torch.complex64"),
    "Layout": ("torch.strided", "torch.sparse_coo", "torch.sparse_csr", "torch.sparse_bsr", "torch._mkldnn"),
    "MemoryFormat": ("torch.contiguous_format", "torch.channels_last", "torch.channels_last_3d"),
    "Device": ("'cpu'",),
}
WEIGHT = Tensor((2, 2), form="qint8")
PACKED = {
    "quantized.LinearPackedParamsBase": Made("$ = torch.ops.quantized.linear_prepack(#0, None)", (WEIGHT,)),
    "Conv2dPackedParamsBase": Made(
        "$ = torch.ops.quantized.conv2d_prepack(#0, None, #1, [0, 0], [1, 1], 1)",
        (WEIGHT._replace(shape=(2, 2, 1, 1)), [1, 1]),
    ),
    "Conv3dPackedParamsBase": Made(
        "$ = torch.ops.quantized.conv3d_prepack(#0, None, #1, [0, 0, 0], [1, 1, 1], 1)",
        (WEIGHT._replace(shape=(2, 2, 1, 1, 1)), [1, 1, 1]),
    ),
    "EmbeddingPackedParamsBase": Made(
        "$ = torch.quantize_per_channel(#0, torch.ones(2), torch.zeros(2), 0, torch.quint8)\n"
        "$ = torch.ops.quantized.embedding_bag_prepack($)",
        (Tensor((2, 2)),),
    ),
}
KINDS = {"Tensor": "tensor", "int": "int", "SymInt": "int", "bool": "bool", "SymBool": "bool", "str": "str"}
KINDS |= {"float": "float", "number": "float", "complex": "float"}


def parameter_of(argument: Any) -> Parameter:
    ty = str(argument.real_type)
    item = re.sub(r"Optional|List|[\[\]]", "", ty)
    choices = [*map(Code, CHOICES.get(item, ())), *(made for name, made in PACKED.items() if item.endswith(name))]
    default = argument.default_value if argument.has_default_value() else REQUIRED
    return Parameter(
        argument.name,
        KINDS.get(item, "choice"),
        is_list="List[" in ty,
        length=argument.N,
        is_optional=ty.startswith("Optional"),
        default=OMITTED if item in CHOICES and default not in (None, REQUIRED) else default,
        by_name=argument.kwarg_only,
        is_written=bool(argument.alias_info and argument.alias_info.is_write),
        is_out=argument.is_out,
        choices=(*choices, *(1, 2) * (item == "number")),
    )


def family_of(qualified: str) -> str:
    """An operator and its in-place form are one."""
    name = qualified.split(".")[0].replace("::", ".")
    return "torch.ops." + (name if name.endswith("__") else name.removesuffix("_"))


@functools.lru_cache(1)
def families_of(qualified: tuple[str, ...]) -> set[str]:
    return set(map(family_of, qualified))


class PyTorch(Library):
    module = "torch"
    imports = "import torch\n"
    public_modules = tuple(
        f"torch{it}" for it in ("", ".nn.functional", ".linalg", ".fft", ".special", ".sparse", ".nn")
    )
    seed = "torch.default_generator.manual_seed(0)"
    dtypes = (*Library.dtypes, "int8", "bfloat16")
    forms = tuple(FORMS)
    dtype = "torch.{}"
    compiled = "torch.compile(call, fullgraph=True)"
    assert_close = "torch.testing.assert_close(actual, expected, equal_nan=True, rtol=1e-3, atol=1e-3)"
    strided = "$ = torch.stack([$, torch.zeros_like($)], -1)[..., 0]"
    padded = "memory = $.new_full([$.numel() + 4096], {fill})\n$ = memory[: $.numel()].view($.shape).copy_($)"

    def __init__(self, on_gpu: bool = False) -> None:
        super().__init__(on_gpu)
        if on_gpu:
            # Asking the driver itself would leave this process unable to fork.
            os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
            self.seed, self.ending, self.seconds = "torch.manual_seed(0)", ("torch.cuda.synchronize()",), 3

    def open_gpu(self, memory: int | None) -> None:
        torch.cuda.set_per_process_memory_fraction(memory / torch.cuda.mem_get_info()[1] if memory else 1.0)

    def overload(self, path: str) -> Operator:
        """The operator of a path below `torch.ops`, such as `aten.add.Tensor`."""
        namespace, name, *own = path.split(".")
        overload = functools.reduce(getattr, [namespace, name, *(own or ["default"])], torch.ops)
        schema, qualified = overload._schema, overload.name()

        def has(key: str) -> bool:
            key = key.replace("CPU", "CUDA") if self.on_gpu else key
            return key != "MkldnnCUDA" and bool(torch._C._dispatch_has_kernel_for_dispatch_key(qualified, key))

        forms = [""] * any(map(has, ("CPU", *COMPOSITES))) + [form for key, form in KEYS.items() if has(key)]
        parameters = [parameter_of(each) for each in schema.arguments]
        # An `out=` that is generated only copies the result of another overload, which may have no kernel here.
        if torch.Tag.generated in overload.tags and any(each.is_out for each in parameters):
            forms = []
        is_random = any("nondeterministic" in str(tag) for tag in overload.tags)
        is_pure = not is_random and not IMPURE.search(name) and all("Tensor" in str(it.type) for it in schema.returns)
        callee = f"torch.ops.{namespace}.{name}.{schema.overload_name or 'default'}"
        # The further results of a private operator are scratch data for its backward pass.
        pure_part = "[0]" * (name.startswith("_") and "backward" not in name and len(schema.returns) > 1)
        return Operator(self, family_of(qualified), callee, parameters, tuple(forms), 1, is_pure, pure_part)

    def operators(self, imports: list[str]) -> list[Operator]:
        before = set(torch._C._dispatch_get_all_op_names())
        for module in imports:
            importlib.import_module(module)
        self.extensions = {module.split(".")[0] for module in imports}
        added = {name for name in torch._C._dispatch_get_all_op_names() if name not in before}
        found = [each for package in sorted(self.extensions) for each in bound_functions(self, package)]
        unrun = set()
        for qualified in sorted(added if imports else (it for it in before if it.split("::")[0] in NAMESPACES)):
            name = re.split(r"::|\.", qualified)[1]
            if why := next((why for why, names in LEFT_OUT.items() if re.search(names, name) and not imports), None):
                self.left_out[family_of(qualified)] = why
                continue
            with contextlib.suppress(AttributeError, RuntimeError):
                operator = self.overload(qualified.replace("::", "."))
                operator.imports = "".join(f"import {module}\n" for module in imports)
                is_named = any(it.kind == "str" and re.search("^(names?|dims?)", it.name) for it in operator.parameters)
                found += [operator] * (bool(operator.forms) and not is_named)
                unrun.add(operator.family)
        device = "this GPU" if self.on_gpu else "a CPU"
        self.left_out |= dict.fromkeys(unrun - {each.family for each in found}, f"it has no kernel for {device}")
        return [each for each in found if each.family not in self.left_out]

    def families(self, name: str) -> list[str]:
        registered = families_of(tuple(torch._C._dispatch_get_all_op_names()))
        parts = name.replace("::", ".").removeprefix("torch.ops.").split(".")
        if (own := family_of("::".join(parts[:2]))) in registered:
            return [own]
        if len(parts) == 1:
            return sorted(
                it for it in registered if it == family_of(f"{it.split('.')[2]}::{name}") and "prims" not in it
            )

        def is_operator(word: str) -> bool:
            return family_of(f"aten::{word}") in registered and not re.fullmatch(INCIDENTAL, word)

        # What stands before a method is a variable, which says nothing.
        found: Any = find(self, name) or (None if parts[0] == "torch" else getattr(torch.Tensor, parts[-1], None))
        names = [found.__name__] if type(found).__name__.endswith(("method", "descriptor")) else []
        names = names or names_reached(found, "torch", is_operator) if found else []
        return [family_of(f"aten::{each}") for each in names]

    def tensor(self, tensor: Tensor) -> str:
        tensor = tensor._replace(dtype="float32") if "quantize" in FORMS.get(tensor.form, "") else tensor
        shape, held = list(tensor.shape), [literal(each) for each in tensor.held()]
        device = ", device='cuda'" * self.on_gpu
        options = f", dtype=torch.{tensor.dtype}" * (tensor.dtype != "float32") + device
        if len(held) > 1:
            text = f"torch.tensor([{', '.join(held)}]{options})" + f".reshape({shape})" * (len(shape) > 1)
        elif held and held[0] not in ("1", "1.0", "True"):
            text = f"torch.full({shape}, {held[0]}{options})"
        else:
            text = f"torch.{'ones' if held else 'rand'}({shape}{options})"
        return FORMS.get(tensor.form, "{}").format(text, n=shape[:1], shape=shape, device=device)

    def source(self, value: Any) -> str:
        # The library's samples, and so the calls that come from them, name the CPU.
        return "'cuda'" if self.on_gpu and value == Code("'cpu'") else super().source(value)

    def describe(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            if value.is_nested or value.numel() > MAX_ELEMENTS or value.is_meta:
                raise TypeError(value.layout)
            layouts = {torch.sparse_coo: "sparse", torch.sparse_csr: "sparse_csr", torch._mkldnn: "mkldnn"}
            dtype = str(value.dtype).removeprefix("torch.")
            if value.is_quantized or value.layout != torch.strided:
                return Tensor(tuple(value.shape), form=layouts.get(value.layout) or dtype)
            plain = Tensor(tuple(value.shape), dtype, () if value.is_floating_point() or value.is_complex() else (0,))
            if plain.numel > MAX_LISTED or value.is_complex():
                return plain
            return plain._replace(elements=tuple(round(each, 4) for each in value.flatten().tolist()))
        if isinstance(value, (list, tuple)):
            return [self.describe(item) for item in value]
        if isinstance(value, (torch.dtype, torch.layout, torch.memory_format, torch.device)):
            return Code("'cpu'" if isinstance(value, torch.device) else str(value))
        if value is None or isinstance(value, (int, str)) or isinstance(value, float) and not math.isnan(value):
            return value
        raise TypeError(type(value))

    def noting(self, operators: list[Operator], note: Note) -> Callable[[Any, list[Any]], None]:
        """Turns what a dispatch mode sees into calls of `operators`."""
        by_callee = {each.callee: each for each in operators}

        def seen(overload: Any, values: list[Any]) -> None:
            if operator := by_callee.get(f"torch.ops.{overload}"):
                with contextlib.suppress(TypeError):
                    # A dispatch mode gets the default of an enumeration as a number.
                    own = zip(operator.parameters, self.describe(values))
                    note(operator.callee, {it.name: it.default if is_enum(it, value) else value for it, value in own})

        return seen

    def examples(self, operators: list[Operator], note: Note) -> Iterator[Callable[[], object]]:
        names = sorted({each.name for each in operators if each.callee.startswith("torch.ops.aten.")})
        # The samples run on the CPU. An extension has none, and its own tests may need the GPU.
        if names:
            hide_gpu()
        related = (info for name in names for info in op_infos.related_infos(name))
        for info in op_infos.infos() if len(operators) > MANY else {id(it): it for it in related}.values():
            yield functools.partial(op_infos.run_forward, info, self.noting(operators, note), SAMPLES_OF_AN_INFO)
            yield functools.partial(op_infos.run_backward, info, self.noting(operators, note), SAMPLES_OF_AN_INFO // 2)
        for info in op_infos.module_infos() if names else ():
            word = info.module_cls.__name__.lower()
            if len(operators) > MANY or any(word in name.replace("_", "") for name in names):
                yield functools.partial(op_infos.run_module, info, self.noting(operators, note), SAMPLES_OF_A_MODULE)

    @contextlib.contextmanager
    def recording(self, operators: list[Operator], note: Note) -> Iterator[None]:
        """An extension's autograd function hides its operator from a dispatch mode, so the operator is wrapped."""
        by_callee, call = {each.callee: each for each in operators}, torch._ops.OpOverloadPacket.__call__

        def watched(packet: Any, /, *args: Any, **kwargs: Any) -> Any:
            result = call(packet, *args, **kwargs)
            if operator := by_callee.get(f"torch.ops.{packet}.default"):
                with contextlib.suppress(TypeError):
                    given = dict(zip(operator.named, args)) | kwargs
                    own = {name: self.describe(value) for name, value in given.items()}
                    note(operator.callee, {it.name: own.get(it.name, it.default) for it in operator.parameters})
            return result

        torch._ops.OpOverloadPacket.__call__ = watched
        try:
            with watching(operators, note):
                yield
        finally:
            torch._ops.OpOverloadPacket.__call__ = call

    def warm(self, compiles: bool) -> None:
        torch.set_num_threads(1)
        torch.testing.assert_close(torch.rand(2).sum(), torch.ones([]), rtol=9, atol=9)
        if self.extensions:
            # Its first call imports more than the time limit of a call allows.
            torch._check(True)
        # The compiler opens any GPU that it sees, so there each process loads it for itself.
        if compiles and not (self.on_gpu and in_child(lambda: not compiler_problem())) and compiler_problem():
            raise RuntimeError(compiler_problem())

    def may_compile(self, operator: Operator, arguments: Arguments) -> Program | None:
        trace = "torch.fx.experimental.proxy_tensor.make_fx(call, torch._inductor.decomposition.select_decomp_table(), "
        trace += "tracing_mode='fake', _allow_non_fake_inputs=True)()"
        return (*operator.setup(arguments), function(operator, arguments), trace)

    def public_call(self, operator: Operator, arguments: Arguments) -> tuple[str, str] | None:
        name = re.sub(r"^(linalg|fft|special)_", r"\1.", operator.callee.split(".")[-2])
        for path in (f"nn.functional.{name}", name) if operator.callee.startswith("torch.ops.aten.") else ():
            if type(find(self, f"torch.{path}")).__name__ == "builtin_function_or_method":
                return path, operator.source(arguments).replace(operator.callee, f"torch.{path}", 1)
        return None


# Python wrappers call these on the way to the operator that they are for.
INCIDENTAL = r"size|dim|numel|view|to|is_\w+|any|all|item|reshape|contiguous|(un)?squeeze|expand|float|type_as|values"


def is_enum(parameter: Parameter, value: Any) -> bool:
    return parameter.default == OMITTED and isinstance(value, int)


@functools.cache
def compiler_problem() -> str | None:
    """Loads the compiler. Where it cannot compile anything, every call would seem to be refused."""
    if os.path.isdir(os.path.join(sys.prefix, "conda-meta")):
        os.environ.setdefault("CONDA_PREFIX", sys.prefix)
    try:
        config: Any = importlib.import_module("torch._inductor.config")
        # Vector instructions take most of the time, and change no check.
        config.compile_threads, config.cpp.vec_isa_ok = 1, False
        torch.compile(lambda x: x + 1)(torch.ones(2))
    except Exception as error:  # noqa: BLE001
        return f"torch.compile does not work in this build: {error}"
    return None

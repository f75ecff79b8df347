"""Writes random operators, in C++ and in Python, that divide and index without enough checks."""

import random


class Writer:
    """What the two languages share."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.count = 0

    def pick(self, *choices):
        return self.random.choice(choices)

    def fresh(self, stem):
        self.count += 1
        return f"{stem}{self.count}"

    def number(self, names, depth=2):
        def simple():
            return self.pick(*names, *names, self.length, str(self.random.randrange(4)))

        def inner():
            return self.number(names, depth - 1)

        if depth == 0:
            return simple()
        return self.pick(
            simple,
            simple,
            lambda: f"({inner()} {self.pick('+', '-', '*')} {inner()})",
            lambda: f"({inner()} {self.pick(self.divide, '%')} {self.pick(*names, self.length)})",
            lambda: f"sizes[{self.pick(0, 1, 2, *names)}]",
            lambda: self.choice(self.test(names, depth - 1), inner(), inner()),
            lambda: f"{self.pick('hidden', 'share')}({inner()}, {simple()})",
        )()

    def test(self, names, depth=1):
        def comparison():
            return f"{self.number(names, depth)} {self.pick('<', '>', '==', '!=', '>=')} {self.number(names, 0)}"

        return self.pick(
            comparison,
            comparison,
            lambda: "flag",
            lambda: f"({comparison()} {self.pick(*self.connectives)} {comparison()})",
        )()

    def block(self, names, depth, in_loop):
        names, lines = list(names), []
        for _ in range(self.random.randint(1, 3)):
            lines += self.statement(names, depth, in_loop)
        return ["  " + line for line in lines]

    def statement(self, names, depth, in_loop):
        def declare():
            value, name = self.number(names), self.fresh("value")
            names.append(name)
            return [self.declaration(name, value)]

        def body(*more, in_loop=in_loop):
            return self.block([*names, *more], depth - 1, in_loop)

        def leave():
            way = self.pick("return total", *(["break", "continue"] * 2 if in_loop else []))
            return self.compound(f"if ({self.test(names)})", [f"  {way}{self.end}"])

        def loop():
            name = self.fresh("i")
            return self.compound(self.loop_head(name, self.number(names, 0)), body(name, in_loop=True))

        def branch():
            first = self.compound(f"if ({self.test(names)})", body())
            return first + self.pick(list, lambda: self.compound("else", body()))()

        plain = [
            declare,
            lambda: [f"total += {self.number(names)}{self.end}"],
            lambda: [f"total += {self.number(names)}{self.end}"],
            lambda: [f"{self.pick('parts', 'axis')} = {self.number(names, 1)} % 4{self.end}"],
            lambda: self.check(self.test(names)),
            lambda: [self.pick(*self.mutations)],
            leave,
        ]
        nested = [branch, branch, loop, loop, lambda: self.special(names, body)]
        return self.pick(*plain, *(nested if depth else []))()

    def operator(self, name):
        start = "  " + self.declaration("total", "0")
        body = self.block(["parts", "axis"], 2, False) + self.block(["parts", "axis"], 2, False)
        return "\n".join(self.compound(self.signature.format(name), [start, *body, f"  return total{self.end}"]))


class Cpp(Writer):
    length, divide, connectives, end = "static_cast<int64_t>(sizes.size())", "/", ("&&", "||"), ";"
    mutations = ("adjust(parts);", "adjust_through(&axis);", "sizes.push_back(2);", "sizes.resize(3);", "++parts;")
    mutations += (
        "total += take(axis);",
        "{ int64_t& alias = parts; alias += 1; }",
        "if (flag && (parts = 2)) total++;",
    )
    signature = "int64_t {}(std::vector<int64_t> sizes, int64_t parts, int64_t axis, bool flag)"

    def declaration(self, name, value):
        return f"int64_t {name} = {value};"

    def choice(self, test, then, otherwise):
        return f"({test} ? {then} : {otherwise})"

    def compound(self, head, body):
        return [head + " {", *body, "}"]

    def check(self, test):
        return [f"TORCH_CHECK({test});"]

    def loop_head(self, name, end):
        return self.pick(
            f"for (int64_t {name} = 0; {name} < std::min<int64_t>({end}, 5); {name}++)",
            f"for (int64_t {name} = 0; {name} < {end}; {name} += {self.pick(1, 2)})",
            f"for (const auto {name} : c10::irange({end}))",
            f"for (int64_t {name} = {end}; {name} > 0; {name}--)",
        )

    def special(self, names, body):
        def switch():
            cases = ["  case 0: {", *body(), "  }", self.pick("  break;", "")]
            return self.compound(f"switch ({self.pick(*names)})", [*cases, "  case 1: {", *body(in_loop=False), "  }"])

        def closure():
            name = self.fresh("step")
            lines = [f"auto {name} = [&]() -> int64_t {{", *body(in_loop=False), "  return 0;", "};"]
            return lines + self.pick([f"{name}();"], [f"if (flag) {name}();"], [f"maybe_run({name}, axis);"])

        return self.pick(
            switch,
            closure,
            lambda: self.compound("try", body()) + self.compound("catch (const Refused&)", ["  total += 1;"]),
            lambda: ["do {", *body(in_loop=True), "} while (false);"],
            lambda: ["do {", *body(in_loop=True), "} while (--axis > 0);"],
            lambda: self.compound("while (axis-- > 0)", body(in_loop=True)),
            lambda: self.compound("while (axis > 0)", ["  axis--;", *body(in_loop=True)]),
        )()

    def module(self, names):
        share = "static int64_t share(int64_t a, int64_t b) {\n  return a > 1 ? a / b : 0;\n}"
        registered = "".join(f'  m.def("{name}", {name});\n' for name in names)
        parts = [
            "#include <ATen/ATen.h>",
            share,
            *map(self.operator, names),
            f"TORCH_LIBRARY(ops, m) {{\n{registered}}}",
        ]
        return "\n\n".join(parts) + "\n"


class Python(Writer):
    length, divide, connectives, end = "len(sizes)", "//", ("and", "or"), ""
    mutations = ("sizes.append(2)", "sizes = sizes[1:]", "sizes = [*sizes, 1]", "grow(sizes)", "parts += 1")
    mutations += ("same = sizes; same.append(1)", "total += sizes.pop()", "parts, axis = axis, parts", "sizes += [1]")
    signature = "def {}(sizes: list[int], parts: int, axis: int, flag: bool)"

    def declaration(self, name, value):
        return f"{name} = {value}"

    def choice(self, test, then, otherwise):
        return f"({then} if {test} else {otherwise})"

    def compound(self, head, body):
        return [head + ":", *body]

    def check(self, test):
        return [f"if not ({test}):", '  raise ValueError("refused")']

    def loop_head(self, name, end):
        return self.pick(
            f"for {name} in range({end})", f"for {name} in list(sizes)", f"for {name} in range(1, {end}, 2)"
        )

    def special(self, names, body):
        caught = self.pick("IndexError", "ZeroDivisionError", "(IndexError, ZeroDivisionError)")
        return self.pick(
            lambda: self.compound("try", body()) + self.compound(f"except {caught}", ["  total += 1"]),
            lambda: self.compound(f"with suppress({caught})", body()),
            lambda: self.compound("for _ in range(axis)", body(in_loop=True)) + self.compound("else", body()),
            lambda: [f"total += any({self.test([*names, 'size'])} for size in sizes)"],
            lambda: [f"later = ({self.number(names)} for _ in range(2))"],
            lambda: [f"total += sum([{self.number([*names, 'size'])} for size in sizes if {self.test(names)}])"],
        )()

    def module(self, names):
        share = "def share(a: int, b: int):\n  return a // b if a > 1 else 0"
        head = "import jax\nfrom contextlib import suppress\nfrom elsewhere import grow, hidden"
        return "\n\n".join([head, share, *map(self.operator, names)]) + "\n"

"""Edits one file under `tensorguard lsp`. Gives the time until its diagnostics arrive, and the server's memory.

Each edit adds a statement before a random `return`, or takes it out again. Memory is read from /proc.
"""

import json
import random
import re
import statistics
import subprocess
import time
from pathlib import Path
from typing import IO, Any

from common import parser, run

STATEMENT = "int edited = 0;\n"
# How often the editing pauses until the whole file has been reviewed again.
EDITS_BETWEEN_PAUSES = 20
PAUSE_SECONDS = 0.7


class Editor:
    def __init__(self, requests: IO[bytes], replies: IO[bytes]) -> None:
        self.requests, self.replies = requests, replies

    def send(self, method: str, params: object, **more: object) -> None:
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        self.requests.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.requests.flush()

    def receive(self) -> Any:
        length = int(self.replies.readline().split(b":")[1])
        self.replies.readline()
        return json.loads(self.replies.read(length))

    def diagnostics(self, version: int) -> Any:
        while (params := self.receive().get("params", {})).get("version") != version:
            pass
        return params["diagnostics"]


def own_mb(pid: int) -> int:
    return int(re.findall(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) // 1024


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("repo", type=Path)
    arguments.add_argument("path", help="a C++ file, relative to the repository")
    arguments.add_argument("--edits", type=int, default=1000, help="an even number")
    args = arguments.parse_args()
    root, draw = args.repo.resolve(), random.Random(0)
    text, uri = (root / args.path).read_text(), (root / args.path).as_uri()
    places = [at for at, line in enumerate(text.split("\n")) if line.startswith("  return ")]
    with subprocess.Popen([args.program, "lsp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        assert server.stdin and server.stdout
        editor = Editor(server.stdin, server.stdout)
        editor.send("initialize", {"capabilities": {}, "rootUri": root.as_uri()}, id=1)
        editor.receive()
        editor.send("initialized", {})
        editor.send(
            "textDocument/didOpen", {"textDocument": {"uri": uri, "languageId": "cpp", "version": 0, "text": text}}
        )
        last, seconds, memory, line = editor.diagnostics(0), [], [], 0
        for version in range(1, args.edits + 1):
            is_added = version % 2 == 1
            line = draw.choice(places) if is_added else line
            ends = {"start": {"line": line, "character": 0}, "end": {"line": line + (not is_added), "character": 0}}
            change = {"range": ends, "text": STATEMENT if is_added else ""}
            started = time.perf_counter()
            editor.send(
                "textDocument/didChange", {"textDocument": {"uri": uri, "version": version}, "contentChanges": [change]}
            )
            last = editor.diagnostics(version)
            seconds.append(time.perf_counter() - started)
            if version % EDITS_BETWEEN_PAUSES == 0:
                time.sleep(PAUSE_SECONDS)
                memory.append(own_mb(server.pid))
        editor.send("shutdown", None, id=2)
        while "id" not in (message := editor.receive()):
            last = message["params"]["diagnostics"]
        editor.send("exit", None)
    audit = run(
        args.program, "audit", "--repo", root, args.path, "--ungrouped", "--no-precedents", "--fail-on", "never"
    )
    found = sorted((each["range"]["start"]["line"] + 1, each["code"]) for each in last)
    fifth = max(len(memory) // 5, 1)
    result = {
        "median_ms": round(1000 * statistics.median(seconds)),
        "p95_ms": round(1000 * statistics.quantiles(seconds, n=20)[-1]),
        "audit_ms": round(1000 * audit.seconds),
        "mb_by_fifth": [max(memory[at : at + fifth]) for at in range(0, len(memory), fifth)],
        "diagnostics": len(found),
        "agrees_with_audit": found == sorted((each["line"], each["rule"]) for each in audit.json["findings"]),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()

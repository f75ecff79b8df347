"""Makes the files in this folder with a released build: python3 record.py PROGRAM. Needs git and GNU tar."""

import json
import shutil
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

HERE = Path(__file__).resolve().parent
# The endpoint is part of each reply's key, so the tests name the same one.
PORT = 18517
MODEL = f"--model scripted --llm-url http://127.0.0.1:{PORT}/v1 --reply-cache replies --no-precedents --format json"
# Every field that any agent asks for. A reply has those that its request's schema names.
ANSWERS = {
    "reasoning": "The caller chooses parts.",
    "verdicts": [{"number": 1, "reason": "parts may be 0", "real": True}],
    "bugs": [],
    "explanation": "Nothing stops zero parts from reaching the division.",
    "violation": "missing",
    "element": "boundary_value",
    "symptom": "program_crash",
    "line": 6,
    "replaces": 0,
    "code": '  TORCH_CHECK(parts > 0, "parts must be positive, got ", parts);',
    "answer": "yes",
}


class ScriptedModel(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        answer = {field: ANSWERS[field] for field in request["response_format"]["json_schema"]["schema"]["required"]}
        self.send_response(200)
        self.end_headers()
        choice = {"message": {"content": json.dumps(answer)}, "finish_reason": "stop"}
        self.wfile.write(json.dumps({"choices": [choice]}).encode())


def main() -> None:
    program = Path(sys.argv[1]).resolve()
    threading.Thread(target=HTTPServer(("127.0.0.1", PORT), ScriptedModel).serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as scratch:

        def run(command: str, *more: object) -> bytes:
            words = [str(program) if word == "tensorguard" else word for word in command.split()]
            return subprocess.run([*words, *map(str, more)], cwd=scratch, check=True, stdout=subprocess.PIPE).stdout

        shutil.copytree(HERE / "inputs", scratch, dirs_exist_ok=True)
        run("git init --quiet --bare --initial-branch main upstream")
        history = (HERE / "inputs/history.txt").read_bytes()
        subprocess.run(["git", "-C", "upstream", "fast-import", "--quiet"], cwd=scratch, input=history, check=True)

        run("tensorguard index build --corpus corpus.toml --clones clones --index index")
        run("tensorguard index export --index index", HERE / "export.jsonl")
        run("tar --sparse --owner=0 --group=0 --numeric-owner -czf", HERE / "index.tar.gz", "index")
        found = run("tensorguard index search --index index --top 3 --format json", "a stride of zero")
        (HERE / "search.json").write_bytes(found)

        for strategy in ("cot", "zero-shot", "few-shot"):
            run(f"tensorguard scan main --repo upstream --fail-on never --strategy {strategy} {MODEL}")
        run(f"tensorguard eval paper --data paper --runs 1 --repair-flagged-by always-yes {MODEL}")
        shutil.rmtree(HERE / "replies", ignore_errors=True)
        shutil.copytree(Path(scratch, "replies"), HERE / "replies")


if __name__ == "__main__":
    main()

"""Times the replies of `serve` with many conversations at once, and kills it while they go on."""

import http.client
import json
import random
import statistics
import subprocess
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from common import ROOT, parser

Json = dict[str, Any]


class Server:
    def __init__(self, program: str, data: str) -> None:
        self.process = subprocess.Popen([program, "serve", "--port", "0", "--data", data], stdout=subprocess.PIPE)
        assert self.process.stdout
        self.address = self.process.stdout.readline().decode().strip()

    def ask(self, path: str, body: Json | None = None) -> Any:
        sent = body and json.dumps(body).encode()
        request = urllib.request.Request(
            f"{self.address}api/{path}", sent or None, {"content-type": "application/json"}
        )
        with urllib.request.urlopen(request) as response:
            return json.load(response)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


def converse(server: Server, library: str, case: Json, confirmed: dict[str, Json], seconds: list[float]) -> None:
    """Says all of `case` with no pause, takes the first card of the observed behaviour, and does not finish."""
    view = server.ask("conversations", {"library": library})

    def act(action: Json) -> None:
        nonlocal view
        started = time.perf_counter()
        view = server.ask(f"conversations/{view['id']}", {"revision": view["revision"], **action})
        seconds.append(time.perf_counter() - started)
        confirmed[view["id"]] = view

    for text in case["observed"]:
        if view["stage"] == "observed":
            act({"do": "say", "text": text})
        if view["offer"] and view["stage"] == "observed":
            act({"do": "pick", "cards": [0]})
    for text in [case["expected"], *(step["said"] for step in case["steps"])]:
        act({"do": "say", "text": text})


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("data", help="a copy of the --data of a server that has explored PyTorch or TensorFlow")
    arguments.add_argument("--at-once", type=int, default=20)
    arguments.add_argument("--kills", type=int, default=20)
    args = arguments.parse_args()
    server, draw = Server(args.program, args.data), random.Random(0)
    while not all(it["model"]["has_embeddings"] for it in server.ask("libraries")):
        time.sleep(0.5)
    libraries = {it["model"]["module"]: it["id"] for it in server.ask("libraries") if it["id"] != "example"}
    lines = (ROOT / "eval/intake-conversations.jsonl").read_text().splitlines()
    cases = [case for case in map(json.loads, lines) if case["library"] in libraries]
    confirmed: dict[str, Json] = {}
    alone, together = list[float](), list[float]()
    for count, seconds in [(1, alone), (args.at_once, together)]:
        with ThreadPoolExecutor(count) as pool:
            for done in [
                pool.submit(converse, server, libraries[it["library"]], it, confirmed, seconds) for it in cases
            ]:
                done.result()
        median, late = statistics.median(seconds), statistics.quantiles(seconds, n=20)[-1]
        print(f"{count} at once: {len(seconds)} replies, median {1000 * median:.0f} ms, p95 {1000 * late:.0f} ms")

    def until_killed(server: Server, seconds: list[float]) -> None:
        try:
            while case := draw.choice(cases):
                converse(server, libraries[case["library"]], case, confirmed, seconds)
        except (OSError, http.client.HTTPException):
            pass

    lost, replies = 0, list[float]()
    for _ in range(args.kills):
        confirmed.clear()
        threads = [threading.Thread(target=until_killed, args=(server, replies)) for _ in range(args.at_once)]
        for thread in threads:
            thread.start()
        time.sleep(draw.uniform(0.5, 2))
        server.kill()
        for thread in threads:
            thread.join()
        server = Server(args.program, args.data)
        for name, view in confirmed.items():
            lost += server.ask(f"conversations/{name}")["messages"][: len(view["messages"])] != view["messages"]
    server.kill()
    print(f"{args.kills} kills during {len(replies)} confirmed replies: {lost} conversations lost a message")
    raise SystemExit(1 if lost or not replies else 0)


if __name__ == "__main__":
    main()

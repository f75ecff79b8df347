"""A scripted model's claims and patches on a real build. This proves plumbing, not quality."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

CRASH = "tf.raw_ops.DrawBoundingBoxes(images=tf.ones([2]), boxes=tf.ones([1, 1, 4]))"
CHECK = '    OP_REQUIRES(context, pictures.dims() > 3, errors::InvalidArgument("four dimensions"));'


@pytest.fixture
def audit(tensorflow_repo):
    """Audits with a model that claims the missing rank check, backs it with `call`, and offers `patches` in turn."""
    tensorflow_repo.write("tensorguard.toml", 'version = 1\n[rules]\nassumed-rank = "off"\n')

    def run(call, status, patches=(CHECK,), requests=()):
        prompts, left = [], list(patches)

        def answer(prompt):
            if '- "replaces":' in prompt:
                return {"line": 7, "replaces": 0, "code": left.pop(0) if len(left) > 1 else left[0]}
            if '- "explanation":' in prompt:
                return {"explanation": "No rank check.", "violation": "missing", "element": "other", "symptom": "other"}
            claim = {"line": 7, "condition": "pictures.dims() > 3", "summary": "No rank check.", "call": call}
            return {"bugs": [claim], "requests": [] if "results so far" in prompt else list(requests)}

        class Model(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                prompts.append(request["messages"][-1]["content"])
                message = {"content": json.dumps(answer(prompts[-1]))}
                self.send_response(200)
                self.end_headers()
                self.wfile.write(json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode())

        with HTTPServer(("127.0.0.1", 0), Model) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            model = ["--model", "scripted", "--llm-url", f"http://127.0.0.1:{server.server_port}/v1"]
            flags = ["--python", os.environ["TENSORFLOW_PYTHON"], "--no-precedents", "--format", "json"]
            report = tensorflow_repo.run("tensorguard", "audit", "tensorflow", *model, *flags, status=status)
            server.shutdown()
        [finding] = json.loads(report)["findings"]
        return finding, prompts

    return run


def test_a_claim_that_a_run_confirms_blocks_and_a_compiler_error_goes_back_to_the_model(audit):
    finding, prompts = audit(CRASH, status=1, patches=[CHECK.replace('"four dimensions"', "pictures.rank"), CHECK])
    assert (finding["confidence"], finding["evidence"]) == ("high", ["model", "use", "run"])
    assert "SIGABRT" in finding["trial"]["detail"]
    assert "no member named" in prompts[-1], finding["fix"]
    assert "compiler" in finding["fix"]["verified"]


def test_a_model_cannot_fake_a_crash(audit):
    fake = "tf.raw_ops.DrawBoundingBoxes(images=tf.io.gfile.os.abort())"
    finding, prompts = audit(fake, status=0, requests=[{"tool": "run", "argument": "import os\nos.abort()"}])
    assert (finding["confidence"], finding["confirmed"]) == ("medium", False)
    assert "SIGABRT" in prompts[1] and "the call was not run" in prompts[1]

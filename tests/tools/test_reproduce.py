import json
import os
import socket
import sys

import pytest
from conftest import PROGRAM


def test_a_finding_is_confirmed_on_the_real_tensorflow(tensorflow_repo):
    repo = tensorflow_repo
    repo.write("audit.json", repo.run("tensorguard", "audit", "--no-precedents", "--format", "json", status=1))
    flags = ["--findings", "audit.json", "--python", os.environ["TENSORFLOW_PYTHON"], "--format", "json"]
    result = json.loads(repo.run("tensorguard", "reproduce", *flags, status=1))
    [test] = result["tests"]
    assert test["message"].startswith("SIGABRT: Check failed") and "no sandbox" not in str(result["summary"]["notes"])
    repo.run(os.environ["TENSORFLOW_PYTHON"], "-c", test["control"])
    repo.run(os.environ["TENSORFLOW_PYTHON"], "-c", test["code"], status=-6)


def test_candidates_are_contained(repo, tmp_path):
    secret, listener = tmp_path / "secret", socket.create_server(("127.0.0.1", 0))
    secret.write_text("key")
    late = f"if os.fork() == 0:\n  os.setsid()\n  time.sleep(1)\n  open('{tmp_path}/late', 'w')\n  os._exit(0)"
    candidates = {
        "loops": ("while True: pass", "timeout"),
        "fills_memory": ("held = [bytearray(1 << 20) for _ in range(1000)]", "over_limit"),
        "fills_a_file": ("open('big', 'wb').write(bytes(80 << 20))", "clean_error"),
        "writes_beside": (f"open('{tmp_path}/written', 'w')", "clean_error"),
        "writes_the_repository": (f"open('{repo.path}/op.cpp', 'w')", "clean_error"),
        "writes_its_python": (f"open('{sys.prefix}/written', 'w')", "clean_error"),
        "reads_a_secret": (f"open('{secret}').read()", "clean_error"),
        "inherits_a_secret": ("os.environ['TEST_SECRET']", "clean_error"),
        "connects": (f"import socket\nsocket.create_connection({listener.getsockname()}, 1)", "clean_error"),
        "outlives": (f"import os, time\n{late}", "passed"),
        "dumps_no_core": ("import resource\nassert resource.getrlimit(resource.RLIMIT_CORE) == (0, 0)", "passed"),
        "writes_its_folder": ("open('own', 'w').write('x')", "passed"),
    }
    for name, (code, _) in candidates.items():
        repo.write(f"mine/{name}.py", code)
    repo.write("report.md", "It dies.")
    flags = f"--report report.md --candidates mine --python {sys.executable} --timeout 3 --memory 256 --format json"
    result = json.loads(repo.run("tensorguard", "reproduce", *flags.split(), TEST_SECRET="key"))

    outcomes = {each["source"]: each["outcome"] for each in result["candidates"]}
    assert outcomes == {f"{name}.py": outcome for name, (_, outcome) in candidates.items()}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["repo", "secret"]
    assert (repo.path / "op.cpp").read_text()
    listener.setblocking(False)
    with listener, pytest.raises(BlockingIOError):
        listener.accept()


def run_candidate(repo, code, **variables):
    repo.write("mine/one.py", code).write("report.md", "It dies.")
    flags = f"--report report.md --candidates mine --python {sys.executable} --format json"
    return json.loads(repo.run("tensorguard", "reproduce", *flags.split(), **variables))


def test_the_sandbox_has_shared_memory_of_its_own(repo):
    name = f"/dev/shm/tensorguard-test-{os.getpid()}"
    result = run_candidate(repo, f"import multiprocessing\nmultiprocessing.Lock()\nopen('{name}', 'w')")
    assert result["candidates"][0]["outcome"] == "passed" and not os.path.exists(name)


def test_a_sandbox_that_apparmor_refuses_gets_its_remedy(repo):
    repo.write(
        "bin/bwrap", "#!/bin/sh\necho 'bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted' >&2\nexit 1\n"
    )
    (repo.path / "bin/bwrap").chmod(0o755)
    result = run_candidate(repo, "pass", PATH=f"{repo.path}/bin:{PROGRAM.parent}:{os.environ['PATH']}")
    assert "bwrap-userns-restrict" in str(result["summary"]["notes"])

import json
import shutil

import pytest
from conftest import GUARD, PROGRAM, PROJECT, Folder, operator


@pytest.mark.parametrize(
    ("depth", "fail_on", "status"), [("--depth=1", "never", 2), ("--depth=2", "", 1), ("-q", "", 1), ("-q", "never", 0)]
)
def test_the_script_on_a_pull_requests_checkout(repo, tmp_path, depth, fail_on, status):
    repo.run("git", "checkout", "-qb", "topic")
    repo.write("op.cpp", operator("first") + operator("second", GUARD)).commit()
    tip = repo.write("notes.md", "n").commit()
    repo.run("git", "checkout", "-q", "main")
    base = repo.write("theirs.cpp", operator("theirs")).commit()
    repo.run("git", "checkout", "-q", "--detach")
    repo.run("git", "merge", "-q", "--no-edit", "topic")
    repo.run("git", "update-ref", "refs/pull/1/merge", "HEAD")

    # As actions/checkout does it.
    work, runner = Folder(tmp_path / "work"), Folder(tmp_path / "runner")
    work.run("git", "init", "-q")
    work.run("git", "fetch", depth, repo.path.as_uri(), "+refs/pull/1/merge:refs/remotes/pull/1/merge")
    work.run("git", "checkout", "-q", "refs/remotes/pull/1/merge")
    runner.write("event", json.dumps({"pull_request": {"base": {"sha": base}, "head": {"sha": tip}}}))
    shutil.copy(PROGRAM, Folder(runner.path / "tensorguard/bin").path)
    job = {
        "RUNNER_TEMP": runner.path,
        "GITHUB_ACTION_PATH": PROJECT,
        "GITHUB_EVENT_PATH": runner.path / "event",
        "GITHUB_BASE_REF": "main",
        "GITHUB_OUTPUT": runner.path / "output",
        "GITHUB_STEP_SUMMARY": runner.path / "summary",
    }
    work.run(PROJECT / "action/key.sh", **job)
    log = work.run(PROJECT / "action/scan.sh", status=status, FAIL_ON=fail_on, ARGUMENTS="--exclude\na b *\n", **job)

    summary = (runner.path / "summary").read_text()
    outputs = dict(line.split("=", 1) for line in (runner.path / "output").read_text().splitlines())
    assert outputs["status"] == str(status) and len(outputs["key"]) == 40
    if status == 2:
        assert "fetch-depth: 2" in log and "fetch-depth: 2" in summary
    else:
        assert log.startswith(f"::{'error' if status else 'warning'} file=op.cpp,line=2,")
        assert GUARD in summary and "theirs" not in log + summary
        work.run("git", "apply", f"{outputs['reports']}/fixes.patch")


def test_the_workflows_and_scripts_pass_their_linters(repo):
    # Used as a local action, its inputs are checked too.
    shutil.copy(PROJECT / "action.yml", repo.path)
    example = (PROJECT / "examples/gate/github.yml").read_text()
    repo.write(".github/workflows/example.yml", example)
    repo.write(".github/workflows/local.yml", example.replace("OWNER/tensorguard@v0.1.0", "./"))
    shutil.copytree(PROJECT / ".github", repo.path / ".github", dirs_exist_ok=True)
    repo.run("actionlint")
    repo.run("shellcheck", *PROJECT.glob("action/*.sh"), *PROJECT.glob("hooks/*.sh"), *PROJECT.glob(".ci/*"))
    for schema, file in [("github-actions", "action.yml"), ("gitlab-ci", "examples/gate/gitlab.yml")]:
        repo.run("check-jsonschema", "--builtin-schema", f"vendor.{schema}", PROJECT / file)

import json
import shutil

import pytest
import yaml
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


@pytest.mark.parametrize(
    ("event", "ref", "uploaded"),
    [
        ("pull_request", "refs/pull/1/merge", ["op.cpp"]),
        ("push", "refs/heads/main", ["old.cpp", "op.cpp"]),
        ("schedule", "refs/heads/main", ["old.cpp", "op.cpp"]),
        ("merge_group", "refs/heads/gh-readonly-queue/main/pr-1-abc", None),
        ("push", "refs/heads/gh-readonly-queue/main/pr-1-abc", None),
        ("pull_request_target", "refs/heads/main", None),
    ],
)
def test_an_upload_closes_no_alert_that_is_still_there(repo, tmp_path, event, ref, uploaded):
    repo.write("old.cpp", operator("old")).write("a b.cpp", operator("excluded")).commit()
    repo.write("op.cpp", operator("first") + operator("second", GUARD)).commit()
    runner = Folder(tmp_path / "runner")
    shutil.copy(PROGRAM, Folder(runner.path / "tensorguard/bin").path)
    job = {
        "RUNNER_TEMP": runner.path,
        "GITHUB_EVENT_NAME": event,
        "GITHUB_REF": ref,
        "GITHUB_OUTPUT": runner.path / "output",
        "GITHUB_STEP_SUMMARY": runner.path / "summary",
        "ARGUMENTS": "--all-statuses\n--exclude\na b*\n--min-confidence=low",
    }
    repo.run(PROJECT / "action/scan.sh", status=1, **job)
    repo.run(PROJECT / "action/sarif.sh", SCAN_STATUS=1, **job)

    file = dict(line.split("=", 1) for line in (runner.path / "output").read_text().splitlines()).get("file")
    results = file and json.loads((runner.path / file).read_text())["runs"][0]["results"]
    paths = file and sorted(each["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] for each in results)
    assert paths == uploaded


def test_gitlab_gets_a_report_of_the_default_branch_to_compare_with(repo):
    jobs = yaml.safe_load((PROJECT / "examples/gate/gitlab.yml").read_text()).values()
    [job] = [job for job in jobs if "$CI_DEFAULT_BRANCH" in job["rules"][0]["if"]]
    repo.run("sh", "-c", "\n".join(job["script"]))
    assert json.loads((repo.path / job["artifacts"]["reports"]["codequality"]).read_text()) == []

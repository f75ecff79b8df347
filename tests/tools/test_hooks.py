import shutil

import pytest
from conftest import GUARD, PROJECT, Folder, operator

DROPPED = operator("first") + operator("second")


def test_lintrunner_rejects_dropped_checks_and_applies_both_fixes(repo, tmp_path):
    def lint(*flags, status):
        return repo.run("lintrunner", "--data-path", str(tmp_path / "data"), *flags, status=status)

    repo.write(".lintrunner.toml", (PROJECT / "examples/gate/lintrunner.toml").read_text()).commit()
    lint("--all-files", status=0)
    repo.write("op.cpp", DROPPED)
    assert "zero-divisor" in lint(status=1)
    repo.commit()
    assert lint(status=1).count("may be zero") == 2
    lint("-a", status=0)
    assert (repo.path / "op.cpp").read_text().count("TORCH_CHECK") == 2
    lint(status=0)
    repo.write("tensorguard.toml", "fail_no = 'high'")
    assert "fail_on" in lint(status=1)


@pytest.mark.parametrize("hook", ["tensorguard-system", "tensorguard"])
def test_pre_commit_rejects_a_dropped_check_until_it_is_back(repo, project, tmp_path, hook):
    def run(*command, status):
        return repo.run(*command, status=status, PRE_COMMIT_HOME=tmp_path / "home")

    config = f"repos:\n- repo: {project.path}\n  rev: {project.revision}\n  hooks:\n  - id: {hook}\n"
    repo.write(".pre-commit-config.yaml", config).commit()
    assert "audited whole" in run("pre-commit", "run", "--all-files", status=0)
    run("pre-commit", "install", status=0)
    repo.write("op.cpp", DROPPED)
    run("git", "commit", "-qam", "Drop", status=1)
    assert "zero-divisor" in run("pre-commit", "run", "--files", "op.cpp", status=1)
    repo.write("op.cpp", operator("first", GUARD.replace("> 0", ">= 1")) + operator("second", GUARD))
    run("git", "commit", "-qam", "Reword", status=0)


@pytest.mark.parametrize("flags", ["-m base", "--merge-base-with=base", "-r HEAD~2", ""])
def test_lintrunner_compares_with_the_base_that_chose_the_files(repo, tmp_path, flags):
    example = (PROJECT / "examples/gate/lintrunner.toml").read_text()
    repo.write(".lintrunner.toml", example if flags else f"merge_base_with = 'base'\n{example}")
    repo.write("old.cpp", operator("old")).commit()
    repo.run("git", "branch", "base")
    # The last commit touches the file too, and does not touch the one with the old bug.
    repo.write("op.cpp", operator("first") + operator("second", GUARD))
    repo.write("old.cpp", "// A note.\n" + operator("old")).commit()
    repo.write("op.cpp", "// A note.\n" + operator("first") + operator("second", GUARD)).commit()
    said = repo.run("lintrunner", "--data-path", str(tmp_path / "data"), *flags.split(), status=1)
    assert said.count("may be zero") == 1 and "op.cpp" in said and "old.cpp" not in said


def test_the_hook_names_the_remedy_where_it_cannot_build_itself(repo, tmp_path):
    hook = Folder(tmp_path / "hook")
    shutil.copytree(PROJECT / "hooks", hook.path / "hooks")
    hook.write("cargo", "#!/bin/sh\nexit 101\n")
    (hook.path / "cargo").chmod(0o755)
    command = f"PATH={hook.path}:$PATH {hook.path}/hooks/pre-commit.sh op.cpp 2>&1"
    assert "skip: [tensorguard]" in repo.run("sh", "-c", command, status=2)

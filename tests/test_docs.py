"""The commands in the docs print what the docs say."""

import os
import re
import subprocess
import sys

import pytest

from tests.support import ROOT, user_environment


def code_blocks(path, language):
    return re.findall(rf"^```{language}\n(.*?)^```", path.read_text(), re.MULTILINE | re.DOTALL)


def run_bash(script, folder):
    environment = user_environment()
    environment["PATH"] = os.path.dirname(sys.executable) + os.pathsep + environment["PATH"]
    command = ["bash", "-euo", "pipefail", "-c", script]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_tutorial_prints_its_worked_values(tmp_path):
    page = ROOT / "docs" / "tutorial.md"
    printed = run_bash("".join(code_blocks(page, "sh")), tmp_path)
    found, expected = (
        [line.rsplit(" ", 1) for line in text.splitlines()]
        for text in (printed, "".join(code_blocks(page, "text")))
    )
    assert [name for name, _ in found] == [name for name, _ in expected]
    assert [float(x) for _, x in found] == pytest.approx([float(x) for _, x in expected], abs=1e-15)

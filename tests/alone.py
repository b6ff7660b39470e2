"""Runs Python in a process where clinvqa cannot be imported, as on a machine without it."""

import os
import subprocess
import sys
from textwrap import dedent


def run_without_clinvqa(code, folder, **environment):
    script = "import sys; sys.modules['clinvqa'] = None\n" + dedent(code)
    environment = {**os.environ, "HF_MODULES_CACHE": str(folder / "modules"), **environment}
    result = subprocess.run(
        [sys.executable, "-c", script],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        stdin=subprocess.DEVNULL,
    )
    assert result.returncode == 0, result.stderr[-4000:]
    assert "[y/N]" not in result.stdout

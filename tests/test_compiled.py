import os
import subprocess
import sys


def test_stored_code_is_dropped_when_only_a_subroutine_changes(tmp_path):
    header = "from spherelearn.runtime.compiled import compiled, subroutine\n"
    (tmp_path / "caller.py").write_text(
        f"{header}from callee import inner\n@compiled\ndef outer(x):\n    return inner(x)\n"
    )
    script = "from caller import outer; print(outer(1), sum(outer.stats.cache_hits.values()))"

    def result_and_hits(step):
        (tmp_path / "callee.py").write_text(
            f"{header}@subroutine\ndef inner(x):\n    return x + {step}\n"
        )
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
        command = [sys.executable, "-c", script]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert [result_and_hits(step) for step in (1, 1, 5)] == [["2", "0"], ["2", "1"], ["6", "0"]]

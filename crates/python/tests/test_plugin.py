"""`simulate` and `pytest --lowtide`, as far as they need no front end. ../gpu_tests has the rest."""

import subprocess
import sys

import pytest

import lowtide

pytest_plugins = ["pytester"]


def test_no_front_end_is_imported(tmp_path):
    for name in "torch", "triton", "numba_cuda_mlir", "flydsl":
        (tmp_path / f"{name}.py").write_text("raise SystemExit('imported')")
    script = "import lowtide\nwith lowtide.simulate('gfx942') as simulation: print(simulation.launches)"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path) == b"0\n"


def test_an_unknown_version_of_a_front_end_is_named(tmp_path):
    (tmp_path / "flydsl").mkdir()
    (tmp_path / "flydsl/__init__.py").write_text("__version__ = '9.1'")
    script = "import lowtide\nwith lowtide.simulate('gfx942'): import flydsl"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert "flydsl 9.1 has no flydsl.compiler" in done.stderr and "tested with flydsl 0.5" in done.stderr


@pytest.mark.parametrize(
    "choices, message",
    [
        ({"chip": "sm90"}, "did you mean 'sm_90'"),
        ({"chip": "gfx11-generic"}, "a family of chips"),
        ({"chip": "sm_90", "skip_checks": "races"}, "there is no check 'races'"),
        ({"chip": "sm_90", "autotune": "best"}, "autotune must be"),
        ({"chip": "sm_90", "max_steps": 0}, "max_steps must be"),
    ],
)
def test_a_wrong_choice_is_refused(choices, message):
    with pytest.raises(ValueError, match=message):
        lowtide.simulate(**choices)


def test_the_plugin_does_nothing_unless_it_is_asked(pytester):
    pytester.makepyfile("import sys\ndef test_it(): assert 'lowtide._live' not in sys.modules")
    plain = pytester.runpytest_subprocess()
    plain.assert_outcomes(passed=1)
    plain.stdout.no_fnmatch_line("lowtide: *")
    asked = pytester.runpytest_subprocess("--lowtide=sm_80")
    asked.stdout.fnmatch_lines(["lowtide: 0 launches on sm_80, 0 with faults"])
    assert pytester.runpytest_subprocess("--lowtide=sm_81").ret == pytest.ExitCode.USAGE_ERROR


def test_a_profile_needs_a_chip_and_replaces_no_test(pytester):
    test = pytester.makepyfile("def test_it(): pass")
    for words in ["--lowtide-profile"], ["--lowtide=sm_80", "--lowtide-profile-file", test.name]:
        assert pytester.runpytest_subprocess(*words).ret == pytest.ExitCode.USAGE_ERROR
    assert test.read_text() == "def test_it(): pass"

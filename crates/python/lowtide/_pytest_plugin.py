"""`pytest --lowtide=CHIP`: the whole run is one simulation. Without that option, nothing changes."""

from __future__ import annotations

import argparse
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from ._errors import Error
from ._profile import Profile
from ._simulation import Simulation, checks_named

_SIMULATION = pytest.StashKey[Simulation]()
_MARKER = "lowtide_skip_check"
_SHOWN_LINES = 20


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("lowtide", "running GPU kernels on the CPU")
    group.addoption(
        "--lowtide",
        metavar="CHIP",
        help="run kernels on the CPU, as compiled for gfx942, sm_90a or another chip",
    )
    group.addoption(
        "--lowtide-skip-check",
        action="append",
        default=[],
        metavar="NAME",
        help="do not look for one kind of fault, such as race; may be repeated",
    )
    group.addoption(
        "--lowtide-autotune",
        choices=["first", "all"],
        default="first",
        help="run the first configuration that fits the chip (the default), or all",
    )
    group.addoption(
        "--lowtide-max-steps", type=int, metavar="COUNT", help="the most instructions for one block's threads"
    )
    group.addoption(
        "--lowtide-profile",
        action="store_true",
        help="count transactions, bank conflicts and idle lanes, and show the worst lines",
    )
    group.addoption(
        "--lowtide-profile-file",
        type=_profile_file,
        metavar="FILE",
        help="the same, and write all lines to a .html, .json or .txt file",
    )


def _profile_file(name: str) -> Path:
    """With no value given, the option would take a test file's name, and replace that file."""
    path = Path(name).absolute()
    if path.suffix.lower() not in (".html", ".htm", ".json", ".txt"):
        raise argparse.ArgumentTypeError(f"{name} does not end in .html, .json or .txt")
    if not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"there is no folder {path.parent}")
    return path


def _start(config: pytest.Config, options: Any) -> None:
    if options.lowtide is None or _SIMULATION in config.stash:
        return
    try:
        choices = (options.lowtide_skip_check, options.lowtide_autotune, options.lowtide_max_steps)
        profile = Profile() if options.lowtide_profile or options.lowtide_profile_file else None
        simulation = Simulation(options.lowtide, *choices, profile).__enter__()
    except (Error, ValueError) as error:
        raise pytest.UsageError(f"--lowtide: {str(error).removeprefix('error: ')}") from None
    config.stash[_SIMULATION] = simulation
    config.add_cleanup(simulation.__exit__)


# Libraries inspect the device when they are imported, which a conftest.py may do.
@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    _start(early_config, early_config.known_args_namespace)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", f"{_MARKER}(*names): under --lowtide, do not look for these kinds of fault"
    )
    if config.option.lowtide is None and (
        config.option.lowtide_profile or config.option.lowtide_profile_file
    ):
        raise pytest.UsageError("a profile needs --lowtide=CHIP")
    _start(config, config.option)


def pytest_report_header(config: pytest.Config) -> list[str]:
    simulation = config.stash.get(_SIMULATION, None)
    return [f"lowtide: simulating {simulation.chip.name}"] if simulation else []


# This comes before the test's fixtures, whose launches the marker covers too.
@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    if simulation := item.config.stash.get(_SIMULATION, None):
        names = [name for marker in item.iter_markers(_MARKER) for name in marker.args]
        simulation.skip_checks |= checks_named(names)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, object, None]:
    simulation = item.config.stash.get(_SIMULATION, None)
    before = simulation.skip_checks if simulation else frozenset()
    yield
    if simulation:
        simulation.skip_checks = before


def pytest_sessionfinish(session: pytest.Session) -> None:
    simulation = session.config.stash.get(_SIMULATION, None)
    if simulation and hasattr(session.config, "workeroutput"):
        session.config.workeroutput["lowtide"] = (simulation.launches, simulation.faults)
        session.config.workeroutput["lowtide_profile"] = simulation.profile and simulation.profile.json()
    elif simulation and simulation.profile and session.config.option.lowtide_profile_file:
        simulation.profile.save(session.config.option.lowtide_profile_file)


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node: Any) -> None:
    """Adds the counts of one of xdist's workers."""
    if simulation := node.config.stash.get(_SIMULATION, None):
        launches, faults = getattr(node, "workeroutput", {}).get("lowtide", (0, 0))
        simulation.launches += launches
        simulation.faults += faults
        counts = getattr(node, "workeroutput", {}).get("lowtide_profile")
        if simulation.profile and counts:
            simulation.profile._native.add_json(counts)


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if simulation := config.stash.get(_SIMULATION, None):
        if simulation.profile:
            terminalreporter.write_line(simulation.profile._native.table(_SHOWN_LINES).rstrip())
        launches, faults = simulation.launches, simulation.faults
        counts = f"{launches} launch{'es' * (launches != 1)} on {simulation.chip.name}, {faults} with faults"
        terminalreporter.write_line(f"lowtide: {counts}", yellow=not launches)

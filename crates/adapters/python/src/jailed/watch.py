"""Notes which packages the tests import, and the result of each test. Every Python of the environment starts with it.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import atexit
import os
import sys

RECORD: str | None = os.environ.get("CODEGENIE_SEEN")


def note(kind: str, name: str) -> None:
    # Tests may put a mock in the place of `open`, or of anything in `os`.
    _write(_record, (_dumps({kind: name}) + "\n").encode())


class Watcher:
    """It is asked first about each import, and finds nothing."""

    def __init__(self, modules: dict[str, str], is_broken: bool) -> None:
        self.modules = modules
        self.is_broken = is_broken

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "unittest.case":
            watch_unittest()
        if self.is_broken and name in self.modules:
            note("loaded", self.modules[name])
            raise RuntimeError(f"codegenie has broken {name}, to see whether the tests notice")

    def sum_up(self, root: str) -> None:
        for name, key in self.modules.items():
            if name in sys.modules:
                note("loaded", key)
        for module in list(sys.modules.values()):
            file = vars(module).get("__file__") if type(module) is type(sys) else None
            if isinstance(file, str) and os.path.abspath(file).startswith(root) and "/.git/" not in file:
                note("source", "")
                break


def watch_unittest() -> None:
    """Django's runner reports through the same class. pytest has its own, even for these tests."""
    result = sys.modules["unittest.result"].TestResult

    def watch(method: str, kind: str) -> None:
        plain = getattr(result, method)

        def watched(self: object, test: object, *rest: object) -> object:
            if method != "addSubTest" or rest[-1] is not None:
                note(kind, test.id())
            return plain(self, test, *rest)

        setattr(result, method, watched)

    watch("addSuccess", "passed")
    for method in ("addFailure", "addError", "addSubTest"):
        watch(method, "failed")


def pytest_runtest_logreport(report) -> None:  # type: ignore[no-untyped-def]
    # The process that hands tests out to others hears of their results too.
    if "PYTEST_XDIST_WORKER" not in os.environ and (report.failed or (report.passed and report.when == "call")):
        note(report.outcome, report.nodeid)


def pytest_collectreport(report) -> None:  # type: ignore[no-untyped-def]
    if report.failed:
        note("failed", report.nodeid)


def start(record: str) -> None:
    global _record, _write, _dumps
    import json

    _record, _write, _dumps = os.open(record, os.O_WRONLY | os.O_APPEND | os.O_CREAT), os.write, json.dumps
    with open(os.path.join(os.path.dirname(record), "orders.json")) as file:
        orders = json.load(file)
    watcher = Watcher(orders["modules"], orders["is_broken"])
    sys.meta_path.insert(0, watcher)
    atexit.register(watcher.sum_up, orders["root"])


if RECORD:
    start(RECORD)

"""Changes to another package that can all be undone."""

from __future__ import annotations

import functools
import importlib
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NoReturn

from .._errors import Error, failure

_ABSENT = object()
Function = Callable[..., Any]


class Patches:
    """Those to one package. A hook that it lacks is an error that names its version."""

    def __init__(self, package: str, tested: str) -> None:
        self.package, self.tested = package, tested
        self.undoing = ExitStack()

    def missing(self, hook: str) -> Error:
        version = getattr(sys.modules.get(self.package), "__version__", "of an unknown version")
        problem = f"{self.package} {version} has no {hook}, which lowtide needs to run its kernels"
        return failure(f"{problem}; it is tested with {self.package} {self.tested}", "not_installed")

    def module(self, name: str) -> Any:
        """`name` is that of a module within the package."""
        path = f"{self.package}.{name}"
        try:
            return importlib.import_module(path)
        except ModuleNotFoundError as error:
            if not f"{path}.".startswith(f"{error.name}."):
                raise
            raise self.missing(path) from None

    def get(self, owner: object, name: str) -> Any:
        found = getattr(owner, name, _ABSENT)
        if found is _ABSENT:
            raise self.missing(f"{getattr(owner, '__name__', type(owner).__name__)}.{name}")
        return found

    def add(self, owner: object, name: str, value: object) -> None:
        """Sets an attribute that need not be there."""
        before = vars(owner).get(name, _ABSENT)
        setattr(owner, name, value)
        if before is _ABSENT:
            self.undoing.callback(delattr, owner, name)
        else:
            self.undoing.callback(setattr, owner, name, before)

    def set(self, owner: object, name: str, value: object) -> None:
        self.get(owner, name)
        self.add(owner, name, value)

    def replace(self, owner: object, name: str, function: Function) -> None:
        """Whoever imports the new function by name gets the old one back too."""
        original = self.get(owner, name)
        current = [function]

        @functools.wraps(original, updated=())
        def patched(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            return current[0](*args, **kwargs)

        def forward(*args: Any, **kwargs: Any) -> Any:
            latest = getattr(owner, name)
            return (original if latest is patched else latest)(*args, **kwargs)

        self.add(owner, name, patched)
        self.undoing.callback(current.__setitem__, 0, forward)

    def around(self, owner: object, name: str) -> Callable[[Function], Function]:
        """Decorates a replacement that gets the original before its own arguments."""

        def decorate(function: Function) -> Function:
            self.replace(owner, name, functools.partial(function, self.get(owner, name)))
            return function

        return decorate

    def refuse(self, owner: object, name: str, what: str) -> None:
        def refused(*_: object, **__: object) -> NoReturn:
            raise failure(f"{what} cannot be simulated")

        self.replace(owner, name, refused)

    def keep_apart(self, owner: type, name: str, key: object, make: Callable[[Any], object]) -> None:
        """Gives each instance another value of an attribute, such as a cache, for each `key`."""

        def get(instance: object) -> object:
            values = vars(instance).setdefault(f"_lowtide_{name}", {})
            return values[key] if key in values else values.setdefault(key, make(instance))

        def set_(instance: object, value: object) -> None:
            vars(instance).setdefault(f"_lowtide_{name}", {})[key] = value
            if name not in vars(instance):
                vars(instance)[name] = make(instance)

        self.add(owner, name, property(get, set_))

    def environment(self, name: str, value: str) -> None:
        if name in os.environ:
            self.undoing.callback(os.environ.__setitem__, name, os.environ[name])
        else:
            self.undoing.callback(os.environ.pop, name, None)
        os.environ[name] = value

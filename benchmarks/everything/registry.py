"""The cases, and what they must cover."""

import inspect
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module

import typer

from benchmarks.everything import cases
from whichnext import Client
from whichnext.cli.main import app
from whichnext.client.project import Project

_BELOW_A_PROJECT = "/projects/{project}"


@dataclass(frozen=True)
class Case:
    name: str
    run: Callable
    scene: Callable
    covers: tuple[str, ...]
    spoils: bool


_CASES = []


def case(scene, *covers, spoils=False):
    """Registers a function of a `Bench`. If it `spoils` the scene for others, the next case gets a fresh copy.

    It covers routes such as `GET P/images`, commands such as `whichnext token list`, and calls such as `Project.label`.
    """

    def register(run):
        _CASES.append(Case(f"{run.__module__.rpartition('.')[2]}.{run.__name__}", run, scene, covers, spoils))
        return run

    return register


def every_case():
    for module in pkgutil.iter_modules(cases.__path__):
        import_module(f"{cases.__name__}.{module.name}")
    return _CASES


def routes(schema):
    """A route at the root counts as its twin below a project."""
    return {
        f"{method.upper()} {path.replace(_BELOW_A_PROJECT, 'P')}"
        for path, methods in schema["paths"].items()
        if _BELOW_A_PROJECT + path not in schema["paths"]
        for method in methods
    }


def commands(command=None, name="whichnext"):
    command = command or typer.main.get_command(app)
    below = getattr(command, "commands", {})
    own = {name} if not below or command.invoke_without_command else set()
    return own.union(*(commands(child, f"{name} {word}") for word, child in below.items()))


def calls():
    return {
        f"{kind.__name__}.{name}"
        for kind in (Client, Project)
        for name, _ in inspect.getmembers(kind, inspect.isroutine)
        if not name.startswith("_")
    }

"""The labelled sets, embedded once into the cache that `whichnext simulate` uses."""

import argparse
from pathlib import Path

from whichnext.cli.simulating import embedded
from whichnext.shared.api.projects import ProjectConfig
from whichnext.shared.settings import Settings
from whichnext.simulation.labelled_files import labelled_files
from whichnext.simulation.replay import scratch_coordinator
from whichnext.simulation.table import read_table

SETS = ("caltech101", "scene15", "rsscn7", "neu_steel", "magnetic_tile")
TABLES = ("letter", "usps")
DEFAULT = ProjectConfig(encoder="siglip2-base")
# What peers get: their users would run the published model, with every token.
UNMERGED = ProjectConfig(encoder="siglip2-base", encoder_options={"precision": "int8"})


def parser(description):
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("data", type=Path, help="the folder that docs/benchmarks.md describes")
    arguments.add_argument("--cache", type=Path, default=Settings().cache, help="for vectors and the peer's curves")
    return arguments


def coordinator(arguments):
    return scratch_coordinator(Settings(cache=arguments.cache))


def load(arguments, name, config=DEFAULT):
    if name in TABLES:
        return read_table(arguments.data / "tables" / f"{name}.csv.gz")
    return embedded(
        Settings(cache=arguments.cache), labelled_files(arguments.data / name, tagged=config.task == "multi"), config
    )

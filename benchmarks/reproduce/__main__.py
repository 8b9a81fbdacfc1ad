"""Every reproduced experiment: tables on standard output, plots in --out."""

from importlib import import_module
from pathlib import Path

from benchmarks import data

EXPERIMENTS = ("caltech", "committees", "corel", "indoor", "particles")


def main():
    parser = data.parser(__doc__)
    parser.add_argument("--only", nargs="+", default=EXPERIMENTS, choices=EXPERIMENTS)
    parser.add_argument("--out", type=Path, default=Path("docs/plots"))
    modules = {name: import_module(f"{__package__}.{name}") for name in EXPERIMENTS}
    for module in modules.values():
        module.add_options(parser)
    arguments = parser.parse_args()
    for name in arguments.only:
        modules[name].run(arguments)


main()

"""Which runtimes and precisions give vectors that may share a pool. torch runs on the GPU if there is one."""

from dataclasses import replace

import numpy as np

from benchmarks import data
from whichnext import offline
from whichnext.services.feature_extraction.device import Device, choose
from whichnext.services.feature_extraction.service import FeatureExtractionService
from whichnext.shared import folders
from whichnext.shared.arrays import unit
from whichnext.shared.contracts.extraction import EncoderChoice
from whichnext.shared.store import Store


def main():
    parser = data.parser(__doc__)
    parser.add_argument("--encoder", default="siglip2-base")
    parser.add_argument("--set", default="scene15")
    parser.add_argument("--each", type=int, default=10, help="images of each class")
    arguments = parser.parse_args()
    classes = {}
    for name, path in folders.scan(arguments.data / arguments.set).files.items():
        classes.setdefault(name.split("/")[0], []).append(path)
    files = {str(path): path for paths in classes.values() for path in paths[: arguments.each]}
    labels = np.array([path.parent.name for path in files.values()])
    by_torch = choose(runtime="torch")
    sides = {
        "float graph": (Device(), "float"),
        f"torch single, {by_torch.name}": (replace(by_torch, half=False, batch=8), "float"),
        f"torch half, {by_torch.name}": (replace(by_torch, half=True, batch=8), "float"),
        "int8 graph": (Device(), "int8"),
        "int8 graph, tokens merged": (Device(), "merged"),
    }
    print(f"{arguments.encoder}, {len(files)} images of {arguments.set}; each is looked up among the float graph's")
    print(
        "| Vectors | Mean cosine | Least, in any view | Same nearest neighbour | Its accuracy |\n|---|---|---|---|---|"
    )
    exact = None
    for name, (device, precision) in sides.items():
        service = FeatureExtractionService(Store(arguments.cache), arguments.cache, None, device)
        choice = EncoderChoice(name=arguments.encoder, options={"precision": precision})
        found = dict(offline.embed_files(service, choice, files, {}))
        vectors = np.array([found[name] for name in files], np.float64)
        views = unit(vectors.reshape(len(files) * len(service.describe(choice).views), -1))
        views = views.reshape(len(files), -1, views.shape[1])
        exact = views if exact is None else exact
        nearest, expected = ((side[:, 0] @ exact[:, 0].T - 2 * np.eye(len(files))).argmax(1) for side in (views, exact))
        cosines, shares = (views * exact).sum(axis=2), (nearest == expected, labels[nearest] == labels)
        cells = f"{cosines[:, 0].mean():.6f}", f"{cosines.min():.6f}", *(f"{share.mean():.1%}" for share in shares)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

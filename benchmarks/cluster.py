"""Two one-core Dask workers beside one, on real images; then one of the two is killed midway."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import data
from tests.support.cluster import Cluster, kill, ready
from tests.support.deployment import Deployment
from whichnext.shared import folders


def timed(service, paths, midway=None):
    """From the request to the end of the job, with the vectors and the number of rows that were stored."""
    project, started = service.project(), time.perf_counter()
    items = [{"id": str(index), "source": str(path)} for index, path in enumerate(paths)]
    job = project.post("imports", json={"items": items}).json()
    while (job := service.http.get(f"/jobs/{job['id']}").json())["state"] not in ("done", "failed"):
        if midway and job["done"] >= len(paths) / 2:
            midway = midway()
        time.sleep(0.2)
    seconds, vectors = time.perf_counter() - started, project.vectors()
    rows = service.coordinator.project(project.name).space.rows
    project.post("models")  # the fit that follows an import must not run into the next timing
    project.delete(project.url)  # or the next run would find its vectors
    return seconds, vectors, rows


def main():
    parser = data.parser(__doc__)
    parser.add_argument("--images", type=int, default=1200)
    parser.add_argument("--encoder", default="siglip2-base")
    arguments = parser.parse_args()
    root = (arguments.data / "caltech101").resolve()
    every = list(folders.scan(root).files.values())
    paths = [every[index] for index in np.random.default_rng(0).permutation(len(every))[: arguments.images]]
    with TemporaryDirectory() as folder, Cluster(Path(folder), WHICHNEXT_CACHE=arguments.cache) as cluster:
        settings = {"encoder": arguments.encoder, "cache": arguments.cache, "allow_root": (root,)}
        ready(cluster.start("scheduler"))
        service = cluster.enter_context(Deployment(Path(folder), dask_url=cluster.url, **settings))
        results = []
        for count in (1, 2):
            worker = ready(cluster.start("worker", "--cores", 1))
            timed(service, paths[:24])  # each loads the encoder
            results.append(timed(service, paths))
            print(f"{count} one-core workers: {len(paths) / results[-1][0]:.1f} images/s (n = {len(paths)})")
        print(f"two against one: {results[0][0] / results[1][0]:.2f}x (target 1.8x)")
        _, vectors, rows = timed(service, some := paths[: len(paths) // 3], midway=lambda: kill(worker))
        same = sum(np.array_equal(vector, results[0][1][name]) for name, vector in vectors.items())
        print(f"one killed midway: {len(some)} images, {rows} stored vectors, {same} equal to those of one worker")


if __name__ == "__main__":
    main()

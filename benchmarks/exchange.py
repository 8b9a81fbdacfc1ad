"""Labels out and back in, in every format: seconds, the server's memory, and how long an annotator waits meanwhile."""

import argparse
import itertools
import tempfile
import time

import numpy as np

from benchmarks import server
from whichnext.services.coordinator.exchange.formats import FORMATS


def measured(running, work):
    classes = itertools.cycle("ab")
    with running.watched(lambda http: server.post_labels(http, {"probe": next(classes)})) as (waits, resident):
        before, started = running.process.cpu_times(), time.perf_counter()
        work()
        seconds, after = time.perf_counter() - started, running.process.cpu_times()
    cpu = after.user + after.system - before.user - before.system
    return f"{seconds:.1f} | {cpu:.1f} | {max(resident, default=0):.2f} | {max(waits, default=0):.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    rows = parser.parse_args().rows
    ids = [f"photos/{index % 100}/{index}.jpg" for index in range(rows)]
    vectors, classes = np.random.default_rng(0).normal(size=(rows, 4)), [f"class {index}" for index in range(20)]
    print("| Step | Seconds | Server CPU | Resident GB | Longest wait |\n" + "|---" * 5 + "|")
    with server.serve("--encoder", "external", "--classes", "a,b") as running, running.client() as http:
        server.add_vectors(http, ["probe"], vectors[:1])
        http.put("/projects/big", json={"classes": classes, "encoder": "external"})
        with running.client() as big:
            big.base_url = f"{running.url}/projects/big"
            for start in range(0, rows, 100_000):
                server.add_vectors(big, ids[start : start + 100_000], vectors[start : start + 100_000])
            text = "id,label\n" + "".join(f"{index}.jpg,{classes[index % 20]}\n" for index in range(rows))
            print(f"| new labels by bare name | {measured(running, lambda: big.post('label-imports', content=text))} |")
            big.post("models")
            for name in FORMATS.members:
                with tempfile.TemporaryFile() as file:

                    def export(name=name, file=file):
                        with big.stream("GET", "export", params={"format": name}) as response:
                            file.writelines(response.iter_bytes())
                        file.seek(0)

                    def import_back(file=file):
                        assert big.post("label-imports", content=file).json() == {"accepted": rows}

                    print(f"| export {name} | {measured(running, export)} |", flush=True)
                    print(f"| import it back | {measured(running, import_back)} |", flush=True)


if __name__ == "__main__":
    main()

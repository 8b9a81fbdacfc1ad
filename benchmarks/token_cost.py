"""What a token with a role adds to a request, beside the server's own. Needs no data."""

import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

from whichnext.client.client import Client
from whichnext.client.local import session
from whichnext.shared.settings import Settings

ROUNDS = 500


def main():
    vectors = np.random.default_rng(0).normal(size=(100, 64)).astype(np.float32)
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(data=Path(folder))
        with Client.from_settings(settings, background=False) as client, session(settings, 0, background=False) as raw:
            project = client.project(classes=["a", "b"], encoder="external")
            project.add_vectors([str(index) for index in range(len(vectors))], vectors)
            project.label({"0": "a", "1": "b"}, annotator="ada")
            project.train()
            labels = {"annotator": "ada", "labels": [{"id": "0", "label": "a"}]}
            for route, body, token in (
                ("/predict", {"vectors": vectors[:1].tolist()}, client.create_token("predict", project="default")),
                ("/labels", labels, client.create_token("annotator", project="default", annotator="ada")),
            ):
                spent = {settings.secret(): [], token.token: []}
                for _ in range(ROUNDS):
                    for secret, times in spent.items():
                        started = time.process_time()
                        raw.send("POST", route, json=body, headers={"Authorization": f"Bearer {secret}"})
                        times.append(1000 * (time.process_time() - started))
                own, issued = map(statistics.median, spent.values())
                print(f"{route}: median CPU {own:.2f} ms with the server's token, {issued:.2f} ms with a role's")


if __name__ == "__main__":
    main()

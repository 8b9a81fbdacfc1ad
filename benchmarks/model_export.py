"""How closely the exported ONNX file agrees with /predict, on images that the project has not seen."""

import io
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image

from benchmarks import data
from whichnext import Client


def as_photo(file):
    """Enlarged to 12 megapixels, a size at which the service lets the JPEG decoder shrink."""
    Image.open(io.BytesIO(file)).convert("RGB").resize((4000, 3000)).save(buffer := io.BytesIO(), "JPEG", quality=90)
    return buffer.getvalue()


def compare(project, path, files, drafted):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    gaps, same = [], 0
    for file, item in zip(files.values(), project.predict(files).predictions, strict=True):
        picture = Image.open(io.BytesIO(file))
        if drafted:
            picture.draft(None, (int(session.get_modelmeta().custom_metadata_map["draft_side"]),) * 2)
        pixels = np.asarray(picture.convert("RGB"))
        probabilities, given = session.run(None, {"pixels": pixels})
        gaps.append(np.abs(probabilities[0] - list(item.scores.values())).max())
        same += list(item.scores)[given.argmax()] == item.label
    return f"{len(files)} | {np.median(gaps):.1e} | {max(gaps):.1e} | {same}"


def main():
    parser = data.parser(__doc__)
    parser.add_argument("--encoders", default="siglip2-base,dinov2-small")
    arguments = parser.parse_args()
    classes = sorted((arguments.data / "caltech101").iterdir())[::5][:20]
    paths = {f"{folder.name}/{n}": path for folder in classes for n, path in enumerate(sorted(folder.iterdir())[:10])}
    pool = {name: path for name, path in paths.items() if int(name[-1]) < 5}
    unseen = {name: path.read_bytes() for name, path in paths.items() if name not in pool}
    photos = {name: as_photo(unseen[name]) for name in list(unseen)[::5]}
    print("| Encoder | File | MB | Input | Images | Median gap | Largest gap | Same label |\n" + "|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as scratch, Client.local(scratch, cache=arguments.cache) as client:
        for encoder in arguments.encoders.split(","):
            project = client.project(encoder, classes=[folder.name for folder in classes], encoder=encoder)
            project.upload(pool)
            project.wait_until_embedded()
            project.label({name: name.partition("/")[0] for name in pool if int(name[-1]) < 2})
            project.train()
            for kind, name, files in (
                ("default", "originals", unseen),
                ("default", "12 MP JPEG", photos),
                ("default", "12 MP JPEG without draft", photos),
                ("portable", "originals", unseen),
            ):
                path = project.export_model(Path(scratch, "model.onnx"), portable=kind == "portable")
                gaps = compare(project, path, files, drafted="without" not in name)
                size = path.stat().st_size / 1e6
                print(
                    f"| {encoder} | {kind} | {size:.0f} | {name} | {gaps} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()

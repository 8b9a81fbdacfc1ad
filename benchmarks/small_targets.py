"""What a crop and tiles gain: on magnetic_tile, and on small marks pasted into large frames."""

import numpy as np
from PIL import Image, ImageDraw

from benchmarks import data, protocol
from whichnext.cli.simulating import embedded
from whichnext.shared.settings import Settings
from whichnext.simulation.labelled_files import labelled_files
from whichnext.simulation.trial import draw_trial

FRAME = (1344, 896)
WORK_AREA = (0.25, 0.25, 0.75, 1.0)
BUDGETS = (20, 40, 80, 160)
EVERY_TOKEN = {"encoder_options": data.UNMERGED.encoder_options}
FRAMINGS = {
    "magnetic_tile": ({}, EVERY_TOKEN, {"tiles": (2, 2)}),
    "marks": ({}, EVERY_TOKEN, {"tiles": (3, 2)}, {"crop": WORK_AREA}, {"crop": WORK_AREA, "tiles": (2, 2)}),
}


def write_marks(source, folder, count=300):
    """A fixed camera on a mosaic of aerial grassland, with shake, flicker and noise. A mark is 2% of its width."""
    random = np.random.default_rng(0)
    tiles = [path for name, path in labelled_files(source).files.items() if name.startswith("Grass/")]
    ground = Image.new("RGB", (FRAME[0] + 4, FRAME[1] + 4))
    for y, x in np.ndindex(5, 7):
        ground.paste(Image.open(tiles[random.integers(len(tiles))]).resize((224, 224)), (224 * x, 224 * y))
    for index in range(count):
        kind, (left, top) = ("clean", "scratch", "spot")[index % 3], random.integers(4, size=2)
        frame = ground.crop((left, top, left + FRAME[0], top + FRAME[1]))
        centre = random.uniform(np.multiply(WORK_AREA[:2], FRAME) + 20, np.multiply(WORK_AREA[2:], FRAME) - 20)
        reach = 14 * np.array([np.cos(angle := random.uniform(0, np.pi)), np.sin(angle)])
        if kind == "scratch":
            ImageDraw.Draw(frame).line([*(centre - reach), *(centre + reach)], (235, 235, 235), 3)
        if kind == "spot":
            ImageDraw.Draw(frame).circle(tuple(centre), 9, (90, 40, 20))
        pixels = np.asarray(frame) * random.uniform(0.9, 1.1) + random.normal(0, 3, (FRAME[1], FRAME[0], 1))
        (folder / kind).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / kind / f"{index}.jpg", quality=90)


def curve(coordinator, dataset, config, seed):
    trial, steps = draw_trial(dataset.labels, seed), range(10, BUDGETS[-1] + 1, 10)
    scores = protocol.scores_at(coordinator, dataset, config, trial, steps, BUDGETS)
    return [100 * score.balanced_accuracy for score in scores]


def main():
    arguments = data.parser(__doc__).parse_args()
    folders = {"magnetic_tile": arguments.data / "magnetic_tile", "marks": arguments.cache / "marks"}
    if not folders["marks"].exists():
        write_marks(arguments.data / "rsscn7", folders["marks"])
    print(f"Balanced accuracy after {BUDGETS} labels, 5 seeds")
    with data.coordinator(arguments) as coordinator:
        for name, framings in FRAMINGS.items():
            for framing in framings:
                config = data.DEFAULT.model_copy(update=framing)
                dataset = embedded(Settings(cache=arguments.cache), labelled_files(folders[name]), config)
                curves = [curve(coordinator, dataset, config, seed) for seed in range(5)]
                print(name, framing or "whole", np.mean(curves, axis=0).round(1), flush=True)


if __name__ == "__main__":
    main()

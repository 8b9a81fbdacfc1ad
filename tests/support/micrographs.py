"""Grey micrographs with known particles: dark rings in heavy noise and uneven light, among discs and rods of dirt."""

import io

import numpy as np
from PIL import Image

EDGES = ("left", "top", "right", "bottom")


def micrograph(seed, size=(256, 192), particles=8, diameters=(20, 30), noise=22):
    """The pixels, and each particle's left, top, right and bottom."""
    random = np.random.default_rng(seed)
    y, x = np.indices(size[::-1]) + 0.5
    pixels = random.uniform(110, 160) + 25 * np.sin(x / random.uniform(60, 120) + y / 90 + random.uniform(0, 6))
    placed = []
    while len(placed) < particles + 6:
        radius = random.uniform(*diameters) / 2
        middle = random.uniform(radius, np.subtract(size, radius))
        if all(np.hypot(*(middle - other)) > 1.15 * (radius + reach) for other, reach in placed):
            placed.append((middle, radius))
    for index, ((column, row), radius) in enumerate(placed):
        across, down, angle = (x - column) / radius, (y - row) / radius, random.uniform(0, np.pi)
        distance = np.hypot(across, down)
        if index < particles:
            shape = np.exp(-(((distance - 0.7) / 0.25) ** 2))
        elif index % 2:
            shape = distance < 0.85
        else:
            shape = (distance < 1) & (np.abs(across * np.cos(angle) + down * np.sin(angle)) < 0.3)
        pixels -= random.uniform(30, 50) * shape
    pixels += random.normal(0, noise, pixels.shape)
    boxes = [[*(middle - radius), *(middle + radius)] for middle, radius in placed[:particles]]
    return pixels.clip(0, 255).astype(np.uint8), np.array(boxes).reshape(-1, 4)


def encoded(pixels, kind="PNG", **options):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, kind, **options)
    return buffer.getvalue()


def listed(boxes, label="ring"):
    return [{"label": label, **dict(zip(EDGES, box, strict=True))} for box in np.asarray(boxes).tolist()]


def voc_xml(filename, boxes, size=(256, 192), label="ring"):
    objects = "".join(
        f"<object><name>{label}</name><difficult>0</difficult><bndbox><xmin>{left + 1}</xmin><ymin>{top + 1}</ymin>"
        f"<xmax>{right}</xmax><ymax>{bottom}</ymax></bndbox></object>\n"
        for left, top, right, bottom in np.rint(boxes).astype(int).tolist()
    )
    sides = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return f"<annotation>\n<filename>{filename}</filename>\n{sides}\n{objects}</annotation>\n".encode()


def errors(found, truth):
    """How many true boxes have no found one whose edges are all within a fifth of their side, and the reverse."""
    found = np.array([[float(box[edge]) for edge in EDGES] for box in found]).reshape(-1, 1, 4)
    close = np.abs(found - truth).max(axis=2) < (truth[:, 2] - truth[:, 0]) / 5
    return int((~close.any(axis=0)).sum()), len(found) - int(close.any(axis=0).sum())

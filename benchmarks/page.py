"""The built-in page: from a key press to the next image on screen, and the map, search and grid on a large pool.

python -m benchmarks.page PHOTOS [--pool 100000]

PHOTOS is a folder of class folders.
"""

import argparse
import time
from pathlib import Path

from benchmarks import server, synthetic
from tests.support.browser import chromium

# From the key's own time stamp to the end of the first frame that is drawn with another, fully loaded image.
STOPWATCH = """() => {
    window.seconds = [];
    addEventListener("keydown", (event) => {
        const shown = () => document.querySelector(".stage img");
        const before = shown();
        const look = () => {
            if (!shown()?.naturalWidth || shown() === before) return requestAnimationFrame(look);
            setTimeout(() => seconds.push((performance.now() - event.timeStamp) / 1000));
        };
        requestAnimationFrame(look);
    }, true);
}"""


def key_presses(photos, presses):
    classes = sorted(folder.name for folder in photos.iterdir() if folder.is_dir())
    with server.serve(photos, "--classes", ",".join(classes)) as running, running.client() as http:
        while http.get("/imports").json()["items"][0]["state"] != "done":
            time.sleep(1)
        with chromium() as browser:
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            page.goto(running.link)
            page.evaluate(STOPWATCH)
            for pause in (1, 0.3, 0.1):
                for _ in range(presses):
                    page.locator(".stage img").wait_for()
                    page.keyboard.press("Enter")
                    time.sleep(pause)
                page.locator(".stage img").wait_for()
                time.sleep(0.5)
                print(f"Key to next image, {pause} s apart: {server.spread(page.evaluate('seconds.splice(0)'))}")
            page.get_by_text("All saved").wait_for()
        print(f"Labels on the server: {http.get('/progress').json()['status']['counts']['labeled']} of {3 * presses}")
        words = [server.timed(http.post, "/search", json={"text": f"a {name} at night"}) for name in classes[:5]]
        print(f"Search by new words in those photos: {server.spread(words)}")


def large_pool(size, classes=20):
    with server.serve() as running, running.client() as http:
        synthetic.fill(http, size, classes, 2000)
        http.post("/models")
        calls = {
            "Progress": lambda _: http.get("/progress"),
            "Map": lambda _: http.get("/map"),
            "Search by id": lambda turn: http.post("/search", json={"id": str(turn)}),
            "Grid": lambda turn: http.post("/grid", json={"label": str(turn)}),
        }
        for name, call in calls.items():
            first, *rest = [server.timed(call, turn) for turn in range(11)]
            print(f"{name}, pool of {size:,}: first {1000 * first:.0f} ms, then {server.spread(rest)}")
        print(f"Resident memory: {running.process.memory_info().rss / 1e9:.2f} GB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--presses", type=int, default=60, help="at each of three paces; PHOTOS needs more than all")
    parser.add_argument("--pool", type=int, default=100_000)
    arguments = parser.parse_args()
    key_presses(arguments.photos, arguments.presses)
    large_pool(arguments.pool)


if __name__ == "__main__":
    main()

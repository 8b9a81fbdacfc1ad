"""Studies of people against the machine."""

import time

from benchmarks.everything import scenes
from benchmarks.everything.registry import case

LINK = "/study/{key}"


@case(
    scenes.thumbnails,
    *("POST P/studies", "GET P/studies", "GET P/studies/{study}", "DELETE P/studies/{study}"),
    *("DELETE P/studies/{study}/people/{number}", f"GET {LINK}", f"GET {LINK}/pictures/{{position}}"),
    *(f"PUT {LINK}/people/{{person}}", f"POST {LINK}/people/{{person}}/guesses"),
    spoils=True,
)
def study(bench):
    http, length = bench.http, bench.size(20, 200)
    with bench.timed("create, and the learner's turn", length):
        made = http.post("/studies", json={"length": length}).json()
        while http.get(own := f"/studies/{made['id']}").json()["state"] == "running":
            time.sleep(0.05)
    link = LINK.format(key=made["link"].rpartition("#")[2])
    people = [f"{link}/people/{number:032}" for number in range(bench.size(10, 100))]
    bench.repeated("invitation", lambda _: http.get(link))
    bench.repeated("picture", lambda turn: http.get(f"{link}/pictures/{turn}"))
    bench.repeated("join", lambda turn: http.put(people[turn], json={"name": str(turn)}), len(people))
    bench.repeated("guess", lambda turn: http.post(f"{people[0]}/guesses", json={"position": turn, "guess": 0}), length)
    bench.repeated("list", lambda _: http.get("/studies"), 5, len(people))
    numbers = [person["number"] for person in http.get(own).json()["participants"]]
    bench.repeated("remove a person", lambda turn: http.delete(f"{own}/people/{numbers[turn]}"), 5)
    with bench.timed("delete", len(people)):
        http.delete(own)

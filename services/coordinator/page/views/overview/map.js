// The map's card: loading it, and what the pointer and the keys do on it.

import { button, card, fill, h } from "../../core/dom.js";
import { icon } from "../../core/icons.js";
import { listed, namesOf, plural } from "../../core/words.js";
import { picture } from "../../parts/picture.js";
import { Scatter } from "./scatter.js";

// While images come in, each map is laid out afresh, which takes time from embedding them.
const SECONDS_WHILE_EMBEDDING = 20;
const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

function caption({ image, names }) {
  if (image.state === "disputed") return "Tied";
  if (!namesOf(image)) return names.length ? `${listed(names)}?` : "Unlabelled";
  return listed(names) + (image.source === "human" ? "" : ` (${image.source})`);
}

export function mapCard(project, open, signal) {
  const canvas = h("canvas", {
    tabindex: 0,
    role: "application",
    "aria-label": "Map of the pool. Arrow keys move between images, and Enter opens one.",
  });
  const [peek, message, note] = [
    h(".peek", { hidden: true, role: "status" }),
    h(".message", h(".spinner")),
    h("small"),
  ];
  const scatter = new Scatter(canvas, signal);
  let [loaded, loadedAt, loading, drag] = [null, -Infinity, false, null];

  async function load() {
    const { embedded, labeled, auto, disputed } = project.status.counts;
    const state = JSON.stringify([embedded, labeled, auto, disputed, project.balance, project.audit]);
    if (
      loading ||
      state === loaded ||
      (project.waiting && scatter.points.length && Date.now() - loadedAt < 1000 * SECONDS_WHILE_EMBEDDING)
    )
      return;
    loading = true;
    try {
      const { points } = await project.call("GET", "map");
      const drawn = (image) => {
        const names = namesOf(image) ?? namesOf(image.suggestion) ?? [];
        return {
          image,
          names,
          x: image.x,
          y: image.y,
          solid: image.state === "labeled",
          ring: ["auto", "rule"].includes(image.source),
          colour: project.colour(names[0]),
        };
      };
      scatter.update({ points: points.map(drawn) });
      fill(message, !points.length && h("p.muted", "The map appears once images are ready."));
      fill(
        note,
        points.length < project.status.counts.embedded
          ? `A sample of ${plural(points.length, "image")}`
          : plural(points.length, "image"),
      );
      [loaded, loadedAt] = [state, Date.now()];
    } catch (error) {
      if (!scatter.points.length) fill(message, h("p.muted", error.message));
    }
    loading = false;
  }

  function point(at) {
    if (at === scatter.marked) return;
    scatter.update({ marked: at });
    peek.hidden = !at;
    if (!at) return;
    const [x, y] = scatter.place(at);
    fill(peek, picture(at.image), h("small.name", caption(at)));
    peek.style.left = `${x > canvas.clientWidth - 170 ? x - 150 : x + 14}px`;
    peek.style.top = `${Math.max(0, Math.min(y - 60, canvas.clientHeight - 150))}px`;
  }

  canvas.addEventListener("pointerdown", (event) => (drag = { x: event.clientX, y: event.clientY, moved: 0 }));
  canvas.addEventListener("pointermove", (event) => {
    if (!drag || !event.buttons) return point(scatter.near(event.offsetX, event.offsetY));
    const [dx, dy] = [event.clientX - drag.x, event.clientY - drag.y];
    drag = { x: event.clientX, y: event.clientY, moved: drag.moved + Math.hypot(dx, dy) };
    point(null);
    scatter.pan(dx, dy);
  });
  canvas.addEventListener("click", (event) => {
    const at = !(drag?.moved > 5) && scatter.near(event.offsetX, event.offsetY);
    if (at) open(at.image);
  });
  for (const kind of ["pointerleave", "blur"]) canvas.addEventListener(kind, () => point(null));
  canvas.addEventListener("keydown", (event) => {
    if (DIRECTIONS[event.key]) point(scatter.toward(...DIRECTIONS[event.key]));
    else if (event.key === "Enter" && scatter.marked) open(scatter.marked.image);
    else return;
    event.preventDefault();
  });
  project.watch(load, signal);

  const zoom = (factor, title, symbol) =>
    button(".square", () => scatter.zoomBy(factor), { "aria-label": title }, icon(symbol));
  const element = card(
    "Map",
    h(".map", canvas, message, peek, h(".zoom", zoom(2, "Zoom in", "plus"), zoom(0.5, "Zoom out", "minus"))),
    h(
      ".row",
      h("small.named", h("i.dot"), "Labelled"),
      h("small.named", h("i.dot.ring"), "Automatic or by rule"),
      h("small.named", h("i.dot.faint"), "Predicted"),
      h(".spacer"),
      note,
    ),
  );
  return { element, highlight: (name) => scatter.update({ highlighted: name }) };
}

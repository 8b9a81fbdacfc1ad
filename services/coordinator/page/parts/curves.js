// Accuracy in a sliding window, as a study goes on.

import { h, svg } from "../core/dom.js";
import { percent } from "../core/words.js";

const WINDOW = 10;

/** Each line is {kind, title, score}; one without a title is drawn faintly and has no legend. */
export function curves(length, lines) {
  const across = (image) => (length > WINDOW ? (100 * (image - WINDOW)) / (length - WINDOW) : 50);
  const every = length > 120 ? 50 : length > 60 ? 20 : 10;
  const marks = Array.from({ length: Math.floor(length / every) }, (_, at) => (at + 1) * every);
  const level = (share) => [
    svg("line", { x1: 0, x2: "100%", y1: percent(1 - share), y2: percent(1 - share) }),
    svg("text", { x: -8, y: percent(1 - share), dy: 4, "text-anchor": "end" }, percent(share)),
  ];
  const mark = (image) =>
    svg("text", { x: `${across(image)}%`, y: "100%", dy: 20, "text-anchor": "middle" }, String(image));
  const line = ({ kind, score }) => {
    const points = score.curve.map((share, at) => `${across(at + WINDOW)},${100 - 100 * share}`);
    return svg(`polyline.${kind}`, { points: [...points.slice(0, 1), ...points].join(" ") });
  };
  const drawn = lines.filter(({ score }) => score);
  const named = drawn.filter(({ title }) => title);
  const summary = named.map(({ title, score }) => `${title} ${percent(score.accuracy)}`).join(", ");
  return h(
    "figure.curves",
    h(
      ".legend",
      named.map(({ kind, title, score }) => h(`.${kind}`, h("span", title), h("strong", percent(score.accuracy)))),
    ),
    svg(
      "svg",
      { role: "img", "aria-label": `Accuracy: ${summary}` },
      [0, 0.25, 0.5, 0.75, 1].map(level),
      marks.map(mark),
      svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, drawn.map(line)),
    ),
    h("figcaption", `Images seen. Each point is the accuracy over the last ${WINDOW}.`),
  );
}

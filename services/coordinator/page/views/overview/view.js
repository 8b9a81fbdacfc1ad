// Overview: how far the project has come, what is in it, and its models and exports.

import { h } from "../../core/dom.js";
import { guidance } from "../../parts/guidance.js";
import { balanceCard } from "./balance.js";
import { exportCard } from "./export.js";
import { figures } from "./figures.js";
import { gallery } from "./gallery.js";
import { mapCard } from "./map.js";
import { modelsCard } from "./models.js";
import { predictCard } from "./predict.js";

export function overviewView({ project, part, signal }) {
  const images = gallery(project, signal, part === "auto" && part);
  const exporting = exportCard(project, signal);
  const wanted = new Map([
    ["auto", images.element],
    ["export", exporting],
  ]).get(part);
  images.ready.then(() => wanted?.scrollIntoView());
  const map = mapCard(project, images.open, signal);
  return h(
    ".page.wide",
    guidance(project, signal),
    figures(project, signal),
    h(
      ".columns.lopsided",
      map.element,
      balanceCard(project, { browse: images.browse, highlight: map.highlight }, signal),
    ),
    images.element,
    h(".columns.three", modelsCard(project, signal), predictCard(project), exporting),
  );
}

// Overview: how far the project has come, what is in it, and its models and exports.

import { h } from "../../core/dom.js";
import { balanceCard } from "./balance.js";
import { exportCard } from "./export.js";
import { figures } from "./figures.js";
import { gallery } from "./gallery.js";
import { mapCard } from "./map.js";
import { modelsCard } from "./models.js";
import { predictCard } from "./predict.js";

export function overviewView({ project, signal }) {
  const images = gallery(project, signal);
  const map = mapCard(project, images.open, signal);
  return h(
    ".page.wide",
    figures(project, signal),
    h(
      ".columns.lopsided",
      map.element,
      balanceCard(project, { browse: images.browse, highlight: map.highlight }, signal),
    ),
    images.element,
    h(".columns.three", modelsCard(project, signal), predictCard(project), exportCard(project)),
  );
}

// An audit's figures for each class, and which classes the model takes for which.

import { card, h } from "../../core/dom.js";
import { number, percent, plural } from "../../core/words.js";
import { swatch } from "../../parts/class_picker.js";
import { table } from "../../parts/table.js";

const MATRIX_CLASSES = 20;
const PAIRS = 100;

export function classesCard(project, { classes, unmeasured }) {
  const share = (value) => (value === null ? "–" : percent(value));
  const silent = new Set(unmeasured);
  const row = ({ name, audited, precision, recall }) => [
    h(".named", swatch(project, name), h("span.name", name), silent.has(name) && h("small.warn", "not covered")),
    number(audited),
    share(precision),
    share(recall),
  ];
  const noun = project.multi ? "Tag" : "Class";
  return card(`By ${noun.toLowerCase()}`, table([noun, "Audited", "Precision", "Recall"], classes.map(row)));
}

export function confusionCard({ classes, confusion }) {
  const seen = new Set(confusion.flatMap((cell) => [cell.true, cell.predicted]));
  const names = classes.map(({ name }) => name).filter((name) => seen.has(name));
  return card("Confusion", names.length > MATRIX_CLASSES ? pairs(confusion) : matrix(names, confusion));
}

function matrix(names, confusion) {
  const row = (name) => {
    const cells = confusion.filter((cell) => cell.true === name);
    const total = cells.reduce((sum, { count }) => sum + count, 0);
    const entry = (predicted) => {
      const count = cells.find((cell) => cell.predicted === predicted)?.count;
      if (!count) return h("td");
      const title = `${name} taken for ${predicted}: ${plural(count, "image")}`;
      const style = { "--share": `${15 + (45 * count) / total}%` };
      return h(predicted === name ? "td.hit" : "td.miss", { title, style }, number(count));
    };
    return h("tr", h("th", { scope: "row" }, h(".name", name)), names.map(entry));
  };
  const heads = names.map((name) => h("th", { scope: "col" }, h(".name", name)));
  return [
    h("small", "A row is what people said, and a column what the model said."),
    h(".table", { tabindex: 0 }, h("table.matrix", h("thead", h("tr", h("td"), heads)), h("tbody", names.map(row)))),
  ];
}

/** Of many classes, a matrix is mostly empty. */
function pairs(confusion) {
  const errors = confusion.filter((cell) => cell.true !== cell.predicted).sort((a, b) => b.count - a.count);
  if (!errors.length) return h("p.muted", "The model agreed with people on every image of the sample.");
  const row = (cell) => [h(".name", cell.true), h(".name", cell.predicted), number(cell.count)];
  return [
    table(["People said", "The model said", "Images"], errors.slice(0, PAIRS).map(row)),
    errors.length > PAIRS && h("small", `These are the ${PAIRS} commonest.`),
  ];
}

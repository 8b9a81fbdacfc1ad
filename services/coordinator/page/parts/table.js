import { h } from "../core/dom.js";

/** The first cell of a row names it, and the others are figures. */
export function table(titles, rows) {
  const row = ([name, ...cells]) =>
    h(
      "tr",
      h("th", { scope: "row" }, name),
      cells.map((cell) => h("td", cell)),
    );
  const heads = titles.map((title) => h("th", { scope: "col" }, title));
  return h(".table", { tabindex: 0 }, h("table", h("thead", h("tr", heads)), h("tbody", rows.map(row))));
}

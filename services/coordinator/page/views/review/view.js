// Review: labels that may be wrong, disagreements, images that fit no class, and duplicates.

import { h } from "../../core/dom.js";
import { linkTo } from "../../core/routes.js";
import { desk } from "./desk.js";
import { duplicates } from "./duplicates.js";
import { disagreements, mistakes, misfits } from "./piles.js";

const PARTS = {
  mistakes: { title: "Mistakes", draw: (project, signal) => desk(project, mistakes(project), signal) },
  disagreements: { title: "Disagreements", draw: (project, signal) => desk(project, disagreements(project), signal) },
  misfits: { title: "Misfits", draw: (project, signal) => desk(project, misfits(project), signal) },
  duplicates: { title: "Duplicates", draw: duplicates },
};

export function reviewView({ project, part, signal }) {
  const chosen = Object.hasOwn(PARTS, part) ? part : "mistakes";
  const link = ([name, { title }]) =>
    h("a", { href: linkTo("review", project.name, name), "aria-current": name === chosen && "page" }, title);
  return h(
    ".workplace",
    h(".parts", { role: "group", "aria-label": "What to review" }, Object.entries(PARTS).map(link)),
    PARTS[chosen].draw(project, signal),
  );
}

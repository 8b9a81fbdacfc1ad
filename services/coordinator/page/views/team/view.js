// Team: who labels, how well they agree, and who has access.

import { h } from "../../core/dom.js";
import { annotatorsCard, opinionsCard } from "./opinions.js";
import { newTokenCard, tokensCard } from "./tokens.js";

export function teamView({ project, signal }) {
  const tokens = tokensCard(project);
  return h(
    ".page",
    h("h1", "Team"),
    h(".columns", annotatorsCard(project, signal), opinionsCard(project)),
    h(".columns", tokens.element, newTokenCard(project, tokens.load)),
  );
}

// How much of the pool is labelled, and by whom.

import { h } from "../core/dom.js";

/** One bar: people, rules, then the model. */
export function sourcesBar(project) {
  const { images, failed, labeled, auto } = project.status.counts;
  const parts = { human: labeled - project.ruled, rule: project.ruled, auto };
  const part = ([source, count]) =>
    h(`i.${source}`, { style: { width: `${(100 * count) / (images - failed || 1)}%` } });
  return h(".bar.sources", Object.entries(parts).map(part));
}

// Groups of images that are the same, or nearly so.

import { button, empty, fill, h, problem } from "../../core/dom.js";
import { namesOf, number, plural, sameNames } from "../../core/words.js";
import { attempt } from "../../parts/dialog.js";
import { inspect } from "../../parts/inspector.js";
import { tile } from "../../parts/tile.js";

const GROUPS = 20;
const FIRST = 12;
const MEMBERS = 100;
const RETRY_SECONDS = 2;

export function duplicates(project, signal) {
  const [summary, list, outcome] = [h("p.muted"), h(".groups"), h("")];
  const more = button("", load, { hidden: true }, "Show more groups");
  let cursor = null;

  async function load() {
    more.hidden = true;
    fill(outcome, h(".spinner"));
    try {
      const page = await project.call("GET", "duplicates", { query: { limit: GROUPS, ...(cursor && { cursor }) } });
      // Until the search is over, groups still grow and merge, so they cannot be paged through.
      if (!page.complete && !cursor) {
        fill(summary, `Still searching the pool: ${plural(page.groups, "group")} so far.`);
        return setTimeout(() => signal.aborted || load(), 1000 * RETRY_SECONDS);
      }
      const found = `${plural(page.groups, "group")}, with ${plural(page.redundant, "image")} beyond the first of each.`;
      fill(summary, page.groups > 0 && `${found} Those are asked about later, but never left out.`);
      fill(outcome, !page.groups && empty("No duplicates", "No two images are the same, or nearly so."));
      list.append(...page.items.map((group) => groupCard(project, group)));
      cursor = page.next_cursor;
      more.hidden = !cursor;
    } catch (error) {
      fill(outcome, problem(error));
      more.hidden = false;
    }
  }

  load();
  return h(".page.wide", summary, list, outcome, h(".row.middle", more));
}

function groupCard(project, group) {
  const [sheet, differ] = [h(".sheet"), h("span.badge.audit_now", "Labels differ")];
  const more = button(".quiet", () => attempt(showMore), `Show more of the ${number(group.size)}`);
  const [images, tiles] = [new Map(group.images.map((image) => [image.id, image])), new Map()];
  let cursor = null;

  function draw(image) {
    const open = () => inspect(project, image, { changed: (now) => (draw(now), compare()) });
    images.set(image.id, image);
    if (tiles.has(image.id)) tile(project, image, open, tiles.get(image.id));
    else tiles.set(image.id, sheet.appendChild(tile(project, image, open)));
  }

  function compare() {
    const labels = [...images.values()].map(namesOf).filter(Boolean);
    differ.hidden = labels.every((names) => sameNames(names, labels[0]));
  }

  async function showMore() {
    const query = { id: group.id, limit: MEMBERS, ...(cursor && { cursor }) };
    const page = await project.call("GET", "duplicates/members", { query });
    page.items.filter((image) => !tiles.has(image.id)).forEach(draw);
    cursor = page.next_cursor;
    more.hidden = !cursor;
    compare();
  }

  group.images.slice(0, FIRST).forEach(draw);
  more.hidden = group.size <= FIRST;
  compare();
  const title = `${number(group.size)} ${group.kind === "exact" ? "exact copies" : "near duplicates"}`;
  return h("section.card", { "aria-label": title }, h(".row", h("h2", title), h(".spacer"), differ), sheet, more);
}

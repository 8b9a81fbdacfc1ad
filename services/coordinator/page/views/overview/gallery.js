// Browsing by class or state, and searching by words or by a similar image.

import { multipart } from "../../core/api.js";
import { button, card, fill, form, h, options, problem, whenChanged } from "../../core/dom.js";
import { acceptDrops, chooser } from "../../parts/drop_zone.js";
import { inspect } from "../../parts/inspector.js";
import { tile } from "../../parts/tile.js";

const PAGE = 24;
const STATES = {
  "": "All images",
  labeled: "Labelled",
  auto: "Labelled automatically",
  disputed: "Tied",
  unlabeled: "Unlabelled",
  skipped: "Skipped",
  failed: "Failed",
};

/** It starts with the images in `state`, if one is given. */
export function gallery(project, signal, state) {
  const filter = h("select", { "aria-label": "Show", onchange: () => list() });
  const words = h("input", {
    type: "search",
    placeholder: "Describe an image",
    "aria-label": "Search by words",
    maxlength: 200,
  });
  const [sheet, heading] = [h(".sheet"), h(".row", { role: "status" })];
  const more = button("", () => list(cursor), { hidden: true }, "Show more");
  const tiles = new Map();
  let [cursor, turn] = [null, 0];

  async function load(request, title, append) {
    const mine = ++turn;
    const clear = () => {
      words.value = "";
      list();
    };
    more.hidden = true;
    fill(heading, title && [h("strong.name", title), button(".quiet", clear, "Clear")]);
    if (!append) fill(sheet, h(".spinner"));
    try {
      const page = await request;
      if (mine !== turn) return;
      if (!append) {
        tiles.clear();
        fill(sheet, !page.items.length && h("p.muted.across", "No such images."));
      }
      for (const image of page.items) tiles.set(image.id, sheet.appendChild(tile(project, image, open)));
      cursor = page.next_cursor;
      more.hidden = !cursor;
    } catch (error) {
      if (mine === turn) fill(sheet, h(".across", problem(error)));
    }
  }

  function list(after) {
    const query = {
      limit: PAGE,
      ...Object.fromEntries(new URLSearchParams(filter.value)),
      ...(after && { cursor: after }),
    };
    return load(project.call("GET", "images", { query }), null, Boolean(after));
  }

  function search(body, title) {
    filter.value = ""; // a search covers the whole pool
    load(project.call("POST", "search", { body }), title).then(() => element.scrollIntoView({ behavior: "smooth" }));
  }

  function open(image) {
    inspect(project, image, {
      changed: (now) => tiles.has(now.id) && tile(project, now, open, tiles.get(now.id)),
      findSimilar: () => search({ id: image.id }, `Similar to ${image.id}`),
    });
  }

  const ofClass = (label) => String(new URLSearchParams({ label }));
  const showFilters = whenChanged(filter, ({ classes, auto }) => [
    options(Object.entries(STATES).map(([state, title]) => [state && `state=${state}`, title])),
    h("optgroup", { label: "Labelled as" }, options(classes.map((name) => [ofClass(name), name]))),
    auto &&
      h(
        "optgroup",
        { label: "Automatically labelled as" },
        options(classes.map((name) => [`state=auto&${ofClass(name)}`, `${name} (automatic)`])),
      ),
  ]);
  project.watch(() => {
    const chosen = filter.value;
    showFilters({ classes: project.status.classes, auto: project.status.counts.auto > 0 });
    filter.value = chosen;
  }, signal);

  const byWords = () =>
    words.value.trim() ? search({ text: words.value }, `Closest to “${words.value.trim()}”`) : list();
  const byFile = ({ files: [first] }) => search(multipart([first]), `Similar to ${first.name}`);
  const tools = h(
    ".row",
    filter,
    form(".row.tight.grow", byWords, words, h("button", "Search")),
    chooser("Search by image", {}, byFile),
  );
  const element = acceptDrops(card("Browse and correct", tools, heading, sheet, h(".row.middle", more)), byFile);
  if (state) filter.value = `state=${state}`;
  project.addEventListener("audit", () => list(), { signal }); // the automatic labels are withdrawn
  const ready = list();

  function browse(name) {
    filter.value = ofClass(name);
    list().then(() => element.scrollIntoView({ behavior: "smooth" }));
    filter.focus({ preventScroll: true });
  }

  return { element, open, browse, ready };
}

// Grid: many images of one suggested class, confirmed at once.

import { button, empty, fill, h, key, options } from "../core/dom.js";
import { Holding } from "../core/holding.js";
import { icon } from "../core/icons.js";
import { keepFocus, onKey } from "../core/keys.js";
import { linkTo } from "../core/routes.js";
import { randomKey } from "../core/session.js";
import { number, percent, plural } from "../core/words.js";
import { guidance } from "../parts/guidance.js";
import { picture } from "../parts/picture.js";

const AROUND_PIXELS = 230; // the advice and the heading above the images and the buttons below

export function gridView({ project, signal }) {
  const holding = new Holding(project, signal, (lost) => {
    for (const id of lost) boxes.get(id)?.checked && boxes.get(id).click();
  });
  const picker = h("select", { "aria-label": "Suggested class", onchange: pick });
  const [tiles, confirmText] = [h(".sheet"), h("span", "Confirm")];
  const confirmButton = button(".primary.large", confirm, confirmText, key("Enter"));
  const undoButton = button("", undo, "Undo");
  const allButton = button(".quiet", tickAll, "Untick all");
  const done = []; // {grid, ids}
  let grid = null;
  let boxes = new Map();
  let [cursor, turn] = ["0", 0];

  const columns = () => getComputedStyle(tiles).gridTemplateColumns.split(" ").length;
  const ticked = () => [...boxes].filter(([, box]) => box.checked).map(([id]) => id);

  /** Images that were left unticked stay reserved until the class changes, so that they do not come straight back. */
  async function load(label, { sameClass = false } = {}) {
    const mine = ++turn;
    show(null, h(".spinner"));
    if (!sameClass) await holding.release();
    try {
      const n = fitting();
      const next = await holding.reserve("grid", { label, n, cursor }, randomKey());
      if (mine !== turn) return holding.release(next.items.map((item) => item.id));
      if (next.items.length < n) cursor = next.next_cursor ?? cursor;
      show(next);
    } catch (error) {
      const toLabel = h("a.button.primary", { href: linkTo("label", project.name) }, "Label one by one");
      if (mine === turn)
        show(
          null,
          empty(
            "Nothing to confirm",
            error.message,
            button("", () => load(label), "Try again"),
            toLabel,
          ),
        );
    }
  }

  /** As many as are in sight without scrolling. */
  function fitting() {
    const rows = ((tiles.closest("main").clientHeight - AROUND_PIXELS) * columns()) / tiles.clientWidth;
    return Math.min(columns() * Math.max(Math.floor(rows), 1), 200);
  }

  function pick() {
    // After a click, Enter should confirm. Someone stepping through the classes by keyboard stays where they are.
    if (!picker.dataset.typed) picker.closest("main").focus();
    load(picker.value);
  }

  function show(next, instead, only) {
    grid = next;
    const box = ({ id }) =>
      h("input", { type: "checkbox", checked: only?.includes(id) ?? true, "aria-label": id, onchange: count });
    boxes = new Map(grid?.items.map((item) => [item.id, box(item)]));
    const tile = (item) =>
      h(
        "label.tile",
        { title: item.id },
        boxes.get(item.id),
        picture(item),
        h("span.tick", icon("check")),
        h("span.tag", percent(item.confidence)),
      );
    fill(tiles, instead ?? (grid.items.length ? grid.items.map(tile) : nothingLeft()));
    for (const image of tiles.querySelectorAll("img")) {
      const own = image.previousSibling;
      image.loading = "eager";
      image.addEventListener("load", count);
      image.addEventListener("error", () => (own.checked ? own.click() : count()));
    }
    if (grid) {
      const counts = new Map(Object.entries(grid.suggested));
      fill(picker, options(project.classes.map((name) => [name, `${name} (${number(counts.get(name) ?? 0)})`])));
      picker.value = grid.label;
    }
    count();
  }

  function nothingLeft() {
    const further = grid.next_cursor && button("", () => load(grid.label, { sameClass: true }), "Look further");
    const others =
      Object.keys(grid.suggested).length > 0 && button(".primary", () => load(null, { sameClass: true }), "Next class");
    return empty(
      "Nothing more to confirm",
      grid.label ? `No other free image looks like “${grid.label}”.` : "No free image has a suggestion.",
      further,
      others,
    );
  }

  function count() {
    const some = ticked().length;
    fill(confirmText, some || !boxes.size ? `Confirm ${plural(some, "image")}` : "None of these");
    fill(allButton, some ? "Untick all" : "Tick all");
    allButton.disabled = !boxes.size;
    // Nothing can be confirmed unseen.
    confirmButton.disabled = !boxes.size || [...tiles.querySelectorAll("img")].some((image) => !image.complete);
    undoButton.disabled = !done.length;
  }

  function tickAll() {
    const on = !ticked().length;
    for (const box of boxes.values()) box.checked = on;
    count();
  }

  function confirm() {
    if (confirmButton.disabled) return;
    const [ids, { label }] = [ticked(), grid];
    const unknown = project.multi ? project.classes.filter((name) => name !== label) : undefined;
    if (ids.length) project.answer(...ids.map((id) => ({ ...project.giving(id, [label]), unknown })));
    for (const id of ids) holding.ids.delete(id);
    done.push({ grid, ids });
    load(label, { sameClass: true });
  }

  function undo() {
    if (!done.length) return;
    const last = done.pop();
    turn++;
    for (const id of last.ids) project.withdraw(id);
    holding.release([...boxes.keys()]);
    show(last.grid, null, last.ids);
  }

  function move(name) {
    const all = [...boxes.values()];
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns(), ArrowDown: columns() }[name];
    const at = all.indexOf(document.activeElement);
    if (step) all[at < 0 ? 0 : at + step]?.focus();
    return step;
  }

  const actions = { Enter: confirm, Undo: undo };
  onKey(document, (name) => (actions[name] ? (actions[name](), true) : move(name)), signal);
  picker.addEventListener("keydown", () => (picker.dataset.typed = "yes"));
  picker.addEventListener("pointerdown", () => delete picker.dataset.typed);
  const afresh = () => {
    done.length = 0; // these and the images on screen may be in the audit's sample
    load(grid?.label);
  };
  project.addEventListener("audit", afresh, { signal });
  queueMicrotask(() => load(null)); // once the view has its size

  const hint = project.multi
    ? "Untick any without this tag. Their other tags stay unknown."
    : "Untick any that do not belong. Those stay unlabelled.";
  return h(
    ".page.wide",
    { onmousedown: keepFocus },
    guidance(project, signal, { brief: true }),
    h(".row", h(".heading", h(".row", h("h1", "Are these all"), picker), h("p.muted", hint))),
    tiles,
    h(".row.dock", undoButton, allButton, h(".spacer"), confirmButton),
  );
}

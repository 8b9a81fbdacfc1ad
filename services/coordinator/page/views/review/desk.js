// Going through a pile of images one by one, to settle each by key or click.

import { button, empty, fill, h, key } from "../../core/dom.js";
import { icon } from "../../core/icons.js";
import { keepFocus, onKey } from "../../core/keys.js";
import { listed, number, plural } from "../../core/words.js";
import { classPicker, toggled } from "../../parts/class_picker.js";
import { loadedPicture, showWhole } from "../../parts/picture.js";

const AT_ONCE = 50;
const MOST = 1000;
const AHEAD = 3;

export function desk(project, pile, signal) {
  const [stage, caption, about, tally] = [h(".stage"), h("span.name"), h(".advice"), h(".tally")];
  const done = []; // {item, names, undo}, where one that was put off has neither
  let [items, shown, tags, turn] = [[], null, [], 0];

  const picker = classPicker(project, choose, signal);
  const acceptText = h("span.name");
  const acceptButton = button(".primary.large", accept, acceptText, key("Enter"));
  const keepButton = pile.keep && button(".keep", keep, "Keep", key("↓"));
  const laterButton = button("", later, "Later", key("→"));
  const undoButton = button("", undo, key("←"), "Undo");
  const zoomButton = button(".quiet.square", zoom, { "aria-label": "Full size" }, icon("zoom"));

  /** A class may have been renamed or removed since the pile was fetched. */
  function proposed() {
    const names = shown && pile.proposal(shown, done.findLast((step) => step.names)?.names);
    return names?.filter((name) => project.classes.includes(name)) ?? [];
  }

  /** Each load ranks afresh, with the answers so far. */
  async function load() {
    const mine = ++turn;
    show(null, h(".spinner"));
    try {
      await project.allSaved();
      const seen = new Set(done.map(({ item }) => item.id));
      const query = { limit: Math.min(seen.size + AT_ONCE, MOST) };
      const page = await project.call("GET", pile.route, { query });
      if (mine !== turn) return;
      items = page.items.filter((item) => !seen.has(item.id)).slice(0, AT_ONCE);
      if (items.length) present();
      else show(null, done.length ? empty("That was all", "You have seen every one.") : empty(...pile.finished));
    } catch (error) {
      if (mine === turn) show(null, empty("Nothing to review for now", error.message, button("", load, "Try again")));
    }
  }

  /** Nothing can be answered unseen. */
  async function present() {
    if (!items.length) return load();
    const [mine, [item]] = [++turn, items];
    for (const next of items.slice(0, AHEAD)) {
      next.loading ??= loadedPicture(next, signal).then((element) => (next.element = element));
    }
    if (!item.element) {
      show(null, h(".spinner"));
      await item.loading;
    }
    if (mine === turn) show(item, item.element);
  }

  function show(item, content) {
    shown = item;
    tags = proposed();
    const { verdict, aside, reason } = item ? pile.about(item) : { verdict: h("span.muted", "…") };
    fill(stage, content);
    fill(caption, item?.id);
    fill(tally, `${number(done.filter((step) => step.undo).length)} reviewed`);
    fill(
      about,
      h(".row", h("h2", pile.title), h(".spacer"), h("small", aside)),
      h(".verdict", verdict),
      h("p.reason", reason),
    );
    for (const one of [keepButton, laterButton, zoomButton]) if (one) one.disabled = !item;
    undoButton.disabled = !done.length;
    drawAnswer();
  }

  function drawAnswer() {
    const saving = `Save ${tags.length ? plural(tags.length, "tag") : "with no tags"}`;
    fill(acceptText, project.multi ? saving : tags.length ? `It is ${listed(tags)}` : "Choose a class");
    acceptButton.disabled = !shown || !(project.multi || tags.length);
    picker.show(project.multi ? tags : [], proposed());
  }

  function step(act, names) {
    if (!shown) return;
    done.push({ item: shown, names, undo: act?.(shown, names) });
    items.shift();
    present();
  }

  function choose(name) {
    if (!project.multi) return step(pile.give, [name]);
    tags = toggled(tags, name);
    drawAnswer();
  }

  function accept() {
    if (!acceptButton.disabled) step(pile.give, tags);
  }

  function keep() {
    if (pile.keep) step(pile.keep);
  }

  function later() {
    step();
  }

  function undo() {
    if (!done.length) return;
    done.at(-1).undo?.();
    items.unshift(done.pop().item);
    present();
  }

  function zoom() {
    if (shown) showWhole(shown);
  }

  const actions = { Enter: accept, ArrowDown: keep, ArrowRight: later, ArrowLeft: undo, Undo: undo, " ": zoom };
  onKey(document, (name) => (actions[name] ? (actions[name](), true) : picker.takeKey(name)), signal);
  load();

  return h(
    ".labelling.desk",
    { onmousedown: keepFocus },
    h("section.viewer", { "aria-label": "Image" }, stage, h("footer", zoomButton, caption, h(".spacer"), tally)),
    h(
      "section.panel",
      { "aria-label": "Answer" },
      about,
      h(".actions", undoButton, acceptButton, keepButton, laterButton),
      picker.element,
    ),
  );
}

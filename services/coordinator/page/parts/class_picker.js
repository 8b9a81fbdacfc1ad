// Choosing among a project's classes: by click, by number key, or by typing, which can also add one.

import { button, fill, h, key } from "../core/dom.js";
import { icon } from "../core/icons.js";
import { digitFor, positionOf } from "../core/keys.js";
import { manages } from "../core/session.js";
import { folded, tidy } from "../core/words.js";

const MATCHES = 50;

const plain = (name) => folded(name).normalize("NFD").replace(/\p{M}/gu, "");

export const swatch = (project, name) => h("i.dot", { style: { "--colour": project.colour(name) } });

export const namesWithSwatches = (project, names) =>
  names.length ? names.map((name) => h("span.named", swatch(project, name), h("span.name", name))) : "No tags";

/** Best first: the very name, its start, a word's start, anywhere. */
function matching(classes, text) {
  const wanted = plain(text);
  const rank = (name) => {
    const whole = plain(name);
    const at = whole.indexOf(wanted);
    if (at <= 0) return at < 0 ? -1 : name === text ? 0 : whole === wanted ? 1 : 2;
    return /[\p{L}\p{N}]/u.test(whole[at - 1]) ? 4 : 3;
  };
  const ranked = classes.map((name) => [rank(name), name]).filter(([place]) => place >= 0);
  return ranked
    .sort((a, b) => a[0] - b[0])
    .slice(0, MATCHES)
    .map(([, name]) => name);
}

export function classPicker(project, choose, signal) {
  const noun = project.multi ? "tag" : "class";
  const title = `Find ${manages() ? "or add " : ""}a ${noun}`;
  const input = h("input", {
    placeholder: title,
    "aria-label": title,
    maxlength: 200,
    autocomplete: "off",
    autocapitalize: "off",
  });
  const list = h(".choices", { role: "group", "aria-label": project.multi ? "Tags" : "Classes" });
  const ticked = h(".chips"); // in a long list, ticked tags may be out of sight
  let [rows, active, drawn, pressed, suggested] = [[], 0, "", [], []];

  function pick(name) {
    if (!project.classes.includes(name)) project.addClass(name);
    leave();
    choose(name);
  }

  function leave() {
    input.value = "";
    if (document.activeElement === input) input.closest("[tabindex]").focus({ preventScroll: true });
    draw();
  }

  function draw() {
    const [text, classes] = [tidy(input.value), project.classes];
    if (drawn === (drawn = JSON.stringify([text, classes, project.status.classes.length]))) return;
    const row = (name, ...content) => ({ name, element: button(".choice", () => pick(name), content) });
    rows = (text ? matching(classes, text) : classes).map((name, at) =>
      row(name, swatch(project, name), h("span.name", name), !text && digitFor(at) && key(digitFor(at))),
    );
    if (text && manages() && !classes.some((name) => folded(name) === folded(text))) {
      rows.push(row(text, h("span.name", `Add the ${noun} “${text}”`)));
    }
    fill(
      list,
      rows.map(({ element }) => element),
    );
    active = 0;
    mark();
  }

  function mark() {
    for (const [at, { name, element }] of rows.entries()) {
      element.classList.toggle("active", Boolean(input.value) && at === active);
      element.classList.toggle("suggested", suggested.includes(name));
      if (project.multi || pressed.length || element.ariaPressed) element.ariaPressed = pressed.includes(name);
    }
  }

  input.addEventListener("input", draw);
  input.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing || !(step || ["Enter", "Escape"].includes(event.key))) return;
    event.preventDefault();
    if (step && rows.length) {
      active = (active + step + rows.length) % rows.length;
      mark();
      rows[active].element.scrollIntoView({ block: "nearest" });
    } else if (event.key === "Enter" && tidy(input.value) && rows.length) pick(rows[active].name);
    else leave();
  });
  project.watch(draw, signal);

  return {
    element: h(".picker", input, list, project.multi && ticked),
    show(nowPressed, nowSuggested = []) {
      [pressed, suggested] = [nowPressed, nowSuggested];
      const chip = (name) =>
        button(".chip", () => choose(name), { "aria-label": `Remove ${name}` }, h("span.name", name), icon("close"));
      fill(ticked, pressed.map(chip));
      mark();
    },
    /** A digit chooses, and any letter starts the search. */
    takeKey(name) {
      const chosen = project.classes[positionOf(name)];
      if (chosen !== undefined) choose(chosen);
      else if (/^[\p{L}/]$/u.test(name)) input.focus();
      return chosen !== undefined || name === "/";
    },
  };
}

/** The list with `name` added, or taken out if it is there. */
export const toggled = (names, name) => (names.includes(name) ? names.filter((one) => one !== name) : [...names, name]);

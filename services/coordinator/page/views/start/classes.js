// Naming a project's classes.

import { button, card, field, fill, form, h, problem, whenChanged } from "../../core/dom.js";
import { folded, plural, tidy } from "../../core/words.js";
import { swatch } from "../../parts/class_picker.js";
import { attempt, dialog } from "../../parts/dialog.js";

/** One on each line, so that a name may hold a comma; or else all on one line. */
export function namesIn(text) {
  return text
    .trim()
    .split(text.trim().includes("\n") ? /,?\s*\n/ : ",")
    .map(tidy)
    .filter(Boolean);
}

export function classesCard(project, signal) {
  const chips = h(".chips");
  const show = whenChanged(chips, (names) =>
    names.map((name) =>
      button(
        ".chip",
        () => edit(project, name),
        { title: "Rename or remove" },
        swatch(project, name),
        h("span.name", name),
      ),
    ),
  );
  project.watch(() => show(project.status.classes), signal);
  const input = h("textarea", { rows: 1, placeholder: "cat, dog, rabbit", "aria-label": "New classes" });
  const add = () =>
    attempt(async () => {
      const known = new Set(project.classes.map(folded));
      await project.write("PUT", "", {
        body: { classes: namesIn(input.value).filter((name) => !known.has(folded(name))) },
      });
      input.value = "";
    });
  input.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    add();
  });
  return card(project.multi ? "Tags" : "Classes", chips, form(".row.tight", add, input, h("button", "Add")));
}

function edit(project, name) {
  const input = h("input", { value: name, required: true, maxlength: 200, autofocus: true });
  const outcome = h("");
  const labelled = project.balance.find((one) => one.name === name).labeled;
  const change = (...call) =>
    project.write(...call).then(
      () => element.close(),
      (error) => fill(outcome, problem(error)),
    );
  const rename = () => change("POST", "classes/rename", { body: { name, to: input.value } });
  // A browser would read these two as steps along the path, and so delete something else.
  const remove = () =>
    [".", ".."].includes(name)
      ? fill(outcome, problem("Rename it first."))
      : change("DELETE", `classes/${encodeURIComponent(name)}`);
  const element = dialog(
    name,
    form(
      ".stack",
      rename,
      field("Name", input, labelled > 0 && `It has ${plural(labelled, "label")}, so it cannot be removed.`),
      outcome,
      h(
        ".row",
        button(".quiet", remove, { disabled: labelled > 0 }, "Remove"),
        h(".spacer"),
        h("button.primary", "Rename"),
      ),
    ),
  );
}

// The bar above every view: the project, the views, the state of the answers, and the person's settings.

import { button, field, form, h, options } from "../core/dom.js";
import { icon } from "../core/icons.js";
import { linkTo } from "../core/routes.js";
import * as session from "../core/session.js";
import { tidy } from "../core/words.js";
import { views } from "../views.js";
import { dialog } from "./dialog.js";
import { saveState } from "./save_state.js";

export const brand = () => h(".brand", h("img", { src: "page/icon.svg", alt: "" }), h("span", "whichnext"));

export function topBar({ projects, project, view, signal, redraw }) {
  const picker = h(
    "select",
    { "aria-label": "Project" },
    options([...projects.map((name) => [name, name]), ...(session.ownsServer() ? [["", "New project…"]] : [])]),
  );
  picker.value = project?.name ?? "";
  picker.addEventListener(
    "change",
    () => (location.hash = picker.value ? linkTo(project ? view : "", picker.value) : linkTo("new")),
  );
  const tab = ([name, { title }]) =>
    h("a", { href: linkTo(name, project.name), "aria-current": name === view && "page" }, icon(name), title);
  return h(
    "header.top",
    brand(),
    projects.length > 0 && (picker.length > 1 || !project ? picker : h("strong.name", project.name)),
    project && h("nav", { "aria-label": "Views" }, Object.entries(views()).map(tab)),
    h(".spacer"),
    saveState(signal),
    button(".quiet.square", () => settings(redraw), { "aria-label": "Settings" }, icon("person")),
  );
}

function settings(redraw) {
  const fixed = Boolean(session.identity().annotator);
  const name = h("input", {
    value: session.annotator(),
    required: true,
    maxlength: 200,
    autofocus: true,
    readonly: fixed,
  });
  const theme = h(
    "select",
    options([
      ["system", "As this device"],
      ["light", "Light"],
      ["dark", "Dark"],
    ]),
  );
  theme.value = session.theme();
  theme.addEventListener("change", () => session.setTheme(theme.value));
  const save = () => {
    if (!fixed && tidy(name.value)) session.setAnnotator(tidy(name.value));
    redraw();
  };
  const leave = () => redraw({ signOut: true });
  dialog(
    "Settings",
    form(
      ".stack",
      save,
      field("Your name", name, fixed ? "Your token sets it." : "Kept with each of your labels."),
      field("Theme", theme),
      h(".row", button(".quiet", leave, "Sign out"), h(".spacer"), h("button.primary", "Save")),
    ),
  );
}

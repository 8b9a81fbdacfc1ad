import { api, pathOf } from "../../core/api.js";
import { check, field, fill, form, h, options, problem } from "../../core/dom.js";
import { linkTo } from "../../core/routes.js";
import { randomKey } from "../../core/session.js";
import { attempt } from "../../parts/dialog.js";
import { namesIn } from "./classes.js";

export function newProjectView(projects, wanted) {
  const name = h("input", {
    required: true,
    maxlength: 200,
    value: wanted || (projects.length ? "" : "default"),
    autofocus: true,
  });
  const classes = h("textarea", { rows: 3, placeholder: "cat, dog, rabbit" });
  const [single, multi] = [true, false].map((checked) => h("input", { type: "radio", name: "task", checked }));
  const encoder = h("select", options([["", "The server's default"]]));
  const outcome = h("");
  attempt(async () => {
    const { items } = await api("GET", "encoders");
    encoder.append(
      ...options(
        items.filter((one) => one.name !== "external").map((one) => [one.name, `${one.name}: ${one.description}`]),
      ),
    );
  });

  async function create() {
    const chosen = name.value.trim();
    if (projects.includes(chosen))
      return fill(outcome, problem(`There is a project “${chosen}” already. Choose another name.`));
    if (!/^[\p{L}\p{N}_][^/]*$/u.test(chosen))
      return fill(outcome, problem("A name starts with a letter or digit, and has no slash."));
    const body = {
      classes: namesIn(classes.value),
      task: multi.checked ? "multi" : "single",
      encoder: encoder.value || undefined,
    };
    try {
      await api("PUT", pathOf(chosen), { body, key: randomKey() });
      history.pushState(null, "", linkTo("start", chosen));
      dispatchEvent(new Event("hashchange")); // the address may be the same as before
    } catch (error) {
      fill(outcome, problem(error));
    }
  }

  return h(
    ".page.narrow",
    h(
      ".heading",
      h("h1", "New project"),
      h("p.muted", "Name what you are looking for. whichnext picks the images that teach it most."),
    ),
    form(
      ".card.stack",
      create,
      field("Name", name),
      h(
        ".tasks",
        check(single, h("strong", "One class"), h("small", "Each image is one thing.")),
        check(multi, h("strong", "Several tags"), h("small", "An image has any number.")),
      ),
      field(
        "Classes",
        classes,
        "Separated by commas, or one on each line. Plain words give suggestions from the first image on.",
      ),
      h("details", h("summary", "More"), field("Encoder", encoder)),
      outcome,
      h(".row.end", h("button.primary", "Create project")),
    ),
  );
}

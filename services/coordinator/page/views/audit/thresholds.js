// The score from which each class or tag is given.

import { card, h, whenChanged } from "../../core/dom.js";
import { actionForm } from "../../parts/action_form.js";
import { swatch } from "../../parts/class_picker.js";
import { notify } from "../../parts/dialog.js";
import { percentInput, shareIn } from "../../parts/percent_input.js";

export function thresholdsCard(project, signal) {
  const list = h(".thresholds");
  let inputs = [];
  const show = whenChanged(list, (classes) => {
    inputs = classes.map(([name, share]) => [name, percentInput(share, { placeholder: "auto" })]);
    return inputs.map(([name, input]) => h("label.row.tight", swatch(project, name), h(".name.grow", name), input));
  });
  project.watch(() => {
    const set = new Map(Object.entries(project.status.thresholds));
    show(project.status.classes.map((name) => [name, set.get(name)]));
  }, signal);

  async function save() {
    const set = inputs.filter(([, input]) => input.value).map(([name, input]) => [name, shareIn(input)]);
    await project.write("PUT", "", { body: { thresholds: Object.fromEntries(set) } });
    notify("Saved. Model versions have these thresholds from now on.");
  }

  const rule = project.multi
    ? "A tag is given from this score on, in percent."
    : "From this score on, in percent, a class is given ahead of all others, and never below it.";
  return card(
    "Thresholds",
    h("small", `${rule} An audit keeps those of its version.`),
    h(
      "details",
      { open: Object.keys(project.status.thresholds).length > 0 },
      h("summary", "Set thresholds"),
      actionForm("Save thresholds", save, list),
    ),
  );
}

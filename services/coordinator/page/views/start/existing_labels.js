// Starting from labels that exist already.

import { multipart } from "../../core/api.js";
import { card, check, field, fill, h, problem } from "../../core/dom.js";
import { plural } from "../../core/words.js";
import { acceptDrops, chooser } from "../../parts/drop_zone.js";
import { failureList } from "./imports.js";

export function existingLabelsCard(project) {
  const outcome = h(".stack", { role: "status" });
  const [create, skip] = [h("input", { type: "checkbox" }), h("input", { type: "checkbox" })];
  const [idColumn, labelColumn] = [h("input", { placeholder: "id" }), h("input", { placeholder: "label" })];
  const rows = (problems) =>
    problems.length > 0 && failureList(problems.map(({ place, error }) => ({ id: place, error })));

  async function send({ files: [first] }) {
    fill(outcome, h("p.muted", "Importing…"));
    const given = {
      create_classes: create.checked,
      skip_unmatched: skip.checked,
      id_column: idColumn.value,
      label_column: labelColumn.value,
    };
    const query = Object.entries(given).filter(([, value]) => value);
    try {
      const {
        accepted,
        unmatched = [],
        not_human: others,
      } = await project.write("POST", "label-imports", { query, body: multipart([first]) });
      fill(
        outcome,
        h("p.good", `${plural(accepted, "label")} imported.`),
        others > 0 && h("p.muted", `Left out: ${plural(others, "label")} that a rule or a model gave.`),
        unmatched.length > 0 && h("p.muted", `Left out: ${plural(unmatched.length, "row")} without an image.`),
        rows(unmatched),
      );
    } catch (error) {
      const { rows: problems = [] } = error;
      fill(
        outcome,
        problem(problems.length ? `No label was saved, because of ${plural(problems.length, "problem")}.` : error),
        rows(problems),
      );
    }
  }

  const element = card(
    "Labels you already have",
    h("p.muted", "A spreadsheet's CSV, or an export of Label Studio, CVAT or whichnext. Add the images first."),
    check(create, "Add classes that the project lacks"),
    check(skip, "Leave out rows that match no image"),
    h(
      "details",
      h("summary", "Column names"),
      h(".row.tight.even", field("Image", idColumn), field("Label", labelColumn)),
    ),
    h(".row", chooser("Choose a labels file", {}, send)),
    outcome,
  );
  return acceptDrops(element, send);
}

// Starting from labels that exist already.

import { card, check, fill, h, problem } from "../../core/dom.js";
import { annotator } from "../../core/session.js";
import { plural } from "../../core/words.js";
import { acceptDrops, chooser } from "../../parts/drop_zone.js";

export function existingLabelsCard(project) {
  const outcome = h("", { role: "status" });
  const create = h("input", { type: "checkbox" });
  const skip = h("input", { type: "checkbox" });

  async function send({ files: [{ file }] }) {
    fill(outcome, h("p.muted", "Importing…"));
    const query = { annotator: annotator(), create_classes: create.checked, skip_unmatched: skip.checked };
    try {
      const { accepted } = await project.write("POST", "labels", { query, body: file, headers: { "Content-Type": "text/csv" } });
      fill(outcome, h("p.good", `${plural(accepted, "label")} imported.`));
    } catch (error) {
      fill(outcome, problem(error));
    }
  }

  const element = card(
    "Labels you already have",
    h("p.muted", "A CSV with the columns ", h("code", "id"), " and ", h("code", "label"), "."),
    check(create, "Add classes that the project lacks"),
    check(skip, "Leave out rows that match no image"),
    h(".row", chooser("Choose a labels file", { accept: ".csv,.tsv,.txt" }, send)),
    outcome,
  );
  return acceptDrops(element, send);
}

// Trying the serving model on a file, which is not kept.

import { multipart } from "../../core/api.js";
import { bar, card, fill, h, problem } from "../../core/dom.js";
import { icon } from "../../core/icons.js";
import { listed, namesOf, percent } from "../../core/words.js";
import { acceptDrops, chooser } from "../../parts/drop_zone.js";

const SCORES = 4;

export function predictCard(project) {
  const outcome = h("", { role: "status" });

  async function predict({ files: [first] }) {
    fill(outcome, h(".spinner"));
    try {
      const {
        model_version: version,
        predictions: [one],
      } = await project.call("POST", "predict", { body: multipart([first]) });
      if (one.error) throw new Error(one.error);
      const src = URL.createObjectURL(first.file);
      const preview = h("img", {
        alt: "",
        src,
        onload: () => URL.revokeObjectURL(src),
        onerror: () => preview.remove(),
      });
      const best = Object.entries(one.scores)
        .sort((a, b) => b[1] - a[1])
        .slice(0, SCORES);
      const score = ([name, share]) => [
        h("span.name", name),
        bar(share, project.colour(name)),
        h("span.count", percent(share)),
      ];
      const verdict = h(
        ".grow",
        h("strong.name", listed(namesOf(one))),
        h("small.name", `${first.name} · version ${version}`),
      );
      const novel =
        one.novel && h("p.caution", `It fits no ${project.multi ? "tag" : "class"}, so do not trust these scores.`);
      const objects = one.objects?.map(({ name, score: sure }) => `${name} (${percent(sure)})`) ?? [];
      const because = objects.length > 0 && h("small.wrapped", `Because of: ${listed(objects)}`);
      fill(outcome, h(".prediction", h(".row.tight", preview, verdict), novel, h(".scores", best.map(score)), because));
    } catch (error) {
      fill(outcome, problem(error));
    }
  }

  const zone = h(
    ".drop-zone.low",
    icon("image"),
    h("span.muted", "Drop an image here. It is not kept."),
    chooser("Choose an image", {}, predict),
  );
  return card("Predict", acceptDrops(zone, predict), outcome);
}

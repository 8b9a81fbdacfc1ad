// Progress, and agreement with recent suggestions.

import { bar, h, whenChanged } from "../../core/dom.js";
import { number, percent, plural } from "../../core/words.js";

const figure = (title, value, note, graphic) =>
  h("section.card.figure", { "aria-label": title }, h("h2", title), h("strong", value), graphic, h("small", note));

export function figures(project, signal) {
  const element = h(".figures");
  const show = whenChanged(element, ({ counts, agreement, waiting, version, stalled }) => {
    const usable = counts.images - counts.failed;
    const agreed = agreement.filter(Boolean).length;
    const pool = [
      waiting && `${number(waiting)} embedding`,
      counts.failed && `${number(counts.failed)} failed`,
      counts.leased && `${number(counts.leased)} reserved`,
    ];
    return [
      figure(
        "Labelled",
        number(counts.labeled),
        `of ${number(usable)}, and ${number(counts.skipped)} skipped`,
        bar(counts.labeled / (usable || 1)),
      ),
      figure(
        "Agreement",
        agreement.length ? percent(agreed / agreement.length) : "–",
        agreement.length
          ? `with the last ${plural(agreement.length, "suggestion")}`
          : "Shown once suggestions are answered",
        h(
          ".strip",
          agreement.map((yes) => h(yes ? "i.yes" : "i.no")),
        ),
      ),
      figure(
        "Images",
        number(counts.images),
        stalled ?? (pool.filter(Boolean).join(" · ") || "All ready"),
        bar(counts.embedded / (usable || 1)),
      ),
      figure("Model", version ? `Version ${version}` : "–", `${project.status.encoder} · ${project.status.learner}`),
    ];
  });
  project.watch(() => {
    const { counts, model_version: version, problem: stalled } = project.status;
    show({ counts, agreement: project.agreement, waiting: project.waiting, version, stalled });
  }, signal);
  return element;
}

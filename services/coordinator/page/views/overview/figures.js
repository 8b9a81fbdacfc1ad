// Progress, and agreement with recent suggestions.

import { bar, h, whenChanged } from "../../core/dom.js";
import { number, percent, plural } from "../../core/words.js";
import { sourcesBar } from "../../parts/sources.js";

const figure = (title, value, note, graphic) =>
  h("section.card.figure", { "aria-label": title }, h("h2", title), h("strong", value), graphic, h("small", note));

export function figures(project, signal) {
  const element = h(".figures");
  const show = whenChanged(element, ({ counts, ruled, agreement, waiting, version, stalled }) => {
    const usable = counts.images - counts.failed;
    const agreed = agreement.filter(Boolean).length;
    const pool = [
      waiting && `${number(waiting)} embedding`,
      counts.failed && `${number(counts.failed)} failed`,
      counts.leased && `${number(counts.leased)} reserved`,
    ];
    const answers = [
      ruled + counts.auto && `${number(counts.labeled - ruled)} by people`,
      ruled && `${number(ruled)} by rules`,
      counts.auto && `${number(counts.auto)} automatic`,
      counts.disputed && `${number(counts.disputed)} tied`,
      counts.skipped && `${number(counts.skipped)} skipped`,
    ];
    return [
      figure(
        "Labelled",
        number(counts.labeled + counts.auto),
        [`of ${number(usable)}`, ...answers.filter(Boolean)].join(" · "),
        sourcesBar(project),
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
    show({ counts, ruled: project.ruled, agreement: project.agreement, waiting: project.waiting, version, stalled });
  }, signal);
  return element;
}

// Model versions, and which of them answers predictions.

import { button, card, h, whenChanged } from "../../core/dom.js";
import { moment, plural } from "../../core/words.js";
import { attempt } from "../../parts/dialog.js";

export function modelsCard(project, signal) {
  const content = h(".stack");
  const serve = (version) =>
    attempt(async () => show(await project.write("PUT", "models/serving", { body: { version } })));
  const show = whenChanged(content, ({ items, serving, pinned }) => {
    const row = ({ version, labels, learner, created_at: created }) =>
      h(
        "li.row.tight",
        h(
          ".grow",
          h("strong", `Version ${version}`),
          h("small", `${plural(labels, "label")} · ${learner} · ${moment(created)}`),
        ),
        version === serving
          ? h("span.badge", pinned ? "Pinned" : "Serving")
          : button(
              "",
              () => serve(version),
              { "aria-label": `Use version ${version}` },
              version < serving ? "Roll back" : "Use",
            ),
      );
    if (!items.length) return h("p.muted", "The first version comes with the first images.");
    return [
      pinned
        ? h(
            ".row.tight",
            h("p.muted.grow", `Predictions stay on version ${serving}.`),
            button(".primary", () => serve("latest"), "Follow the latest"),
          )
        : h("p.muted", "Predictions follow the latest version."),
      h("ul.versions", items.toReversed().map(row)),
    ];
  });
  // While the server is away, the last list stays.
  project.watch(() => project.call("GET", "models").then(show, () => {}), signal);
  return card("Model versions", content);
}

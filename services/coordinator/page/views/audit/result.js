// What one audit has found, or how far it has come.

import { bar, button, card, h } from "../../core/dom.js";
import { linkTo } from "../../core/routes.js";
import { atLeast, atMost, boundOf, exactPercent, number, plural, someOf } from "../../core/words.js";
import { confirmThen } from "../../parts/dialog.js";

/** `auto` and `left` are the project's counts now: people may have corrected labels, or added images, since. */
export function resultCard(project, audit, now) {
  const { newest, left } = now;
  const link = (kind, text, view, part) => h(`a.button${kind}`, { href: linkTo(view, project.name, part) }, text);
  const [open, made] = [audit.state === "open", newest && audit.auto_label];
  const discard = () =>
    confirmThen(
      `Discard audit ${audit.id}?`,
      newest
        ? "Its automatic labels go, and those of the audit before it return. People's labels stay."
        : "Its findings go. People's labels stay.",
      "Discard",
      () => project.write("DELETE", `audits/${audit.id}`),
    );
  const facts = [
    `Version ${audit.model_version}`,
    `${number(audit.n)} of ${plural(audit.population, "image")}`,
    `bound ${boundOf(audit)}`,
    audit.skipped > 0 && `${number(audit.skipped)} skipped, which count as errors`,
  ];
  return card(
    `Audit ${audit.id}`,
    open ? progress(audit) : findings(audit, now),
    h("small", facts.filter(Boolean).join(" · ")),
    h(
      ".row",
      open && link(".primary", "Label the sample", "label"),
      made && left > 0 && link(".primary", `Label the other ${number(left)}`, "label"),
      made && link("", "See the automatic labels", "overview", "auto"),
      h(".spacer"),
      button(".quiet", discard, "Discard"),
    ),
  );
}

function progress({ labeled, skipped, n, note }) {
  return [
    h("p.headline", `${number(labeled + skipped)} of ${number(n)} answered`),
    bar((labeled + skipped) / n),
    h("p.muted", note),
  ];
}

function findings(audit, now) {
  const { accuracy, rare_recall: rare, unmeasured } = audit;
  return [
    h("p.headline", headline(audit, now)),
    !audit.auto_label && h("p.muted", audit.note),
    unmeasured.length > 0 &&
      h(
        "p.caution",
        `The bound does not speak for ${someOf(unmeasured)}: the sample does not show a recall of even 50%. ` +
          "Extend the audit, or start one for a rare class.",
      ),
    interval("Accuracy", accuracy, `${atLeast(accuracy.low)} to ${atMost(accuracy.high)}`),
    rare && interval(`Recall of ${rare.name}`, { ...rare, high: 1 }, `at least ${atLeast(rare.low)}`),
  ];
}

function headline(audit, { newest, left, auto }) {
  if (!audit.auto_label) return `No image can be labelled for you at ${boundOf(audit)} yet.`;
  const { count } = audit.auto_label;
  if (!newest) return `It certified ${plural(count, "image")} at ${boundOf(audit)}. A newer audit has taken its place.`;
  const these = auto === 1 ? "This image is" : `These ${number(auto)} images are`;
  const rest = left ? `; look at ${left === 1 ? "this one" : `these ${number(left)}`} yourself` : "";
  return `${these} labelled for you with at most ${boundOf(audit)}${rest}.`;
}

function interval(title, { estimate, low, high }, range) {
  const at = (share) => `${100 * share}%`;
  return h(
    ".meter",
    h(
      ".row",
      h("strong.name", title),
      estimate !== null && h("strong", exactPercent(estimate, 1)),
      h(".spacer"),
      h("span.muted", `${range}, at 95% confidence`),
    ),
    h(
      ".interval",
      h("i", { style: { left: at(low), width: at(high - low) } }),
      estimate !== null && h("b", { style: { left: at(estimate) } }),
    ),
  );
}

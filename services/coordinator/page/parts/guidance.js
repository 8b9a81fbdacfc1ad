// What the server advises: to keep labelling, to audit, or to stop.

import { button, h, whenChanged } from "../core/dom.js";
import { linkTo } from "../core/routes.js";
import { manages } from "../core/session.js";
import { number } from "../core/words.js";
import { attempt, dialog } from "./dialog.js";

const TITLES = { keep_labelling: "Keep labelling", audit_now: "Audit now", done: "Done" };

/** A `brief` one keeps to one line, so that nothing below it moves. Its text opens in full. */
export function guidance(project, signal, { brief = false, here = null } = {}) {
  const element = h(brief ? ".guidance.brief" : ".guidance", { role: "region", "aria-label": "Advice" });
  const link = (text, view, part) => view !== here && h("a.button", { href: linkTo(view, project.name, part) }, text);

  function step({ action, size, open, tied }) {
    if (size) {
      const start = async ({ currentTarget: pressed }) => {
        const { max_error, per_tag } = project.audit ?? {}; // the advised size is for the last audit's bound
        pressed.disabled = true;
        await attempt(() => project.drawAudit("audits", { n: size, max_error, per_tag }));
        pressed.disabled = false;
      };
      return button(".primary", start, `Audit ${number(size)} images`);
    }
    if (action === "audit_now") return link("See the audit", "audit");
    if (action === "done") return link("Export", "overview", "export");
    if (tied && !open) return link("Review ties", "review", "disagreements");
    return !brief && !here && link("Label", "label");
  }

  const show = whenChanged(element, (state) => [
    h(`span.badge.${state.action}`, state.open ? "Audit open" : TITLES[state.action]),
    brief
      ? button(
          ".quiet.grow",
          () => dialog(TITLES[state.action], h("p.wrapped", state.reason)),
          { title: state.reason },
          h("span.name", state.reason),
        )
      : h("p.grow.wrapped", state.reason),
    manages() && step(state),
  ]);
  project.watch(() => {
    const { advice, counts } = project.status;
    const { action, reason, audit_size: size } = advice;
    show({ action, reason, size, open: project.audit?.open, tied: counts.disputed > 0 });
  }, signal);
  return element;
}

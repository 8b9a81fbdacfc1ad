// Audit: how good the model is, and which images it may label by itself.

import { card, empty, fill, h, options, problem, whenChanged } from "../../core/dom.js";
import { moment } from "../../core/words.js";
import { guidance } from "../../parts/guidance.js";
import { classesCard, confusionCard } from "./classes.js";
import { newAuditCard } from "./new_audit.js";
import { outlookCard } from "./outlook.js";
import { resultCard } from "./result.js";
import { thresholdsCard } from "./thresholds.js";

export function auditView({ project, signal }) {
  const report = h(".stack", h(".card", h(".spinner")));
  const outlook = h("");
  const picker = h("select", { "aria-label": "Audit", onchange: draw });
  const trouble = h("", { hidden: true });
  let [audits, loaded, turn] = [[], null, 0];

  const showPicker = whenChanged(picker, options);
  const showOutlook = whenChanged(outlook, (audit) => audit && outlookCard(project, audit));
  const showReport = whenChanged(report, ({ audit, newest, left, auto }) => {
    if (!audit) return card("No audit yet", introduction());
    const done = audit.state === "done";
    return [
      resultCard(project, audit, { newest, left, auto }),
      done && classesCard(project, audit),
      done && audit.confusion.length > 0 && confusionCard(audit),
    ];
  });

  function draw() {
    const audit = audits.find(({ id }) => String(id) === picker.value);
    const newest = audit === audits[0];
    showReport({ audit, newest, left: project.left, auto: project.status.counts.auto });
    showOutlook(audit?.state === "done" ? { ...audit, newest } : null);
    outlook.hidden = !outlook.children.length;
  }

  async function load() {
    const counts = { ...project.status.counts, leased: null };
    const state = JSON.stringify([project.audit, counts, project.status.classes]);
    if (state === loaded) return;
    const mine = ++turn;
    loaded = state;
    try {
      const { items } = await project.call("GET", "audits");
      if (mine !== turn) return;
      audits = items;
      showPicker(items.map(({ id, created_at: created }) => [id, `Audit ${id} · ${moment(created)}`]));
      [picker.hidden, trouble.hidden] = [items.length < 2, true];
      draw();
    } catch (error) {
      [loaded, fill(trouble, problem(error)).hidden] = [null, false];
    }
  }

  picker.hidden = true;
  project.watch(load, signal);
  return h(
    ".page",
    h(".row", h("h1", "Audit"), h(".spacer"), picker),
    guidance(project, signal, { here: "audit" }),
    trouble,
    h(
      ".columns.lopsided",
      report,
      h(".stack", outlook, newAuditCard(project, signal), thresholdsCard(project, signal)),
    ),
  );
}

function introduction() {
  return empty(
    "Let the model label the rest",
    "An audit freezes the model and has people label a random sample, without suggestions. That measures the " +
      "model, which then labels the images for which your error bound holds, at 95% confidence.",
  );
}

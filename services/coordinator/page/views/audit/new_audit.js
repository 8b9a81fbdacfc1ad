import { card, check, field, h, options, whenChanged } from "../../core/dom.js";
import { actionForm } from "../../parts/action_form.js";
import { shareIn } from "../../parts/percent_input.js";
import { boundInput, sizeInput } from "./inputs.js";

const USUAL_SIZE = 200;
const USUAL_BOUND = 0.05;

export function newAuditCard(project, signal) {
  const size = sizeInput(project.status.advice.audit_size ?? USUAL_SIZE);
  const bound = boundInput(project.audit?.max_error ?? USUAL_BOUND);
  const perTag = h("input", { type: "checkbox", checked: project.audit?.per_tag });
  const [rare, warning] = [h("select"), h("small", "The automatic labels are withdrawn until the new audit is done.")];
  const start = () =>
    project.drawAudit("audits", {
      n: size.valueAsNumber,
      max_error: shareIn(bound),
      per_tag: project.multi && perTag.checked,
      rare_class: rare.value || null,
    });
  const element = card(
    "New audit",
    actionForm(
      "Start audit",
      start,
      h(".row.tight.even", field("Images", size), field("Most error, %", bound)),
      field(project.multi ? "Rare tag" : "Rare class", rare, "Half of the sample then goes to bounding its recall."),
      project.multi && check(perTag, "Bound each tag's error, not the share of images with any wrong tag"),
      warning,
    ),
  );
  const showClasses = whenChanged(rare, (names) => options([["", "None"], ...names.map((name) => [name, name])]));
  project.watch(() => {
    const chosen = rare.value;
    showClasses(project.status.classes);
    rare.value = project.status.classes.includes(chosen) ? chosen : "";
    [element.hidden, warning.hidden] = [Boolean(project.audit?.open), !project.status.counts.auto];
  }, signal);
  return element;
}

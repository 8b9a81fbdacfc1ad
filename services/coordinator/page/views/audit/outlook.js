// Going on from a finished audit: extending it, and what another bound would take.

import { card, field, fill, h } from "../../core/dom.js";
import { plural } from "../../core/words.js";
import { actionForm } from "../../parts/action_form.js";
import { shareIn } from "../../parts/percent_input.js";
import { boundInput, sizeInput } from "./inputs.js";

export function outlookCard(project, audit) {
  const size = sizeInput(Math.min(audit.more_labels || audit.n, audit.population - audit.n));
  const [bound, answer] = [boundInput(Math.max(audit.max_error / 2, 0.001)), h("p.wrapped", { role: "status" })];
  const extend = () => project.drawAudit(`audits/${audit.id}/extend`, { n: size.valueAsNumber });
  const ask = async () => {
    fill(answer);
    fill(answer, (await project.call("GET", `audits/${audit.id}`, { query: { max_error: shareIn(bound) } })).note);
  };
  const hint = `${plural(audit.extensions_left, "extension")} left. Automatic labels return once it is answered.`;
  return h(
    ".stack",
    audit.newest &&
      audit.extensions_left > 0 &&
      audit.n < audit.population &&
      card("Extend", actionForm("Extend", extend, field("More images", size, hint))),
    card("Another bound", actionForm("What would it take?", ask, field("Wanted error, %", bound), answer)),
  );
}

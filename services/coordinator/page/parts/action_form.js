import { fill, form, h, problem } from "../core/dom.js";

/** A form whose `action` runs once at a time, and which shows why it failed. */
export function actionForm(verb, action, ...children) {
  const [outcome, submit] = [h(""), h("button", verb)];

  async function run() {
    if (submit.ariaDisabled) return;
    submit.ariaDisabled = true; // unlike `disabled`, this keeps the focus
    fill(outcome);
    await action().catch((error) => fill(outcome, problem(error)));
    submit.ariaDisabled = null;
  }

  return form(".stack", run, children, outcome, submit);
}

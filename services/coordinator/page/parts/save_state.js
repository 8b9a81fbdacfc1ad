// Whether every answer has reached the server, and what to do about those that it refused.

import { button, fill, h, whenChanged } from "../core/dom.js";
import { discard, entries, outbox, retry, trouble } from "../core/outbox.js";
import { number, plural } from "../core/words.js";
import { dialog } from "./dialog.js";

export function saveState(signal) {
  const element = button(".save-state", details);
  const draw = () => {
    const all = entries();
    const refused = all.filter((entry) => entry.refused).length;
    const [state, text] = refused
      ? ["refused", `${number(refused)} not saved`]
      : !all.length
        ? ["saved", "All saved"]
        : trouble
          ? ["waiting", `${number(all.length)} waiting`]
          : ["saving", "Saving…"];
    element.dataset.state = state;
    fill(element, h("i.dot"), text);
  };
  outbox.addEventListener("change", draw, { signal });
  draw();
  return element;
}

function details() {
  const content = h(".stack");
  const show = whenChanged(content, ({ waiting, refused, why }) => [
    !waiting && !refused.length && h("p", "The server has every answer that was given in this browser."),
    waiting > 0 &&
      h("p", `${plural(waiting, "answer")} will be sent as soon as possible, even after a reload. ${why ?? ""}`),
    refused.map((entry) =>
      h(
        ".refusal",
        h("strong.name", entry.what),
        h("p.muted", entry.refused),
        h(
          ".row",
          button("", () => retry(entry), "Send again"),
          button(".quiet", () => discard(entry), "Discard"),
        ),
      ),
    ),
  ]);
  const draw = () => {
    const refused = entries().filter((entry) => entry.refused);
    show({ waiting: entries().length - refused.length, refused, why: trouble });
  };
  outbox.addEventListener("change", draw);
  draw();
  dialog("Your answers", content).addEventListener("close", () => outbox.removeEventListener("change", draw));
}

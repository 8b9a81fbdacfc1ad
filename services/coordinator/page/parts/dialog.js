// Dialogs, and short notices.

import { button, fill, h } from "../core/dom.js";
import { icon } from "../core/icons.js";

/** Opens at once, and is removed when closed. */
export function dialog(title, ...children) {
  const close = button(".quiet.square", () => element.close(), { "aria-label": "Close" }, icon("close"));
  const content = h(".content", { tabindex: -1 }, children);
  const element = h("dialog", { "aria-label": title }, h("header", h("h2.name", title), close), content);
  element.addEventListener("close", () => element.remove());
  element.addEventListener("mousedown", (event) => event.target === element && element.close());
  document.body.append(element);
  element.showModal();
  (content.querySelector("[autofocus]") ?? content).focus();
  return element;
}

export function confirmThen(title, text, verb, action) {
  const agree = () => {
    element.close();
    attempt(action);
  };
  const element = dialog(
    title,
    h("p", text),
    h(
      ".row.end",
      button("", () => element.close(), "Cancel"),
      button(".danger", agree, verb),
    ),
  );
}

export const notices = h(".notices", { role: "status" });
let timer;

export function notify(text, ...actions) {
  clearTimeout(timer);
  const dismiss = button(".quiet.square", () => {}, { "aria-label": "Dismiss" }, icon("close"));
  fill(notices, h(".notice", { onclick: () => fill(notices) }, h("span.name", text), actions, dismiss));
  timer = setTimeout(() => fill(notices), 6000 + 40 * text.length);
}

/** Runs `action`, and shows why it failed if it does. */
export async function attempt(action) {
  try {
    await action();
  } catch (error) {
    notify(error.message);
  }
}

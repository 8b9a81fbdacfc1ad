import { button, fill, h } from "../core/dom.js";
import { attempt } from "./dialog.js";

export const isLocal = (link) => ["localhost", "127.0.0.1", "[::1]"].includes(new URL(link).hostname);

/** Text to pass on, and a button that copies it. */
export function copyField(title, value, ...more) {
  const input = h("input", { value, readonly: true, "aria-label": title, onfocus: () => input.select() });

  async function copy() {
    input.select();
    await navigator.clipboard?.writeText(value); // there is none over plain HTTP
    fill(copier, navigator.clipboard ? "Copied" : "Selected");
    setTimeout(() => fill(copier, "Copy"), 3000);
  }

  const copier = button("", () => attempt(copy), { "aria-live": "polite" }, "Copy");
  return h(".row.tight", input, copier, more);
}

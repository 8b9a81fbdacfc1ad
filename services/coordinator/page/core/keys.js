// Keyboard shortcuts that stay out of the way of fields, buttons and dialogs.

/**
 * `handle` gets a digit, "Undo", or the key's own name, and returns whether it took the key.
 * A key that is held down counts once, so it cannot answer images that nobody saw.
 */
export function onKey(target, handle, signal) {
  const listener = (event) => {
    const typing = event.target.matches("textarea, select, input:not([type=checkbox])");
    const pressing = ["Enter", " "].includes(event.key) && event.target.matches("button, a, summary");
    const covered = target === document && document.querySelector("dialog[open]");
    if (typing || pressing || covered || event.repeat || event.altKey || event.defaultPrevented) return;
    const name = nameOf(event);
    if (name && handle(name)) event.preventDefault();
  };
  target.addEventListener("keydown", listener, { signal });
}

function nameOf(event) {
  if (event.ctrlKey || event.metaKey) return event.key === "z" ? "Undo" : null;
  // By position, since some layouts need Shift for a digit.
  return (!event.shiftKey && event.code.match(/^Digit(\d)$/)?.[1]) || event.key;
}

/** The number key for a position in a list, and back. */
export const digitFor = (position) => (position < 10 ? String((position + 1) % 10) : null);
export const positionOf = (name) => (/^\d$/.test(name) ? (Number(name) + 9) % 10 : -1);

/** As a `mousedown` listener, keeps a clicked button from taking the focus, and with it the next Enter. */
export const keepFocus = (event) => event.target.closest("button") && event.preventDefault();

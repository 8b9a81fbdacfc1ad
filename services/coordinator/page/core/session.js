// What this browser remembers: the token, the annotator's name and the theme.

const TOKEN = "whichnext.token";
const NAME = "whichnext.annotator";
const THEME = "whichnext.theme";

let whoami = null;

/** `crypto.randomUUID` is missing over plain HTTP, as on a phone in the same network. */
export const randomKey = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");

export const token = () => sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN);

/** By default for this tab only: any program that later listens on this port could read what is kept for good. */
export function signIn(value, keep = false) {
  whoami = null;
  (keep ? localStorage : sessionStorage).setItem(TOKEN, value);
}

export function signOut() {
  whoami = null;
  sessionStorage.removeItem(TOKEN);
  localStorage.removeItem(TOKEN);
}

/** Whose the token is, once the server has said: its id, name, role, project and annotator. */
export const identity = () => whoami;
export const identify = (answer) => (whoami = answer);
export const manages = () => whoami?.role === "administrator";
export const ownsServer = () => manages() && whoami.project === null;

/** Everyone has a name, so that an undo never withdraws another's answer. */
export function annotator() {
  if (whoami?.annotator) return whoami.annotator;
  if (!localStorage.getItem(NAME)) setAnnotator(`guest-${randomKey().slice(0, 6)}`);
  return localStorage.getItem(NAME);
}

export const setAnnotator = (name) => localStorage.setItem(NAME, name);

export const theme = () => localStorage.getItem(THEME) ?? "system";

export function setTheme(name) {
  localStorage.setItem(THEME, name);
  document.documentElement.dataset.theme = name;
}

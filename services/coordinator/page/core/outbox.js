// Answers on their way to the server. Each is stored before the page moves on, and sent in order until acknowledged.
// Every entry has its own storage key and Idempotency-Key, so several tabs can share the outbox.

import { api, pathOf } from "./api.js";
import { Failure, pause } from "./http.js";
import { identity, manages, randomKey, token } from "./session.js";

const PREFIX = "whichnext.outbox.";
const PATIENCE_MS = 20_000;

/** Fires "change", and "saved" after each acknowledgement. */
export const outbox = new EventTarget();

/** Why sending is held up, if it is. */
export let trouble = null;

let sending = false;
let checked = new Set(); // projects known to be the ones that their entries were made for

const places = () =>
  Object.keys(localStorage)
    .filter((place) => place.startsWith(PREFIX))
    .sort();
const store = ({ place, ...entry }) => localStorage.setItem(place, JSON.stringify(entry));
const changed = () => outbox.dispatchEvent(new Event("change"));

/** Someone with another token may use this browser too. Their answers wait for them, or for an administrator. */
function mayBeSent({ project, route, body, query }) {
  const me = identity();
  if (!me || ![null, project].includes(me.project)) return false;
  return manages() || (route === "labels" && !body?.final && (body ?? query).annotator === me.annotator);
}

export const entries = () =>
  places()
    .map((place) => ({ place, ...JSON.parse(localStorage.getItem(place)) }))
    .filter((entry) => entry.key && mayBeSent(entry));

/**
 * Throws if the browser cannot store it. `call` has a method, a route, a query or body, and `what` to call it.
 * Answers of tags also have those that were `asked` about.
 */
export function enqueue(project, call) {
  const last = Number(places().at(-1)?.slice(PREFIX.length).split(".")[0] ?? 0);
  const key = randomKey();
  const place = `${PREFIX}${Math.max(Date.now(), last + 1)}.${key}`;
  store({ ...call, place, key, project: project.name, uid: project.uid });
  changed();
  flush();
}

export function retry(entry) {
  store({ ...entry, refused: null, uid: null });
  changed();
  flush();
}

export function discard(entry) {
  localStorage.removeItem(entry.place);
  changed();
}

export async function flush() {
  if (sending) return;
  sending = true;
  for (let entry, failures = 0; token() && (entry = entries().find((one) => !one.refused)); changed()) {
    try {
      await send(entry);
      localStorage.removeItem(entry.place);
      [trouble, failures] = [null, 0];
      outbox.dispatchEvent(new Event("saved"));
    } catch (error) {
      if (error.passing === false) {
        trouble = null;
        setAside(entry, error.message);
      } else {
        [trouble, checked] = [error.message, new Set()];
        changed();
        await pause(Math.min(0.25 * 2 ** failures++, 4));
      }
    }
  }
  [sending, trouble, checked] = [false, null, token() ? checked : new Set()];
  changed();
}

async function send({ project, uid, method, route, query, body, key, asked }) {
  const signal = AbortSignal.timeout(PATIENCE_MS);
  // What answers on this port after a restart may have another project of the same name.
  if (uid && !checked.has(uid)) {
    if ((await api("GET", pathOf(project, "progress"), { signal })).uid !== uid) {
      throw new Failure(
        409,
        `This was meant for another project called “${project}”, which this server does not have.`,
      );
    }
    checked.add(uid);
  }
  const tags = asked ? (await api("GET", pathOf(project), { signal })).classes : [];
  const known = new Set(asked);
  const unseen = tags.filter((name) => !known.has(name));
  const request = unseen.length ? leavingUnknown(unseen, body, key) : { body, key };
  await api(method, pathOf(project, route), { ...request, query, signal });
}

/** Tags that someone added meanwhile were not judged. Another body needs another key, and the same one in every tab. */
function leavingUnknown(tags, body, key) {
  const hash = [...JSON.stringify(tags)].reduce((sum, one) => (Math.imul(sum, 31) + one.codePointAt(0)) >>> 0, 0);
  const labels = body.labels.map((label) => ({ ...label, unknown: [...(label.unknown ?? []), ...tags] }));
  return { body: { ...body, labels }, key: `${key}.${hash}` };
}

/** A request is all or nothing, so its labels are first tried singly: one deleted image must not hold back the rest. */
function setAside(entry, reason) {
  const labels = entry.body?.labels ?? [];
  if (labels.length < 2) return store({ ...entry, refused: reason });
  for (const [at, label] of labels.entries()) {
    const body = { ...entry.body, labels: [label] };
    store({ ...entry, body, what: label.id, place: `${entry.place}.${at}`, key: `${entry.key}.${at}` });
  }
  localStorage.removeItem(entry.place);
}

addEventListener("storage", () => {
  changed();
  flush();
});

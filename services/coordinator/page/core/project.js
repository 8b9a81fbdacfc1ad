// The open project: what the server last said of it, and the ways to answer for its images.

import { api, pathOf } from "./api.js";
import { pause } from "./http.js";
import { enqueue, entries } from "./outbox.js";
import { annotator, randomKey } from "./session.js";
import { listed, namesOf } from "./words.js";

const COLOURS = "#5b6cf0 #f08c2e #1fae84 #e5487f #a560e8 #1ea7d8 #d1a512 #e0523c #77ae2b #8793a8 #a9744a #e07fd0".split(
  " ",
);

const PATIENCE_SECONDS = 10;

/** Fires "change". Before that, "audit" when one starts or is extended. */
export class Project extends EventTarget {
  #added = new Set(); // classes that the server has yet to list
  #refreshing = null;
  #stale = false;

  static async open(name) {
    return Object.assign(new Project(), { name }, await Project.#read(name));
  }

  static async #read(name) {
    const { classes, ...progress } = await api("GET", pathOf(name, "progress"));
    return { ...progress, balance: classes };
  }

  get classes() {
    return [...new Set([...this.status.classes, ...this.#added])];
  }

  get multi() {
    return this.status.task === "multi";
  }

  /** How many images are still being embedded. */
  get waiting() {
    const { images, embedded, failed } = this.status.counts;
    return images - embedded - failed;
  }

  /** How many images are left for people. */
  get left() {
    const { images, failed, labeled, skipped, auto, disputed } = this.status.counts;
    return images - failed - labeled - skipped - auto - disputed;
  }

  get #queued() {
    return entries().filter((entry) => entry.uid === this.uid && !entry.refused);
  }

  /** Images with an answer that has not reached the server. */
  get unsent() {
    return new Set(this.#queued.flatMap((entry) => entry.body?.labels ?? []).map((label) => label.id));
  }

  async allSaved() {
    for (const end = Date.now() + 1000 * PATIENCE_SECONDS; this.#queued.length; await pause(0.05)) {
      if (Date.now() > end) throw new Error("Some answers have not reached the server. Try again once all are saved.");
    }
  }

  /** Starts or extends an audit. An answer that followed a suggestion must not arrive later, and land in its sample. */
  async drawAudit(route, body) {
    await this.allSaved();
    await this.write("POST", route, { body });
  }

  colour(name) {
    const at = this.status.classes.indexOf(name);
    return at < 0 ? "#9aa1b1" : (COLOURS[at] ?? `hsl(${(at * 137.5) % 360} 62% ${at % 2 ? 48 : 62}%)`);
  }

  call(method, route, options) {
    return api(method, pathOf(this.name, route), options);
  }

  /** A change that its caller waits for. */
  async write(method, route, options) {
    const answer = await this.call(method, route, { key: randomKey(), ...options });
    await this.refresh();
    return answer;
  }

  /** Calls `listener` now and after each change. */
  watch(listener, signal) {
    this.addEventListener("change", listener, { signal });
    listener();
  }

  /** Callers share a request. While the server is away, the last state stays. */
  refresh() {
    this.#stale = true;
    return (this.#refreshing ??= this.#catchUp().finally(() => (this.#refreshing = null)));
  }

  async #catchUp() {
    while (this.#stale) {
      this.#stale = false;
      const now = await Project.#read(this.name).catch(() => null);
      if (!now) return;
      if (now.uid !== this.uid) return location.reload();
      const drawn = now.audit?.open && !(this.audit?.open && this.audit.id === now.audit.id);
      Object.assign(this, now);
      if (drawn) this.dispatchEvent(new Event("audit"));
      for (const name of this.status.classes) this.#added.delete(name);
      this.dispatchEvent(new Event("change"));
    }
  }

  /** A change that nobody waits for, and that is never lost. */
  send(call) {
    enqueue(this, call);
  }

  addClass(name) {
    this.send({ method: "PUT", route: "", body: { classes: [name] }, what: `New class: ${name}` });
    this.#added.add(name);
    this.dispatchEvent(new Event("change"));
  }

  /** The answer that gives an image these classes or tags. */
  giving(id, names) {
    return this.multi ? { id, labels: names } : { id, label: names[0] };
  }

  answer(...labels) {
    this.#post(labels, false);
  }

  /** A review's answer, which outranks all opinions. */
  settle(label) {
    this.#post([label], true);
  }

  #post(labels, final) {
    const what =
      labels.length > 1 ? `${labels.length} labels` : `${labels[0].id}: ${listed(namesOf(labels[0]) ?? ["skipped"])}`;
    const asked = labels.some((label) => label.labels) ? this.classes : undefined;
    this.send({ method: "POST", route: "labels", body: { annotator: annotator(), labels, final }, asked, what });
  }

  withdraw(id, { everyone = false } = {}) {
    const query = everyone ? { id } : { id, annotator: annotator() };
    this.send({ method: "DELETE", route: "labels", query, what: `${id}: undo` });
  }
}

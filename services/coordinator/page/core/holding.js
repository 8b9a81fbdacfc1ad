// The leases that a view holds: renewed while someone is there, and released when they leave.

import { annotator } from "./session.js";

const LEASE_SECONDS = 180;
const RENEW_SECONDS = 45;
const AWAY_SECONDS = 600;

let lastActive = Date.now();
for (const kind of ["keydown", "pointerdown"]) addEventListener(kind, () => (lastActive = Date.now()), true);

export class Holding {
  ids = new Set();
  #terms = { annotator: annotator(), lease_seconds: LEASE_SECONDS };

  /** `onLost` gets the ids that others have answered or taken meanwhile. */
  constructor(project, signal, onLost = () => {}) {
    Object.assign(this, { project, signal, onLost });
    const timer = setInterval(() => this.#renew(), 1000 * RENEW_SECONDS);
    addEventListener("pagehide", () => this.release(), { signal });
    signal.addEventListener("abort", () => {
      clearInterval(timer);
      this.release();
    });
  }

  /** Calls a route that reserves its `items`. */
  async reserve(route, body, key) {
    const answer = await this.project.call("POST", route, { body: { ...body, ...this.#terms }, key });
    for (const item of answer.items) this.ids.add(item.id);
    if (this.signal.aborted) this.release();
    return answer;
  }

  /** If this fails, the leases lapse. */
  async release(ids = [...this.ids]) {
    if (!ids.length) return;
    for (const id of ids) this.ids.delete(id);
    const body = { ids, annotator: this.#terms.annotator };
    await this.project.call("POST", "leases/release", { body, keepalive: true }).catch(() => {});
  }

  async #renew() {
    const ids = [...this.ids];
    if (!ids.length || Date.now() - lastActive > 1000 * AWAY_SECONDS) return;
    const renewed = await this.project
      .call("POST", "leases/renew", { body: { ids, ...this.#terms } })
      .catch(() => null);
    if (renewed) this.onLost(ids.filter((id) => !renewed.ids.includes(id) && this.ids.delete(id)));
  }
}

// The images to label next, reserved, loaded and decoded ahead of their turn.

import { Holding } from "../../core/holding.js";
import { pause } from "../../core/http.js";
import { randomKey } from "../../core/session.js";
import { loadedPicture } from "../../parts/picture.js";

// Images that wait here were chosen without the newest labels, so the reserve is only as deep as the pace demands.
const LEAST_AHEAD = 6;
const MOST_AHEAD = 40;
const BATCH = 5;

export class Queue {
  /** A batch's state, or "loading". */
  state = "loading";
  /** Why the last request failed, if it did. */
  problem = null;
  #items = [];
  #filling = false;
  #paused = false;
  #audits = 0; // how many have started meanwhile
  #secondsPerImage = 1;
  #secondsPerBatch = 0.5;
  #lastAnswer = performance.now();

  constructor(project, signal, changed) {
    Object.assign(this, { project, signal, changed });
    this.holding = new Holding(project, signal, (lost) => {
      // The one on screen stays: a late label still counts.
      this.#items = this.#items.filter((item) => item === this.current || !lost.includes(item.id));
      this.#fill();
    });
    project.addEventListener("audit", () => this.#giveWay(), { signal });
    this.#fill();
  }

  /** Any image that came with a suggestion may now be in the audit's sample, the one on screen too. */
  async #giveWay() {
    const stale = this.#items.filter((item) => !item.audit).map((item) => item.id);
    const swapped = this.current && !this.current.audit;
    this.#items = this.#items.filter((item) => item.audit);
    this.#audits++;
    [this.state, this.#paused] = ["loading", true];
    // A key that was meant for the image that has gone must not answer the next one.
    await Promise.all([this.holding.release(stale), swapped && pause(1)]);
    this.#paused = false;
    this.#fill();
    this.project.refresh(); // wakes a request that waits for news
    this.changed();
  }

  /** Only ever an image that is ready to be seen. It has its `element`. */
  get current() {
    return this.#items[0]?.element && !this.#paused ? this.#items[0] : null;
  }

  get isEmpty() {
    return !this.#items.length;
  }

  advance() {
    this.holding.ids.delete(this.#items.shift().id);
    if (this.isEmpty) this.state = "loading"; // "all_leased" may have meant this very image
    const seconds = Math.min((performance.now() - this.#lastAnswer) / 1000, 2);
    this.#secondsPerImage += 0.5 * (seconds - this.#secondsPerImage);
    this.#lastAnswer = performance.now();
    this.#fill();
  }

  putBack(item) {
    this.#items = [item, ...this.#items.filter((other) => other.id !== item.id)];
  }

  get #ahead() {
    return Math.min(
      Math.max(Math.ceil((3 * this.#secondsPerBatch + 0.5) / this.#secondsPerImage), LEAST_AHEAD),
      MOST_AHEAD,
    );
  }

  async #fill() {
    if (this.#filling) return;
    this.#filling = true;
    // A request that got no answer is repeated as it was, since it may have reserved images.
    for (let asked; !this.signal.aborted && !this.#paused && this.#items.length <= this.#ahead;) {
      asked ??= { n: this.#ahead - this.#items.length + BATCH, key: randomKey(), audits: this.#audits };
      const started = performance.now();
      let fresh = [];
      try {
        const batch = await this.holding.reserve("next-batch", { n: asked.n }, asked.key);
        this.#secondsPerBatch = Math.min((performance.now() - started) / 1000, 2.5);
        if (asked.audits !== this.#audits) {
          await this.holding.release(batch.items.map((item) => item.id));
          asked = null;
          continue;
        }
        fresh = this.#admit(batch.items);
        [this.state, this.problem, asked] = [batch.state, null, null];
      } catch (error) {
        this.problem = error.message;
      }
      this.changed();
      if (!fresh.length) await (this.state === "embedding" && !this.problem ? pause(1) : this.#news());
    }
    this.#filling = false;
  }

  /** Comes with each saved answer, and every few seconds while the tab is in view and the server is up. */
  #news() {
    return new Promise((resolve) => this.project.addEventListener("change", resolve, { once: true }));
  }

  #admit(items) {
    const known = new Set([...this.project.unsent, ...this.#items.map((item) => item.id)]);
    const fresh = this.signal.aborted ? [] : items.filter((item) => !known.has(item.id));
    this.#items.push(...fresh);
    for (const item of fresh) this.#load(item);
    return fresh;
  }

  async #load(item) {
    item.element = await loadedPicture(item, this.signal);
    this.changed();
  }
}

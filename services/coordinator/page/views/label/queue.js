// The images to label next, reserved, loaded and decoded ahead of their turn.

import { pictureOf } from "../../core/api.js";
import { h } from "../../core/dom.js";
import { Holding } from "../../core/holding.js";
import { pause } from "../../core/http.js";
import { randomKey } from "../../core/session.js";
import { LARGE, missing } from "../../parts/picture.js";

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
    this.#fill();
  }

  /** Only ever an image that is ready to be seen. It has its `element`. */
  get current() {
    return this.#items[0]?.element ? this.#items[0] : null;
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
    for (let asked; !this.signal.aborted && this.#items.length <= this.#ahead;) {
      asked ??= [{ n: this.#ahead - this.#items.length + BATCH }, randomKey()];
      const started = performance.now();
      let fresh = [];
      try {
        const batch = await this.holding.reserve("next-batch", ...asked);
        this.#secondsPerBatch = Math.min((performance.now() - started) / 1000, 2.5);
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
    while (!item.element && !this.signal.aborted) item.element = await loaded(item);
    this.changed();
  }
}

/** Nothing if the server is away, which is no fault of the file. */
async function loaded(item) {
  if (!item.url) return missing("Only a vector was sent for this image.");
  const image = h("img", { alt: item.id, draggable: "false", src: pictureOf(item, LARGE) });
  if (
    await image.decode().then(
      () => true,
      () => false,
    )
  )
    return image;
  const response = await fetch(image.src).catch(() => null);
  if (response?.headers.get("Content-Type") === "application/problem+json")
    return missing((await response.json()).detail);
  return pause(1);
}

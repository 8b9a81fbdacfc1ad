// Sending files to a project, a few at a time. It goes on while other views are open.

import { multipart } from "./api.js";
import { pause } from "./http.js";

const FILES = 16;
const BYTES = 16 * 2 ** 20;
const ATTEMPTS = 5;

const byProject = new Map();

export const uploadsOf = (project) =>
  byProject.get(project.uid) ?? byProject.set(project.uid, new Uploads()).get(project.uid);

/** Fires "change". */
class Uploads extends EventTarget {
  queue = [];
  tally = { total: 0, done: 0, added: 0, passed_over: 0, errors: [] };

  get running() {
    return this.tally.done < this.tally.total;
  }

  /** Each file has a `name`, which becomes its id. */
  async add(project, { files, passedOver }) {
    const running = this.running;
    // Shuffled, so that whatever part is ready first is a fair sample to start labelling on.
    const shuffled = files.map((file) => [Math.random(), file]).sort((a, b) => a[0] - b[0]);
    this.queue = this.queue.concat(shuffled.map(([, file]) => file));
    this.tally.total += files.length;
    this.tally.passed_over += passedOver;
    this.dispatchEvent(new Event("change"));
    while (!running && this.queue.length) {
      const some = this.#take();
      const outcomes = await send(project, some);
      this.tally.done += some.length;
      this.tally.added += outcomes.filter((outcome) => outcome.status === "added").length;
      this.tally.errors.push(...outcomes.filter((outcome) => outcome.error));
      this.dispatchEvent(new Event("change"));
      project.refresh();
    }
  }

  #take() {
    let bytes = 0;
    const over = this.queue.findIndex(({ file }, at) => at === FILES || ((bytes += file.size) > BYTES && at > 0));
    return this.queue.splice(0, over < 0 ? FILES : over);
  }
}

/** Sending the same file again changes nothing, so this needs no Idempotency-Key. */
async function send(project, files) {
  for (let attempt = 1; ; attempt++) {
    try {
      return (await project.call("POST", "images", { body: multipart(files) })).items;
    } catch (error) {
      if (!error.passing || attempt === ATTEMPTS) return files.map(({ name }) => ({ id: name, error: error.message }));
      await pause(attempt);
    }
  }
}

addEventListener("beforeunload", (event) => {
  if ([...byProject.values()].some((uploads) => uploads.running)) event.preventDefault();
});

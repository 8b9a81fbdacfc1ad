// How images are coming in, and which files failed and why.

import { bar, card, h, problem, whenChanged } from "../../core/dom.js";
import { uploadsOf } from "../../core/uploads.js";
import { number, plural } from "../../core/words.js";

const SHOWN = 1000;

export function importsCard(project, signal) {
  const uploads = uploadsOf(project);
  const [meters, failures] = [h(".stack"), h(".stack")];
  const element = card("Import", meters, failures);
  const showFailures = whenChanged(
    failures,
    ({ count, errors }) => count > 0 && [h("h3.bad", `${plural(count, "file")} failed`), failureList(errors, count)],
  );
  const showMeters = whenChanged(meters, (all) => all.map(meter));
  let [jobs, broken] = [[], []];

  function draw() {
    const { counts, problem: stalled } = project.status;
    const { tally } = uploads;
    const ready = {
      title: project.waiting ? "Embedding" : "Ready to label",
      done: counts.embedded,
      total: counts.images - counts.failed,
      detail: stalled,
    };
    const sent = { ...tally, errors: undefined, title: uploads.running ? "Uploading" : "Uploaded" };
    const titles = { done: "Folder imported", failed: "Import failed" };
    const read = jobs.map((job) => ({
      ...job,
      title: titles[job.state] ?? "Importing a folder",
      detail: job.detail === stalled ? null : job.detail,
    }));
    showMeters([tally.total + tally.passed_over > 0 && sent, ...read, counts.images > 0 && ready].filter(Boolean));
    const errors = new Map(
      [...tally.errors, ...jobs.flatMap((job) => job.errors), ...broken].map((one) => [one.id, one]),
    );
    const count = Math.max(errors.size, counts.failed, ...jobs.map((job) => job.failed));
    showFailures({ count, errors: [...errors.values()] });
    element.hidden = !meters.children.length;
  }

  async function look() {
    const failed = project.status.counts.failed
      ? project.call("GET", "images", { query: { state: "failed", limit: SHOWN } })
      : { items: [] };
    const [all, images] = await Promise.all([project.call("GET", "imports"), failed]);
    jobs = all.items.filter((job, at) => at === 0 || ["queued", "running"].includes(job.state));
    broken = images.items;
    draw();
  }

  uploads.addEventListener("change", draw, { signal });
  project.watch(() => look().catch(draw), signal);
  draw();
  return element;
}

export function failureList(errors, count = errors.length) {
  const shown = errors.slice(0, SHOWN);
  return [
    h(
      "ul.failures",
      { tabindex: 0 },
      shown.map(({ id, error }) => h("li", h("strong.name", id), h("span.muted", error))),
    ),
    count > shown.length && h("small", `These are the first ${shown.length}.`),
  ];
}

function meter({ title, done, total, added, passed_over: passedOver, detail }) {
  const notes = [
    added !== undefined && `${number(added)} new`,
    passedOver > 0 && `${plural(passedOver, "other file")} passed over`,
  ];
  return h(
    ".meter",
    h(
      ".row",
      h("strong", title),
      h("small", notes.filter(Boolean).join(" · ")),
      h(".spacer"),
      h("span.muted", `${number(done)} of ${number(total)}`),
    ),
    bar(total ? done / total : 0),
    detail && problem(detail),
  );
}

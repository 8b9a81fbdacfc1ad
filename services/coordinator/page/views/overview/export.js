// Downloads. The browser saves them itself, so none is ever held in the page.

import { pathOf } from "../../core/api.js";
import { button, card, check, fill, h, options, problem } from "../../core/dom.js";
import { icon } from "../../core/icons.js";
import { boundOf, plural, someOf } from "../../core/words.js";

const FORMATS = {
  csv: "CSV",
  jsonl: "JSON Lines",
  "label-studio": "Label Studio",
  cvat: "CVAT",
  coco: "COCO",
  folders: "Class folders",
};

const INCLUDE = {
  human: "The labels that people gave",
  all: "All labels, marked by source",
  auto: "Only automatic and rule labels",
};

// Outside the view, since leaving it would cancel a download that has yet to start.
const frames = h("", { hidden: true });
document.documentElement.append(frames);

export function exportCard(project, signal) {
  const outcome = h("", { role: "status" });

  async function download(route, query) {
    const unsent = project.unsent.size;
    if (unsent)
      return fill(outcome, problem(`${plural(unsent, "answer")} would be missing. Try again once all are saved.`));
    try {
      const ticket = await project.call("POST", "downloads", { body: { route, query } });
      const frame = h("iframe", { src: `${pathOf(project.name, route)}?${ticket.query}` });
      // A download never loads in its frame. A refusal does.
      frame.addEventListener("load", () => {
        const text = frame.contentDocument?.querySelector("pre")?.textContent;
        fill(outcome, problem(text ? JSON.parse(text).detail : "The export failed. The server's log has the cause."));
        frame.remove();
      });
      frames.append(frame);
      fill(outcome, h("small", "Your browser shows the download once it starts."));
    } catch (error) {
      fill(outcome, problem(error));
    }
  }

  const include = h(
    "select",
    { "aria-label": "Labels to export", onchange: explain },
    options(Object.entries(INCLUDE)),
  );
  const [bound, vectors] = [h("p.caution"), h("input", { type: "checkbox" })];

  function explain() {
    const { audit, status } = project;
    const auto = status.counts.auto > 0 && audit;
    const silent = auto && audit.unmeasured.length ? ` That does not speak for ${someOf(audit.unmeasured)}.` : "";
    const said =
      include.value === "human"
        ? `This leaves out ${plural(status.counts.auto, "automatic label")}.`
        : auto && `Automatic labels have at most ${boundOf(audit)}.${silent}`;
    fill(bound, auto && said);
  }

  project.watch(explain, signal);
  const offer = (title, action) => button("", action, icon("download"), title);
  const labels = (format) => download("export", { format, include: include.value });
  return card(
    "Export",
    include,
    bound,
    h(
      ".formats",
      Object.entries(FORMATS).map(([format, title]) => offer(title, () => labels(format))),
    ),
    offer("Model as ONNX", () => download("export/model", vectors.checked ? { input: "vectors" } : {})),
    project.status.encoder !== "external" && check(vectors, "Without its encoder, to take vectors"),
    outcome,
  );
}

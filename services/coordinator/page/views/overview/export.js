// Downloads. The browser saves them itself, so none is ever held in the page.

import { pathOf } from "../../core/api.js";
import { button, card, check, fill, h, problem } from "../../core/dom.js";
import { icon } from "../../core/icons.js";
import { plural } from "../../core/words.js";

const FORMATS = {
  csv: "CSV",
  jsonl: "JSON Lines",
  "label-studio": "Label Studio",
  cvat: "CVAT",
  coco: "COCO",
  folders: "Class folders",
};

// Outside the view, since leaving it would cancel a download that has yet to start.
const frames = h("", { hidden: true });
document.documentElement.append(frames);

export function exportCard(project) {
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

  const ruled = h("input", { type: "checkbox" });
  const offer = (title, action) => button("", action, icon("download"), title);
  const labels = (format) => download("export", { format, include: ruled.checked ? "all" : "human" });
  return card(
    "Export",
    h("p.muted", "The labels that people gave."),
    h(
      ".formats",
      Object.entries(FORMATS).map(([format, title]) => offer(title, () => labels(format))),
    ),
    project.status.rules.length > 0 && check(ruled, "Also those that rules gave"),
    h("p.muted", "The serving model, from pixels to classes."),
    offer("Model as ONNX", () => download("export/model")),
    outcome,
  );
}

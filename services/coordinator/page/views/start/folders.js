// Picking one of the server's allowed folders to import.

import { api } from "../../core/api.js";
import { button, check, fill, h, problem } from "../../core/dom.js";
import { icon } from "../../core/icons.js";
import { plural } from "../../core/words.js";
import { dialog } from "../../parts/dialog.js";

export function pickFolder(project) {
  const [content, outcome] = [h(".stack"), h("")];
  const labelled = h("input", { type: "checkbox" });
  const prefix = h("input", { type: "checkbox" });
  const element = dialog("Folders on the server", content, outcome);
  const fail = (error) => fill(outcome, problem(error));

  async function start(path) {
    const body = { source: path };
    if (labelled.checked) body.labels_from_folders = true;
    if (prefix.checked) body.id_prefix = `${path.split(/[\\/]/).at(-1)}/`;
    await project.write("POST", "imports", { body });
    element.close();
  }

  async function open(path) {
    const here = await api("GET", "folders", { query: path && { path } });
    const entry = (symbol, name, to) =>
      button(".choice", () => open(to).catch(fail), icon(symbol), h("span.name", name));
    fill(outcome);
    fill(
      content,
      here.path && h("strong.name", here.path),
      !here.path &&
        !here.folders.length &&
        h("p", "No folder is allowed yet. Start the server with ", h("code", "--allow-root FOLDER"), "."),
      h(
        ".choices",
        here.path && entry("up", "Back", here.parent),
        here.folders.map((one) => entry("folder", one.name, one.path)),
      ),
      here.path && [
        h(
          "small",
          `${here.complete ? "" : "At least "}${plural(here.images, "image")} and ${plural(here.folders.length, "folder")} here. Folders are imported too. Files stay where they are.`,
        ),
        check(labelled, "The folders inside are classes: take their names as labels"),
        project.status.counts.images > 0 &&
          check(prefix, "Start each id with this folder's name, in case file names repeat"),
        h(
          ".row.end",
          button(".primary", () => start(here.path).catch(fail), "Import this folder"),
        ),
      ],
    );
    content.querySelector("button")?.focus();
  }

  open(null).catch(fail);
}

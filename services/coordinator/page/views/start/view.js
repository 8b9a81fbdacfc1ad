// Start: images in, classes named, and how the import is going.

import { button, card, h } from "../../core/dom.js";
import { icon } from "../../core/icons.js";
import { linkTo } from "../../core/routes.js";
import { ownsServer } from "../../core/session.js";
import { uploadsOf } from "../../core/uploads.js";
import { acceptDrops, chooser } from "../../parts/drop_zone.js";
import { classesCard } from "./classes.js";
import { existingLabelsCard } from "./existing_labels.js";
import { pickFolder } from "./folders.js";
import { importsCard } from "./imports.js";

export function startView({ project, signal }) {
  const upload = (found) => uploadsOf(project).add(project, found);
  const zone = h(
    ".drop-zone",
    icon("start"),
    h("strong", "Drop images or folders here"),
    h(
      ".row",
      chooser("Choose files", { multiple: true }, upload),
      chooser("Choose a folder", { webkitdirectory: true }, upload),
      ownsServer() && button("", () => pickFolder(project), "Folder on the server"),
    ),
  );
  const begin = h("a.button.primary", { href: linkTo("label", project.name) }, "Start labelling");
  project.watch(() => (begin.hidden = !project.status.counts.images), signal);
  return h(
    ".page",
    h(
      ".row",
      h(
        ".heading",
        h("h1.name", project.name),
        h("p.muted", "Add images and name your classes. Labelling can begin while the rest come in."),
      ),
      h(".spacer"),
      begin,
    ),
    h(
      ".columns",
      h(".stack", card("Images", acceptDrops(zone, upload)), importsCard(project, signal)),
      h(".stack", classesCard(project, signal), existingLabelsCard(project)),
    ),
  );
}

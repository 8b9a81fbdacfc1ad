// One image in a dialog, to correct its label.

import { button, h, key } from "../core/dom.js";
import { keepFocus, onKey } from "../core/keys.js";
import { listed, namesOf } from "../core/words.js";
import { classPicker, toggled } from "./class_picker.js";
import { dialog, notify } from "./dialog.js";
import { LARGE, picture } from "./picture.js";

const NOTES = {
  rule: "A rule gave this label. Yours will replace it.",
  auto: "The model gave this label. Yours will replace it.",
  tied: "Annotators are tied on this image. Your answer settles it.",
};

export function inspect(project, image, { changed, findSimilar }) {
  const closing = new AbortController();
  const before = namesOf(image);
  const answered = ["labeled", "skipped"].includes(image.state) && image.source !== "rule";
  const tied = image.state === "disputed";
  const give = (names) => project[before || tied ? "settle" : "answer"](project.giving(image.id, names));
  let tags = before ?? [];

  /** No names withdraws every answer. */
  function save(names) {
    if (names) give(names);
    else project.withdraw(image.id, { everyone: true });
    changed({ ...image, state: names ? "labeled" : "unlabeled", label: null, labels: names, source: "human" });
    element.close();
    notify(
      names ? `${image.id} is now: ${listed(names)}` : `${image.id} is back in the pool`,
      !tied && button(".quiet", undo, "Undo"),
    );
  }

  function undo() {
    if (answered && before) give(before);
    else if (answered) project.answer({ id: image.id, skip: true });
    else project.withdraw(image.id);
    changed(image);
  }

  function choose(name) {
    if (project.multi) picker.show((tags = toggled(tags, name)));
    else save([name]);
  }

  function similar() {
    element.close();
    findSimilar();
  }

  const note = NOTES[tied ? "tied" : image.source];
  const picker = classPicker(project, choose, closing.signal);
  picker.show(tags, namesOf(image.suggestion) ?? []);
  const element = dialog(
    image.id,
    h(".stage", picture(image, LARGE)),
    h(
      ".panel",
      { onmousedown: keepFocus },
      note && h("small", note),
      picker.element,
      project.multi && button(".primary", () => save(tags), "Save tags", key("Enter")),
      h(
        ".row.tight",
        findSimilar && button("", similar, "Find similar"),
        answered && button("", () => save(null), before ? "Remove label" : "Ask again"),
      ),
    ),
  );
  element.classList.add("inspector");
  element.addEventListener("close", () => closing.abort());
  onKey(
    element,
    (name) => (name === "Enter" && project.multi ? (save(tags), true) : picker.takeKey(name)),
    closing.signal,
  );
}

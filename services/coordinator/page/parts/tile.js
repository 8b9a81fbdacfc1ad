// An image in a sheet, with its label and who gave it.

import { fill, h } from "../core/dom.js";
import { listed, namesOf } from "../core/words.js";
import { swatch } from "./class_picker.js";
import { picture } from "./picture.js";

const STATES = { skipped: "Skipped", disputed: "Tied" };
const SOURCES = { rule: "Rule", auto: "Auto" };

/** Draws into `element` if one is given, which then keeps the focus. */
export function tile(project, image, open, element = h("button.tile", { type: "button" })) {
  const names = namesOf(image);
  const tag = names
    ? [names.length > 0 && swatch(project, names[0]), h("span.name", listed(names))]
    : STATES[image.state];
  const source = names && SOURCES[image.source];
  Object.assign(element, { title: image.id, onclick: () => open(image) });
  return fill(element, picture(image), source && h("span.tag.source", source), tag && h("span.tag", tag));
}

// An image of the pool, or what stands in for one that cannot be shown.

import { pictureOf } from "../core/api.js";
import { h } from "../core/dom.js";
import { icon } from "../core/icons.js";
import { dialog } from "./dialog.js";

export const THUMBNAIL = 320;
export const LARGE = 1600;

export const missing = (text) => h(".missing", icon("image"), h("small.name", text));

export function picture(image, size = THUMBNAIL) {
  if (!image.url || image.state === "failed") return missing(image.error ?? image.id);
  const onerror = (event) => event.target.replaceWith(missing(`${image.id} cannot be loaded`));
  return h("img", { alt: image.id, loading: "lazy", draggable: "false", onerror, src: pictureOf(image, size) });
}

/** Every pixel of the file. */
export function showWhole(image) {
  if (image.url) dialog(image.id, picture(image, null)).classList.add("whole");
}

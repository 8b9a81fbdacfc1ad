// An image of the pool, or what stands in for one that cannot be shown.

import { pictureOf } from "../core/api.js";
import { h } from "../core/dom.js";
import { pause } from "../core/http.js";
import { icon } from "../core/icons.js";
import { dialog } from "./dialog.js";

export const THUMBNAIL = 320;
export const LARGE = 1600;

const missing = (text) => h(".missing", icon("image"), h("small.name", text));

export function picture(image, size = THUMBNAIL) {
  if (!image.url || image.state === "failed") return missing(image.error ?? image.id);
  const onerror = (event) => event.target.replaceWith(missing(`${image.id} cannot be loaded`));
  return h("img", { alt: image.id, loading: "lazy", draggable: "false", onerror, src: pictureOf(image, size) });
}

/** Every pixel of the file. */
export function showWhole(image) {
  if (image.url) dialog(image.id, picture(image, null)).classList.add("whole");
}

/** Large and decoded. It waits while the server is away, which is no fault of the file. */
export async function loadedPicture(item, signal) {
  if (!item.url) return missing("Only a vector was sent for this image.");
  for (; !signal.aborted; await pause(1)) {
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
  }
}

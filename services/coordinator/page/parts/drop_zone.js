// Taking files from a drop or a chooser, folders included.

import { button, h } from "../core/dom.js";
import { attempt } from "./dialog.js";

/** Browsers know no type for HEIC and some others, so a file without one is left for the server to judge. */
const mayBeImage = ({ file, name }) =>
  !/(^|\/)(\.|__MACOSX\/|Thumbs\.db$|desktop\.ini$)/.test(name) && (!file.type || file.type.startsWith("image/"));

/** Of a folder's files, only images count. One that was picked by hand always does, so that its fault is shown. */
function sorted(all) {
  const files = all.filter((one) => !one.name.includes("/") || mayBeImage(one));
  return { files, passedOver: all.length - files.length };
}

async function below(entry) {
  if (entry.isFile) return [{ file: await new Promise(entry.file.bind(entry)), name: entry.fullPath.slice(1) }];
  const [reader, found] = [entry.createReader(), []];
  // Each call gives only the next hundred or so.
  for (let some; (some = await new Promise(reader.readEntries.bind(reader))).length;) {
    found.push(...(await Promise.all(some.map(below))));
  }
  return found.flat();
}

/** A button that opens the browser's chooser. `take` gets {files: [{file, name}], passedOver}. */
export function chooser(text, attributes, take) {
  const input = h("input", { type: "file", hidden: true, ...attributes });
  input.addEventListener("change", () => {
    const files = [...input.files].map((file) => ({ file, name: file.webkitRelativePath || file.name }));
    input.value = "";
    if (files.length) attempt(() => take(sorted(files)));
  });
  return [button("", () => input.click(), text), input];
}

export function acceptDrops(element, take) {
  element.addEventListener("dragover", () => element.classList.add("over"));
  element.addEventListener("dragleave", () => element.classList.remove("over"));
  element.addEventListener("drop", ({ dataTransfer }) => {
    element.classList.remove("over");
    const reading = [...dataTransfer.items]
      .filter((item) => item.kind === "file")
      .map((item) => [item.webkitGetAsEntry(), item.getAsFile()])
      .map(([entry, file]) => (entry ? below(entry) : { file, name: file.name }));
    if (reading.length) attempt(async () => take(sorted((await Promise.all(reading)).flat())));
  });
  return element;
}

// This allows the drops above, and keeps a file that misses them from replacing the page.
for (const kind of ["dragover", "drop"]) addEventListener(kind, (event) => event.preventDefault());

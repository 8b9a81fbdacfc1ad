// Numbers and names as the page writes them.

export const number = (value) => value.toLocaleString("en");
export const percent = (share) => `${Math.round(100 * share)}%`;
export const plural = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;
export const moment = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/** Equal for names that differ only in case or spacing. */
export const folded = (name) => name.normalize("NFKC").toLowerCase().replace(/\s+/g, " ").trim();

/** A name as the server would keep it. */
export const tidy = (name) =>
  name
    .normalize("NFC")
    .replace(/\p{Cc}/gu, " ")
    .trim();

/** The class or tags of an image, a suggestion or an answer; null if it has no label. */
export const namesOf = (thing) => thing?.labels ?? (thing?.label == null ? null : [thing.label]);

export const listed = (names) => names.join(", ") || "No tags";

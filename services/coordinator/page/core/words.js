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

export const sameNames = (some, others) => some.length === others.length && some.every((name) => others.includes(name));

export const someOf = (names, most = 8) =>
  listed(names.slice(0, most)) + (names.length > most ? ` and ${number(names.length - most)} more` : "");

export const exactPercent = (share, digits = 6) => `${Number((100 * share).toFixed(digits))}%`;

/** The ends of an interval are rounded outwards, so that they never claim more than was shown. */
export const atLeast = (share) => `${Math.floor(1000 * share + 1e-9) / 10}%`;
export const atMost = (share) => `${Math.ceil(1000 * share - 1e-9) / 10}%`;

export const boundOf = (audit) => `${exactPercent(audit.max_error)} error${audit.per_tag ? " for each tag" : ""}`;

// What the desk goes through. A pile has:
//   route, title, finished   where its items come from, its heading, and what to say when there is none left
//   about(item)              {verdict, reason} to show
//   proposal(item, last)     the names that Enter gives, if any; `last` are those given before
//   give(item, names)        answers, and returns how to undo that
//   keep(item)               likewise, where the label may stand as it is

import { h } from "../../core/dom.js";
import { annotator } from "../../core/session.js";
import { listed, namesOf, percent, sameNames } from "../../core/words.js";
import { namesWithSwatches } from "../../parts/class_picker.js";

export function mistakes(project) {
  const proposal = (item) => item.suggested_labels ?? [item.suggested];
  const answer = (item, names) => ({
    ...project.giving(item.id, names),
    unknown: item.unknown?.filter((name) => !names.includes(name)),
  });

  function keep({ id }) {
    project.send({ method: "POST", route: "label-issues/confirm", body: { ids: [id] }, what: `${id}: keep` });
    return () => project.send({ method: "DELETE", route: "label-issues/confirm", query: { id }, what: `${id}: undo` });
  }

  function give(item, names) {
    if (sameNames(names, namesOf(item))) return keep(item);
    project.settle(answer(item, names));
    return () => (item.source === "human" ? project.settle(answer(item, namesOf(item))) : project.withdraw(item.id));
  }

  function change(item) {
    if (!project.multi) {
      const opening = item.score < 0.5 ? "It may well be right. The next likeliest is" : "It looks more like";
      return item.suggested === null ? "" : `${opening} ${item.suggested}.`;
    }
    const added = proposal(item).filter((name) => !item.labels.includes(name));
    const removed = item.labels.filter((name) => !proposal(item).includes(name));
    return [
      added.length > 0 && `It may lack ${listed(added)}.`,
      removed.length > 0 && `It may not be ${listed(removed)}.`,
    ]
      .filter(Boolean)
      .join(" ");
  }

  return {
    route: "label-issues",
    title: "Labelled as",
    finished: ["No label to check", "The likeliest mistakes appear here, once there are labels to compare."],
    about: (item) => ({
      verdict: namesWithSwatches(project, namesOf(item)),
      aside: `${percent(item.score)} likely wrong`,
      reason: `${item.source === "rule" ? "A rule gave this label. " : ""}${change(item)}`,
    }),
    proposal,
    give,
    keep,
  };
}

export function disagreements(project) {
  const said = ({ annotator: name, labels }) =>
    h("span.said", h("span.name", name ?? "No name"), h("strong.name", listed(labels)));

  function give({ id, opinions }, names) {
    const mine = opinions.find((opinion) => opinion.annotator === annotator());
    project.settle(project.giving(id, names));
    return () => (mine ? project.answer(project.giving(id, mine.labels)) : project.withdraw(id));
  }

  return {
    route: "disagreements",
    title: "Most say",
    finished: ["No disagreement", "Images appear here when a project asks for several opinions, and they differ."],
    about: ({ consensus, opinions }) => ({
      verdict: consensus ? namesWithSwatches(project, consensus) : h("span.muted", "A tie"),
      aside: `${opinions.length} opinions`,
      reason: opinions.map(said),
    }),
    proposal: (item) => item.consensus,
    give,
  };
}

export function misfits(project) {
  const noun = project.multi ? "tag" : "class";

  function give({ id }, names) {
    project.answer(project.giving(id, names));
    return () => project.withdraw(id);
  }

  return {
    route: "novel",
    title: "Unlabelled",
    finished: ["No image to show", `Unlabelled images that fit no ${noun} appear here, once there are labels.`],
    about: ({ novel, suggestion }) => ({
      verdict: novel ? `Fits no ${noun}` : h("span.muted", "Only unusual"),
      reason: [
        // An open audit may have drawn this image since the pile was fetched.
        !project.audit?.open && `The model says: ${listed(namesOf(suggestion))}. `,
        `If a ${noun} is missing, type its name to add it.`,
      ],
    }),
    // Images of a missing class come in a run.
    proposal: (item, last) => (project.multi ? null : last),
    give,
  };
}

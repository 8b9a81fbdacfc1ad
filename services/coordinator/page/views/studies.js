// People against the machine: making studies, sharing their links, and their results.

import { api } from "../core/api.js";
import { button, card, check, empty, field, fill, form, h, options, problem, whenChanged } from "../core/dom.js";
import { icon } from "../core/icons.js";
import { moment, percent, plural } from "../core/words.js";
import { copyField, isLocal } from "../parts/copy_field.js";
import { curves } from "../parts/curves.js";
import { attempt, confirmThen } from "../parts/dialog.js";

const DEFAULT_CLASSES = 10;

export function studiesView({ project, signal }) {
  const heading = h(
    ".heading",
    h("h1", "People against the machine"),
    h(
      "p.muted",
      "Both start from one example of each class, guess the same images, and see each answer afterwards. Guesses never become labels.",
    ),
  );
  if (project.multi)
    return h(
      ".page",
      heading,
      empty("Not for tags", "A study asks for one class for each image, and this project has tags."),
    );
  const list = h(".stack");
  const cards = new Map();
  const arrange = whenChanged(list, (ids) =>
    ids.length
      ? ids.map((id) => cards.get(id).element)
      : h(".card", empty("No study yet", "Make one from this project's labels, and share its link.")),
  );
  const show = ({ items }) => {
    for (const study of items) {
      if (!cards.has(study.id)) cards.set(study.id, studyCard(project, study));
      cards.get(study.id).show(study);
    }
    arrange(items.map((study) => study.id));
  };
  // While the server is away, the last results stay.
  project.watch(() => project.call("GET", "studies").then(show, () => {}), signal);
  return h(".page", heading, h(".columns.lopsided", list, newStudyCard(project)));
}

function newStudyCard(project) {
  const title = h("input", { value: "People against the machine", required: true, maxlength: 200 });
  const length = h("input", { type: "number", min: 10, max: 300, value: 50, required: true });
  const learner = h("select", options([["auto", "auto"]]));
  const hide = h("input", { type: "checkbox" });
  const outcome = h("");
  const usable = project.balance.filter((one) => one.labeled > 1).sort((a, b) => b.labeled - a.labeled);
  const boxes = new Map(
    usable.map(({ name }, at) => [name, h("input", { type: "checkbox", checked: at < DEFAULT_CLASSES })]),
  );
  attempt(async () => {
    const { items } = await api("GET", "learners");
    fill(learner, options(items.filter((one) => one.tasks.includes("single")).map((one) => [one.name, one.name])));
  });

  function create() {
    const classes = [...boxes].filter(([, box]) => box.checked).map(([name]) => name);
    const body = {
      title: title.value,
      length: length.valueAsNumber,
      learner: learner.value,
      hide_names: hide.checked,
      classes,
    };
    project.write("POST", "studies", { body }).then(
      () => fill(outcome),
      (error) => fill(outcome, problem(error)),
    );
  }

  return card(
    "New study",
    form(
      ".stack",
      create,
      field("Title", title),
      h(".row.tight.even", field("Images", length), field("Learner", learner)),
      h(
        "details",
        h("summary", "Classes"),
        h(
          ".ticks",
          usable.map(({ name, labeled }) => check(boxes.get(name), `${name} (${labeled})`)),
        ),
      ),
      check(hide, "Hide the class names from people and from the learner"),
      outcome,
      h("button.primary", "Make study"),
    ),
  );
}

function studyCard(project, study) {
  const results = h(".stack");
  const route = `studies/${study.id}`;

  const end = () =>
    confirmThen(study.title, "Its link stops working, and its results are lost.", "Delete study", () =>
      project.write("DELETE", route),
    );
  const person = ({ number, name, answered, score }) => {
    const drop = () =>
      confirmThen(name, "Their guesses are taken out of the results.", "Remove", () =>
        project.write("DELETE", `${route}/people/${number}`),
      );
    return h(
      "li.row.tight",
      h("span.name.grow", name),
      h("small", answered < study.length ? `${answered} of ${study.length}` : "Finished"),
      h("strong", score ? percent(score.accuracy) : "–"),
      button(".quiet.square", drop, { "aria-label": `Remove ${name}` }, icon("close")),
    );
  };
  const show = whenChanged(results, ({ state, detail, machine, people, participants }) => [
    state === "running" && h("p.muted", "The learner is taking its turn…"),
    state === "failed" && problem(detail ?? "The learner could not finish. Make a new study."),
    curves(study.length, [
      ...participants.map(({ score }) => ({ kind: "person", score })),
      { kind: "people", title: "People", score: people },
      { kind: "machine", title: `Machine (${study.learner})`, score: machine },
    ]),
    participants.length ? h("ul.people-list", participants.map(person)) : h("p.muted", "Nobody has taken part yet."),
  ]);
  const facts = [
    plural(study.length, "image"),
    plural(study.classes.length, "class", "classes"),
    study.hide_names && "names hidden",
    moment(study.created_at),
  ];
  const local = isLocal(study.link);
  const element = card(
    study.title,
    h("small", facts.filter(Boolean).join(" · ")),
    copyField(
      "Link to share",
      study.link,
      h("a.button", { href: study.link, target: "_blank", rel: "noopener" }, "Open"),
    ),
    h(
      "small",
      "The link opens this study and nothing else.",
      local && [" Other devices need a server started with ", h("code", "--host"), "."],
    ),
    results,
    h(".row.end", button(".quiet", end, "Delete")),
  );
  return { element, show };
}

// How many people label an image, and how well they agree.

import { card, field, h, options, whenChanged } from "../../core/dom.js";
import { linkTo } from "../../core/routes.js";
import { number, percent, plural } from "../../core/words.js";
import { actionForm } from "../../parts/action_form.js";
import { notify } from "../../parts/dialog.js";
import { percentInput, shareIn } from "../../parts/percent_input.js";
import { table } from "../../parts/table.js";

const MOST_OPINIONS = 9;
const WHICH = { all: "All images", doubtful: "The doubtful ones", share: "A share, at random" };

export function opinionsCard(project) {
  const { opinions, opinions_on: on } = project.status;
  const count = h("input", { type: "number", min: 1, max: MOST_OPINIONS, required: true, value: opinions });
  const which = h("select", options(Object.entries(WHICH)));
  const share = percentInput(typeof on === "number" ? on : 0.1, { required: true });
  const [whichField, shareField] = [field("On", which), field("Share, %", share)];
  which.value = typeof on === "number" ? "share" : on;

  function draw() {
    whichField.hidden = !(count.valueAsNumber > 1);
    shareField.hidden = share.disabled = whichField.hidden || which.value !== "share";
  }

  async function save() {
    const chosen = which.value === "share" ? shareIn(share) : which.value;
    const body = { opinions: count.valueAsNumber, ...(!whichField.hidden && { opinions_on: chosen }) };
    await project.write("PUT", "", { body });
    notify(`Saved: ${plural(body.opinions, "opinion")}.`);
  }

  const hint = "Further opinions are blind. The majority trains the model, and disagreements go to review.";
  const element = card(
    "Opinions",
    actionForm("Save", save, field("People for each image", count, hint), whichField, shareField),
  );
  element.addEventListener("input", draw);
  draw();
  return element;
}

export function annotatorsCard(project, signal) {
  const content = h(".stack");
  const row = ({ name, labels, compared, agreement }) => [
    h(".name", name ?? h("span.muted", "No name")),
    number(labels),
    number(compared),
    agreement === null ? "–" : percent(agreement),
  ];
  const show = whenChanged(content, ([{ items }, { total }]) => [
    items.length
      ? table(["Name", "Labels", "Compared", "Agreement"], items.map(row))
      : h("p.muted", "Nobody has labelled yet."),
    items.length > 0 && h("small", "Agreement is over pairs of their answer and another person's on the same image."),
    total > 0 &&
      h(
        ".row",
        h(
          "a.button",
          { href: linkTo("review", project.name, "disagreements") },
          `Review ${plural(total, "disagreement")}`,
        ),
      ),
  ]);
  const load = () =>
    Promise.all([project.call("GET", "annotators"), project.call("GET", "disagreements", { query: { limit: 1 } })]);
  // While the server is away, the last figures stay.
  project.watch(() => load().then(show, () => {}), signal);
  return card("Annotators", content);
}

// Label: one large image, the suggestion and the reason, and every way to answer.

import { bar, button, empty, fill, h, key, whenChanged } from "../../core/dom.js";
import { icon } from "../../core/icons.js";
import { keepFocus, onKey } from "../../core/keys.js";
import { linkTo } from "../../core/routes.js";
import { manages } from "../../core/session.js";
import { listed, namesOf, number, percent, plural } from "../../core/words.js";
import { classPicker, namesWithSwatches, toggled } from "../../parts/class_picker.js";
import { guidance } from "../../parts/guidance.js";
import { showWhole } from "../../parts/picture.js";
import { sourcesBar } from "../../parts/sources.js";
import { Queue } from "./queue.js";

const UNDO_STEPS = 50;

export function labelView({ project, signal }) {
  const [stage, caption, advice, last, tally] = [
    h(".stage"),
    h("span.name"),
    h(".advice"),
    h("span.last"),
    h(".tally"),
  ];
  const done = []; // {item, names}, where a skip has no names
  let shown; // the item on screen
  let tags = [];

  const queue = new Queue(project, signal, draw);
  const picker = classPicker(project, choose, signal);
  const acceptText = h("span");
  const acceptButton = button(".primary.large", accept, acceptText, key("Enter"));
  const skipButton = button("", () => answer(null), "Skip", key("→"));
  const undoButton = button("", undo, key("←"), "Undo");
  const zoomButton = button(
    ".quiet.square",
    zoom,
    { "aria-label": "Full size", title: "Full size (Space)" },
    icon("zoom"),
  );

  /** A class may have been renamed or removed since the suggestion was made. */
  const suggested = () => namesOf(shown?.suggestion)?.filter((name) => project.classes.includes(name)) ?? [];

  function answer(names) {
    if (!shown) return;
    project.answer(names ? project.giving(shown.id, names) : { id: shown.id, skip: true });
    done.push({ item: shown, names });
    done.splice(0, done.length - UNDO_STEPS);
    queue.advance();
    draw();
  }

  function choose(name) {
    if (!project.multi) return answer([name]);
    tags = toggled(tags, name);
    drawAnswer();
  }

  function accept() {
    if (project.multi || suggested().length) answer(project.multi ? tags : suggested());
  }

  function undo() {
    if (!done.length) return;
    project.withdraw(done.at(-1).item.id);
    const { item, names } = done.pop();
    queue.putBack({ ...item, before: names, suggestion: project.audit?.open ? null : item.suggestion });
    draw();
  }

  function zoom() {
    if (shown) showWhole(shown);
  }

  function draw() {
    if (!queue.current) drawWaiting();
    if (shown === queue.current) return;
    shown = queue.current;
    if (shown) fill(stage, shown.element);
    tags = shown?.before ?? suggested();
    fill(caption, shown?.id);
    const previous = done.at(-1);
    fill(last, previous && ["Last: ", h("strong.name", listed(previous.names ?? ["skipped"]))]);
    skipButton.disabled = zoomButton.disabled = !shown;
    drawAnswer();
  }

  function drawAnswer() {
    const names = suggested();
    const offered = shown?.suggestion && (project.multi || names.length > 0);
    const blind = shown && !shown.suggestion && (shown.audit || project.status.opinions > 1);
    fill(
      advice,
      h(
        ".row",
        h("h2", "Suggestion"),
        h(".spacer"),
        offered && h("small", `${percent(shown.suggestion.confidence)} sure`),
      ),
      h(
        ".verdict",
        offered
          ? namesWithSwatches(project, names)
          : h("span.muted", blind ? "Your own view" : shown ? "None yet" : "…"),
      ),
      bar(offered ? shown.suggestion.confidence : 0, project.colour(names[0])),
      h("p.reason", shown?.reason, shown?.audit && " A skip counts as an error of the model."),
    );
    fill(acceptText, project.multi ? `Save ${tags.length ? plural(tags.length, "tag") : "with no tags"}` : "Accept");
    acceptButton.disabled = !shown || !(project.multi || offered);
    undoButton.disabled = !done.length;
    picker.show(project.multi ? tags : [], names);
  }

  const waiting = h("");
  const showWaiting = whenChanged(waiting, (state) => waitingFor(project, state));
  function drawWaiting() {
    const state = queue.isEmpty && !project.unsent.size ? queue.state : "loading";
    showWaiting({ state, problem: queue.problem, counts: project.status.counts });
    if (!waiting.isConnected) fill(stage, waiting);
  }

  const actions = { Enter: accept, ArrowRight: () => answer(null), ArrowLeft: undo, Undo: undo, " ": zoom };
  onKey(document, (name) => (actions[name] ? (actions[name](), true) : picker.takeKey(name)), signal);
  project.watch(() => {
    const { labeled, auto, images, failed } = project.status.counts;
    fill(
      tally,
      h(
        "span",
        h("strong", number(labeled + auto)),
        ` of ${number(images - failed)} labelled`,
        auto > 0 && `, ${number(auto)} automatically`,
      ),
      sourcesBar(project),
    );
    draw();
  }, signal);

  const element = h(
    ".labelling",
    { onmousedown: keepFocus },
    h("section.viewer", { "aria-label": "Image" }, stage, h("footer", zoomButton, caption, h(".spacer"), last, tally)),
    h(
      "section.panel",
      { "aria-label": "Answer" },
      advice,
      h(".actions", undoButton, acceptButton, skipButton),
      picker.element,
    ),
  );
  return h(".workplace", guidance(project, signal, { brief: true }), element);
}

function waitingFor(project, { state, problem, counts }) {
  const link = (view, text, part) =>
    manages() && h("a.button.primary", { href: linkTo(view, project.name, part) }, text);
  if (problem) return empty("No image for now", `${problem} Your answers are kept, and the page keeps trying.`);
  if (state === "embedding")
    return empty(
      "Getting the images ready",
      `${number(counts.embedded)} of ${number(counts.images)} so far. A first run also downloads the encoder.`,
    );
  if (state === "all_leased")
    return empty("Others have the remaining images", "Any that they give back will appear here.");
  if (state !== "exhausted") return h(".spinner", { role: "progressbar", "aria-label": "Loading" });
  if (!counts.images)
    return empty(
      "No images yet",
      "Once some are added, the most useful will appear here.",
      link("start", "Add images"),
    );
  if (counts.disputed)
    return empty(
      "No image is left for you",
      `Annotators are tied on ${plural(counts.disputed, "image")}.`,
      link("review", "Review them", "disagreements"),
    );
  const made = counts.auto ? ` The model gave ${number(counts.auto)} of them.` : "";
  return empty("All done", `Every image has an answer.${made}`, link("overview", "See the overview"));
}

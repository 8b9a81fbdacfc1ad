// Taking part in a study. This page has no token: the key after the link's `#` is all it knows.

import { bar, button, empty, field, fill, form, h, key, problem } from "./core/dom.js";
import { request } from "./core/http.js";
import { digitFor, keepFocus, onKey, positionOf } from "./core/keys.js";
import { randomKey } from "./core/session.js";
import { plural } from "./core/words.js";
import { curves } from "./parts/curves.js";

const base = `study/${location.hash.slice(1).replace(/[^\w-]/g, "") || "-"}`;
const remembered = `whichnext.${base}`;
const main = h("main.trial", { tabindex: -1, onmousedown: keepFocus });
const outcome = h("");

let study, me, turns;
let keys = () => false;

const pictureAt = (position, alt) => h("img", { src: `${base}/pictures/${position}`, alt, draggable: "false" });
const example = (name, at) => [pictureAt(at, ""), h("span.name", name)];
const fail = (error) => fill(outcome, problem(error));

function show(...content) {
  fill(main, content, fill(outcome));
  (main.querySelector("input") ?? main).focus({ preventScroll: true });
}

async function join(person) {
  turns = await request("PUT", `${base}/people/${person.key}`, { body: { name: person.name } });
  localStorage.setItem(remembered, JSON.stringify((me = person)));
  next();
}

function welcome() {
  const name = h("input", { required: true, maxlength: 200, autocomplete: "nickname" });
  const personKey = randomKey();
  keys = () => false;
  show(
    h(
      ".heading",
      h("h1.name", study.title),
      h(
        "p.muted",
        `Here is one example of each class. You will guess ${plural(study.length, "image")}, and see the answer after each. A machine learns from the same images.`,
      ),
    ),
    h(
      ".examples",
      study.classes.map((title, at) => h(".example", example(title, at))),
    ),
    form(
      ".card.stack.join",
      () => join({ key: personKey, name: name.value }).catch(fail),
      field("Your name or nickname", name, "Shown to whoever made the study."),
      h("button.primary", "Begin"),
    ),
  );
}

function next() {
  const position = turns.guesses.length;
  if (position === study.length) return finish();
  const right = turns.guesses.filter((one, at) => one === turns.answers[at]).length;
  const verdict = h(".row.tight.prompt", { role: "status" }, h("strong", "Which class is this?"));
  const choices = study.classes.map((name, at) =>
    button(".example", () => guess(at), example(name, at), digitFor(at) && key(digitFor(at))),
  );
  let asked = false;

  async function guess(at) {
    if (asked) return;
    asked = true;
    try {
      turns = await request("POST", `${base}/people/${me.key}/guesses`, { body: { position, guess: at } });
    } catch (error) {
      asked = false;
      return fail(error);
    }
    const [given, answer] = [turns.guesses[position], turns.answers[position]];
    choices[answer].classList.add("right");
    if (given !== answer) choices[given].classList.add("wrong");
    const onward = button(".primary", next, position + 1 < study.length ? "Next" : "See results", key("Enter"));
    fill(
      verdict,
      h(
        `strong.name.grow.${given === answer ? "good" : "bad"}`,
        `${given === answer ? "Right" : "No"}, it is ${study.classes[answer]}`,
      ),
      onward,
    );
    fill(outcome);
    onward.focus({ preventScroll: true });
  }

  keys = (name) => choices[positionOf(name)]?.click();
  show(
    h(
      ".stack.count",
      h(
        ".row",
        h("strong", `Image ${position + 1} of ${study.length}`),
        h(".spacer"),
        h("span.muted", `${right} right`),
      ),
      bar(position / study.length),
    ),
    h(
      ".round",
      h(".stage", pictureAt(study.classes.length + position, "The image to guess")),
      h(".stack", verdict, h(".examples", choices)),
    ),
  );
  if (position + 1 < study.length) pictureAt(study.classes.length + position + 1); // loads it ahead
}

function finish() {
  const { you, people, machine } = turns.standing;
  const headline = !machine
    ? "Thank you"
    : you.accuracy > machine.accuracy
      ? "You beat the machine"
      : you.accuracy < machine.accuracy
        ? "The machine wins"
        : "A draw";
  const another = () => {
    localStorage.removeItem(remembered);
    welcome();
  };
  keys = () => false;
  show(
    h(".heading", h("h1", headline), h("p.muted", "Your guesses are saved. You can close this page.")),
    h(
      ".card",
      curves(study.length, [
        { kind: "people", title: "Everyone", score: people },
        { kind: "machine", title: "Machine", score: machine },
        { kind: "you", title: "You", score: you },
      ]),
    ),
    h(".row", button("", another, "Let someone else try")),
  );
}

fill(document.body, main);
onKey(document, (name) => keys(name));
addEventListener("hashchange", () => location.reload());
try {
  study = await request("GET", base);
  document.title = study.title;
  const person = JSON.parse(localStorage.getItem(remembered));
  await (person ? join(person) : welcome());
} catch (error) {
  show(empty("This study cannot open", error.message));
}

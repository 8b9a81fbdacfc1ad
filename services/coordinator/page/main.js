// Signing in, and showing the view that the address names.

import { access, api } from "./core/api.js";
import { button, empty, fill, h } from "./core/dom.js";
import { flush, outbox } from "./core/outbox.js";
import { Project } from "./core/project.js";
import { linkTo, route } from "./core/routes.js";
import * as session from "./core/session.js";
import { notices, notify } from "./parts/dialog.js";
import { topBar } from "./parts/shell.js";
import { views } from "./views.js";
import { signInView } from "./views/sign_in.js";
import { newProjectView } from "./views/start/new_project.js";

const POLL_SECONDS = 3;

let leaving = new AbortController();

/** The link that `serve` prints has the token after its `#`. It leaves the address before anything else happens. */
function takeToken() {
  const given = new URLSearchParams(location.hash.slice(1));
  if (!given.has("token")) return;
  history.replaceState(null, "", linkTo("", given.get("project") ?? ""));
  session.signIn(given.get("token"));
}

async function show({ signOut = false, refused = false } = {}) {
  leaving.abort(); // first, since a view gives its leases back with the token that took them
  takeToken();
  const { signal } = (leaving = new AbortController());
  if (signOut) session.signOut();
  if (!session.token()) return fill(document.body, signInView(show, refused));
  try {
    const me = await api("GET", "whoami");
    if (signal.aborted) return;
    session.identify(me);
    flush();
    const labels = session.manages() || me.annotator;
    const projects = labels ? (await api("GET", "projects")).items.map((one) => one.name) : [];
    const wanted =
      route().project || (route().view === "new" ? "" : (projects.find((name) => name === "default") ?? projects[0]));
    const name = projects.includes(wanted) || session.ownsServer() ? wanted : projects[0];
    const project = projects.includes(name) ? await Project.open(name) : null;
    if (!signal.aborted) draw(projects, project, wanted, signal);
  } catch (error) {
    if (signal.aborted) return;
    fill(
      document.body,
      h(
        "main",
        empty(
          "The page cannot open",
          error.message,
          button(".primary", () => show(), "Try again"),
        ),
      ),
    );
    if (error.passing) setTimeout(() => signal.aborted || show(), 1000 * POLL_SECONDS);
  }
}

function draw(projects, project, wanted, signal) {
  let { view, part } = route();
  if (project) {
    const begun = !session.manages() || (project.status.counts.images && project.classes.length);
    if (!Object.hasOwn(views(), view)) [view, part] = [begun ? "label" : "start", ""];
    history.replaceState(null, "", linkTo(view, project.name, part));
    const timer = setInterval(() => document.hidden || project.refresh(), 1000 * POLL_SECONDS);
    signal.addEventListener("abort", () => clearInterval(timer));
    outbox.addEventListener("saved", () => project.refresh(), { signal });
  }
  document.title = project ? `${views()[view].title} · ${project.name} · whichnext` : "whichnext";
  const content = project ? views()[view].draw({ project, part, signal }) : withoutProject(projects, wanted);
  const main = h("main", { tabindex: -1 }, content);
  fill(document.body, topBar({ projects, project, view, signal, redraw: show }), main, notices);
  (main.querySelector("[autofocus]") ?? main).focus();
}

function withoutProject(projects, wanted) {
  if (session.ownsServer()) return newProjectView(projects, wanted);
  const why = ["predict", "metrics"].includes(session.identity().role)
    ? "This token is for a program. The page takes an annotator's or an administrator's."
    : "This token reaches no project yet.";
  return empty(
    "Nothing to open",
    why,
    button("", () => show({ signOut: true }), "Sign out"),
  );
}

session.setTheme(session.theme());
addEventListener("hashchange", () => show());
// A page that returns from the browser's cache has given up its leases.
addEventListener("pageshow", (event) => event.persisted && show());
// Such as storage that is full: the answer was not taken, and the person must know.
addEventListener("error", (event) => event.error && notify(event.error.message));
access.addEventListener("refused", () => show({ signOut: true, refused: true }));
show();

// The views of a project, in the order of their tabs. Each takes {project, part, signal} and gives an element.
// The signal aborts when the view is left. A view's name is also that of its icon.

import { manages } from "./core/session.js";
import { auditView } from "./views/audit/view.js";
import { gridView } from "./views/grid.js";
import { labelView } from "./views/label/view.js";
import { overviewView } from "./views/overview/view.js";
import { reviewView } from "./views/review/view.js";
import { startView } from "./views/start/view.js";
import { studiesView } from "./views/studies.js";
import { teamView } from "./views/team/view.js";

const VIEWS = {
  start: { title: "Start", draw: startView },
  label: { title: "Label", draw: labelView, annotators: true },
  grid: { title: "Grid", draw: gridView, annotators: true },
  review: { title: "Review", draw: reviewView },
  audit: { title: "Audit", draw: auditView },
  overview: { title: "Overview", draw: overviewView },
  team: { title: "Team", draw: teamView },
  studies: { title: "Studies", draw: studiesView },
};

/** Those that the token may use. */
export const views = () => Object.fromEntries(Object.entries(VIEWS).filter(([, view]) => manages() || view.annotators));

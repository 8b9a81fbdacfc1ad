// The views of a project, in the order of their tabs. Each takes {project, signal} and gives an element.
// The signal aborts when the view is left. A view's name is also that of its icon.

import { gridView } from "./views/grid.js";
import { labelView } from "./views/label/view.js";
import { overviewView } from "./views/overview/view.js";
import { startView } from "./views/start/view.js";
import { studiesView } from "./views/studies.js";

export const VIEWS = {
  start: { title: "Start", draw: startView },
  label: { title: "Label", draw: labelView },
  grid: { title: "Grid", draw: gridView },
  overview: { title: "Overview", draw: overviewView },
  studies: { title: "Studies", draw: studiesView },
};

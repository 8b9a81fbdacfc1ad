import { svg } from "./dom.js";

const PATHS = {
  start: "M12 16V4m-5 5 5-5 5 5M4 15v3a2 2 0 0 0 2 2h12a2 2 0 0 0 2-2v-3",
  label: "M4 4h8l8.5 8.5-8 8L4 12zM8.5 8.5h.01",
  grid: "M4 4h6v6H4zm10 0h6v6h-6zM4 14h6v6H4zm10 3 2 2.5 4.5-5.5",
  review: "M10.5 17a6.5 6.5 0 1 0 0-13 6.5 6.5 0 0 0 0 13zm4.8-1.7L20 20M7.8 10.7l2 2 3.4-4",
  audit: "m12 3.5 7 2.5v6c0 4-2.8 6.9-7 8.5-4.2-1.6-7-4.5-7-8.5V6zM9 12l2.2 2.2L15 9.8",
  overview: "M5 20v-8m7 8V4m7 16V9",
  studies: "M9 4h6m-5 0v6l-5 8.5A1 1 0 0 0 6 20h12a1 1 0 0 0 1-1.5L14 10V4M7.5 15h9",
  team: "M9 11a3.5 3.5 0 1 0 0-7 3.5 3.5 0 0 0 0 7zm-6 9a6 6 0 0 1 12 0m1-15.5a3.5 3.5 0 0 1 0 6m2 4.5a6 6 0 0 1 3 5",
  person: "M12 12a4 4 0 1 0 0-8 4 4 0 0 0 0 8zm-7 8a7 5.5 0 0 1 14 0",
  folder: "M3 6h6l2 2.5h10V19H3z",
  image: "M4 5h16v14H4zm0 11 5-5 4 4 2-2 5 5M15.5 9h.01",
  download: "M12 4v12m-5-5 5 5 5-5M5 20h14",
  zoom: "M4 9V4h5m6 0h5v5m0 6v5h-5m-6 0H4v-5",
  check: "m5 12.5 4.5 4.5L19 7",
  close: "m6 6 12 12M18 6 6 18",
  plus: "M12 5v14M5 12h14",
  minus: "M5 12h14",
  up: "M12 19V5m-6 6 6-6 6 6",
};

export const icon = (name) =>
  svg("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));

// Addresses within the page: #/view/project, or #/view/project/part.

export const linkTo = (view, project = "", part = "") =>
  `#/${view}/${encodeURIComponent(project)}${part && `/${part}`}`;

export function route() {
  const [, view, project, part = ""] = location.hash.split("/");
  return { view, part, project: new URLSearchParams(`name=${project ?? ""}`).get("name") };
}

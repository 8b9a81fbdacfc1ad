// Addresses within the page: #/view/project.

export const linkTo = (view, project = "") => `#/${view}/${encodeURIComponent(project)}`;

export function route() {
  const [, view, project] = location.hash.split("/");
  return { view, project: new URLSearchParams(`name=${project ?? ""}`).get("name") };
}

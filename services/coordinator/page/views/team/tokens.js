// Tokens with a role: making, listing and revoking them.

import { api } from "../../core/api.js";
import { button, card, check, field, fill, h, options, problem } from "../../core/dom.js";
import { identity, ownsServer, randomKey } from "../../core/session.js";
import { moment, tidy } from "../../core/words.js";
import { actionForm } from "../../parts/action_form.js";
import { copyField, isLocal } from "../../parts/copy_field.js";
import { confirmThen, dialog } from "../../parts/dialog.js";

const ROLES = {
  annotator: { title: "Annotator", may: "Labels under this name, and sees nobody else's answers.", signsIn: true },
  administrator: { title: "Administrator", may: "Sees and changes everything, tokens included.", signsIn: true },
  predict: { title: "Predict only", may: "For a program that asks for predictions." },
  metrics: { title: "Metrics only", may: "For a monitor that reads /metrics." },
};

const REVOKING = "It stops working for good, and so do any tokens that it made. Labels given with them stay.";
const LIFETIMES = [
  ["", "Until it is revoked"],
  [1, "A day"],
  [7, "A week"],
  [30, "30 days"],
  [365, "A year"],
];

export function tokensCard(project) {
  const list = h("", h(".spinner"));

  function row({ id, name, role, project: limit, annotator, created_at: created, expires_at: end }) {
    const revoke = () =>
      confirmThen(`Revoke “${name}”?`, REVOKING, "Revoke", async () => {
        await api("DELETE", `tokens/${encodeURIComponent(id)}`, { key: randomKey() });
        await load();
      });
    const facts = [ROLES[role].title, annotator !== name && annotator, !limit && "all projects", moment(created)];
    if (end) facts.push(`${new Date(end) < new Date() ? "ended" : "ends"} ${moment(end)}`);
    return h(
      "li.row.tight",
      h(".grow", h(".name", h("strong", name)), h("small.wrapped", facts.filter(Boolean).join(" · "))),
      id === identity().id && h("span.badge", "Yours"),
      button("", revoke, { "aria-label": `Revoke ${name}` }, "Revoke"),
    );
  }

  async function load() {
    try {
      const here = (await api("GET", "tokens")).items.filter((one) => [null, project.name].includes(one.project));
      fill(list, here.length ? h("ul.versions", here.map(row)) : h("p.muted", "None has been made for this project."));
    } catch (error) {
      fill(list, problem(error));
    }
  }

  load();
  return { element: card("Tokens", list), load };
}

export function newTokenCard(project, made) {
  const role = h(
    "select",
    { onchange: explain },
    options(Object.entries(ROLES).map(([name, { title }]) => [name, title])),
  );
  const name = h("input", { required: true, maxlength: 200, autocomplete: "off" });
  const [everywhere, may] = [h("input", { type: "checkbox" }), h("span")];
  const days = h("select", options(LIFETIMES));

  function explain() {
    fill(may, ROLES[role.value].may);
  }

  async function create() {
    const body = {
      role: role.value,
      [role.value === "annotator" ? "annotator" : "name"]: tidy(name.value),
      project: everywhere.checked ? null : project.name,
      expires_in: days.value ? days.value * 86400 : null,
    };
    reveal(project, await api("POST", "tokens", { body, key: randomKey() }));
    name.value = "";
    made();
  }

  explain();
  return card(
    "New token",
    actionForm(
      "Create token",
      create,
      field("Role", role, may),
      field("Name", name),
      field("Lasts", days),
      ownsServer() && check(everywhere, "For all projects"),
    ),
  );
}

function reveal(project, { name, role, token }) {
  const link = new URL(`#${new URLSearchParams({ token, project: project.name })}`, location.href);
  const titled = (title, text) => h(".field", h("strong", title), copyField(title, text));
  const local = isLocal(link);
  dialog(
    `Token for ${name}`,
    h("p.caution", "Copy it now. It is not stored, so it cannot be shown again."),
    ROLES[role].signsIn && [
      titled("Sign-in link", link.href),
      local &&
        h(
          "small",
          "This address works only on this computer. For others, start the server with --host and put its name in the link.",
        ),
    ],
    titled("Token", token),
  );
}

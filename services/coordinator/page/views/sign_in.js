import { check, field, form, h, problem } from "../core/dom.js";
import { signIn } from "../core/session.js";
import { brand } from "../parts/shell.js";

export function signInView(then, refused) {
  const token = h("input", { type: "password", required: true, pattern: "[ -~]+", autocomplete: "current-password" });
  const keep = h("input", { type: "checkbox" });
  const submit = () => {
    signIn(token.value.trim(), keep.checked);
    then();
  };
  queueMicrotask(() => token.focus());
  return h(
    "main.centred",
    form(
      ".card.stack",
      submit,
      brand(),
      h("h1", "Sign in"),
      refused && problem("The server did not accept that token."),
      h("input", { hidden: true, autocomplete: "username", value: "whichnext" }), // for password managers
      field("Token", token, ["Open the link that the server printed, or run ", h("code", "whichnext token"), "."]),
      check(keep, "Stay signed in on this device"),
      h("button.primary", "Sign in"),
    ),
  );
}

// Building elements. A string child always becomes a text node, so nobody's text is ever parsed as markup.

const SVG = "http://www.w3.org/2000/svg";

function build(create, selector, given) {
  const [tag, ...classes] = selector.split(".");
  const element = create(tag || "div");
  if (classes.length) element.classList.add(...classes);
  const attributes = given[0]?.constructor === Object ? given.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") for (const pair of Object.entries(value)) element.style.setProperty(...pair);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, given);
}

/** h("p.muted", {attributes}?, ...children) */
export const h = (selector, ...given) => build((tag) => document.createElement(tag), selector, given);
export const svg = (selector, ...given) => build((tag) => document.createElementNS(SVG, tag), selector, given);

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

export const button = (classes, onclick, ...rest) => {
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  return h(`button${classes}`, { type: "button", onclick, ...attributes }, rest);
};

export function form(classes, submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return h(`form${classes}`, { onsubmit }, children);
}

export const field = (title, input, hint) => h(".field", h("label", h("span", title), input), hint && h("small", hint));
export const check = (input, ...text) => h("label.check", input, h("span", text));
export const key = (name) => h("kbd", { "aria-hidden": "true" }, name);
export const options = (pairs) => pairs.map(([value, text]) => h("option", { value }, text));
export const bar = (share, colour) =>
  h(".bar", h("i", { style: { width: `${100 * share}%`, "--colour": colour ?? "" } }));
export const problem = (error) => h("p.problem", { role: "alert" }, error.message ?? error);
export const empty = (title, text, ...actions) => h(".empty", h("h2", title), h("p.muted", text), h(".row", actions));

export function card(title, ...children) {
  return h("section.card", { "aria-label": title }, h("h2", title), children);
}

/** A function that fills `element` only when `state` has changed, so that polling never takes the focus away. */
export function whenChanged(element, draw) {
  let drawn;
  return (state) => {
    if (drawn !== (drawn = JSON.stringify(state))) fill(element, draw(state));
  };
}

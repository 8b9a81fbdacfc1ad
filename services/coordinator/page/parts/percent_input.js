// A share, typed in percent. Both ways are rounded, since 100 * 0.07 is not 7 in binary.

import { h } from "../core/dom.js";

const rounded = (value) => Number(value.toPrecision(12));

export const percentInput = (share, attributes) =>
  h("input", { type: "number", min: 0, max: 100, step: "any", value: share && rounded(100 * share), ...attributes });

export const shareIn = (input) => rounded(input.valueAsNumber / 100);

// The numbers that an audit asks for.

import { h } from "../../core/dom.js";
import { percentInput } from "../../parts/percent_input.js";

const MOST_IMAGES = 20_000;

export const sizeInput = (value) =>
  h("input", { type: "number", min: 1, max: MOST_IMAGES, required: true, value: Math.min(value, MOST_IMAGES) });

export const boundInput = (share) => percentInput(share, { min: 0.1, max: 50, required: true });

// Requests that carry the token.

import { request } from "./http.js";
import { token } from "./session.js";

/** Fires "refused" when the server does not take the token. */
export const access = new EventTarget();

export async function api(method, path, { key, headers, ...rest } = {}) {
  const used = token();
  try {
    const all = { ...headers, Authorization: `Bearer ${used}`, ...(key && { "Idempotency-Key": key }) };
    return await request(method, path, { ...rest, headers: all });
  } catch (error) {
    if (error.status === 401 && used && used === token()) access.dispatchEvent(new Event("refused"));
    throw error;
  }
}

export const pathOf = (project, route) => `projects/${encodeURIComponent(project)}${route ? `/${route}` : ""}`;

/** From this origin, whatever public name the server gives its links. */
export const pictureOf = (image, size) =>
  image.url.slice(image.url.lastIndexOf("signed/")) + (size ? `?size=${size}` : "");

export function multipart(files) {
  const body = new FormData();
  for (const { file, name } of files) body.append("files", file, name);
  return body;
}

// One request. Paths are relative, so the page also works below a proxy's prefix.

export class Failure extends Error {
  /** `rows` are the problems of a file, each with its place. */
  constructor(status, message, rows) {
    super(message);
    Object.assign(this, { status, rows });
  }

  /** Whether the same request may yet succeed. */
  get passing() {
    return [0, 401, 408, 429].includes(this.status) || this.status >= 500;
  }
}

export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));

/** `body` is JSON unless it is a form or a file. */
export async function request(method, path, { query, body, headers, ...rest } = {}) {
  const raw = body === undefined || body instanceof FormData || body instanceof Blob;
  let response, text;
  try {
    response = await fetch(query ? `${path}?${new URLSearchParams(query)}` : path, {
      method,
      headers: { ...(raw ? {} : { "Content-Type": "application/json" }), ...headers },
      body: raw ? body : JSON.stringify(body),
      cache: "no-store",
      // A proxy's sign-in page must never pass for an acknowledgement.
      redirect: "error",
      ...rest,
    });
    text = await response.text();
  } catch {
    throw new Failure(0, "The server does not answer. Check that it is running.");
  }
  if (response.ok) return text ? JSON.parse(text) : null;
  if (response.headers.get("Content-Type") === "application/problem+json") {
    const { detail, errors } = JSON.parse(text);
    throw new Failure(response.status, detail, errors);
  }
  throw new Failure(response.status === 413 ? 413 : 502, `A proxy in front of the server answered ${response.status}.`);
}

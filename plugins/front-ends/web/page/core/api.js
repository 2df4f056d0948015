// Requests to dsh, with the token.

import { t } from "./language.js";

const KEY = "dsh.token";

export class ApiError extends Error {
  /**
   * @param {number} status 0 if dsh cannot be reached
   * @param {string} code
   * @param {string} message
   */
  constructor(status, code, message) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

/** Takes the token, or a ticket for it, out of the address, and keeps it for this origin. Tells if it did. */
export async function signIn() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!given) return false;
  history.replaceState(null, "", location.pathname + location.search);
  const response = await fetch("/api/token", {
    method: "POST",
    headers: { authorization: `Bearer ${given}` },
  });
  if (response.ok) localStorage.setItem(KEY, (await response.json()).token);
  return response.ok;
}

/**
 * Gives the response, or throws an {@link ApiError}.
 * @param {string} method
 * @param {string} path What follows `/api/`.
 * @param {unknown} [body] It is sent as JSON, unless it is a `Blob`.
 * @param {AbortSignal} [signal]
 * @returns {Promise<Response>}
 */
export async function send(method, path, body, signal) {
  const headers = new Headers({ authorization: `Bearer ${localStorage.getItem(KEY) ?? ""}` });
  if (body !== undefined && !(body instanceof Blob)) headers.set("content-type", "application/json");
  const payload = body instanceof Blob ? body : JSON.stringify(body);
  const response = await fetch(`/api/${path}`, { method, headers, body: payload, signal }).catch((error) => {
    throw signal?.aborted ? error : new ApiError(0, "offline", t("dsh cannot be reached"));
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  throw new ApiError(
    response.status,
    error?.code ?? "failed",
    error?.message ?? t("dsh answered {status}", { status: response.status }),
  );
}

/**
 * Gives the reply's JSON, or null if it has none.
 * @param {Parameters<typeof send>} parts
 * @returns {Promise<any>}
 */
export async function request(...parts) {
  const text = await (await send(...parts)).text();
  return text ? JSON.parse(text) : null;
}

/**
 * Gives a function that runs `load`, and once more afterwards if it is called meanwhile. So answers come in
 * order. One that fails leaves things as they were, and the connection's banner says why.
 * @param {() => Promise<void>} load
 */
export function oneAtATime(load) {
  let busy = false;
  let due = false;
  return async () => {
    due = true;
    if (busy) return;
    busy = true;
    while (due) {
      due = false;
      await load().catch((error) => error instanceof ApiError || reportError(error));
    }
    busy = false;
  };
}

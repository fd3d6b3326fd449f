// Talking to the server: signing in, calling operations, and hearing of changes.

import { route } from "./route.js";

/** The half of a session that only this origin can read. The other half is the cookie. */
const KEY = "ahub.key";
const SIGNED_OUT = 4401;
const RECONNECT_MS = 1000;

export class Refusal extends Error {
  /** @param {Api<"Error">} report */
  constructor({ code, message, hint }) {
    super(message);
    this.code = code;
    this.hint = hint;
  }

  /** @param {unknown} error */
  static from(error) {
    if (error instanceof Refusal) return error;
    console.error(error);
    return new Refusal({ code: "page", message: String(error), hint: "reload the page" });
  }
}

/**
 * @param {string} path
 * @param {unknown} [body]
 * @returns {Promise<unknown>}
 */
async function post(path, body = {}) {
  const headers = { "content-type": "application/json", "x-ahub-key": localStorage.getItem(KEY) ?? "" };
  const unreachable = () => {
    const message = "the dashboard's server does not answer";
    throw new Refusal({ code: "unreachable", message, hint: "run `ahub ui` to start it again" });
  };
  const response = await fetch(path, { method: "POST", headers, body: JSON.stringify(body) }).catch(unreachable);
  /** @type {unknown} */
  const reply = await response.json().catch(unreachable);
  if (response.ok) return reply;
  throw new Refusal(/** @type {{error: Api<"Error">}} */ (reply).error);
}

/** @param {string} ticket */
export async function signIn(ticket) {
  localStorage.setItem(KEY, /** @type {{key: string}} */ (await post("session", { ticket })).key);
}

/** @param {string | undefined} project */
function query(project) {
  return project ? `?${new URLSearchParams({ project }).toString()}` : "";
}

/**
 * @template {Operation} Name
 * @param {Name} name
 * @param {RequestOf<Name>} request
 */
export function send(name, request) {
  return /** @type {Promise<ReplyOf<Name>>} */ (post(`v1/${name}${query(route().params.project)}`, request));
}

/** @type {Map<string, Promise<unknown>>} */
const replies = new Map();

/**
 * For an operation that only reads. Parts of the page that ask the same question share one answer.
 * @template {Operation} Name
 * @param {Name} name
 * @param {RequestOf<Name>} request
 */
export function call(name, request) {
  const question = JSON.stringify([route().params.project, name, request]);
  if (!replies.has(question)) replies.set(question, send(name, request));
  return /** @type {Promise<ReplyOf<Name>>} */ (replies.get(question));
}

export function forgetReplies() {
  replies.clear();
}

/** @param {{full: boolean}} options */
export function projects({ full }) {
  return /** @type {Promise<{all: boolean, projects: Project[]}>} */ (post(full ? "projects?full" : "projects"));
}

/**
 * @param {string} project
 * @param {"start" | "stop"} direction
 */
export function switchHub(project, direction) {
  return post(`projects/${direction}${query(project)}`);
}

/**
 * Keeps a WebSocket open until the returned function is called.
 * @param {string | undefined} project
 * @param {(isLive: boolean) => void} onNews Called after each write, and when the connection is lost.
 */
export function follow(project, onNews) {
  const stopped = new AbortController();
  const connect = () => {
    if (stopped.signal.aborted) return;
    const socket = new WebSocket(`ws://${location.host}/live`);
    const close = () => socket.close();
    stopped.signal.addEventListener("abort", close);
    socket.onopen = () => socket.send(JSON.stringify({ key: localStorage.getItem(KEY), project }));
    socket.onmessage = () => onNews(true);
    socket.onclose = ({ code }) => {
      if (stopped.signal.aborted) return;
      stopped.signal.removeEventListener("abort", close);
      onNews(false);
      if (code !== SIGNED_OUT) setTimeout(connect, RECONNECT_MS);
    };
  };
  connect();
  return () => stopped.abort();
}

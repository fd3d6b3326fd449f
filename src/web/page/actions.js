// Doing what the person asks, and saying how it went.

import { draw, h } from "./dom.js";
import { prose, sentence } from "./format.js";
import { Refusal, send } from "./server.js";

const TOAST_MS = { good: 4000, bad: 12000 };

let toastTimer = 0;

/**
 * @param {"good" | "bad"} tone
 * @param {Child} content
 */
function toast(tone, content) {
  const toasts = /** @type {HTMLElement} */ (document.getElementById("toasts"));
  const dismiss = () => draw(toasts, []);
  draw(toasts, h("div.toast", { "data-tone": tone, onclick: dismiss }, content));
  clearTimeout(toastTimer);
  toastTimer = window.setTimeout(dismiss, TOAST_MS[tone]);
}

/** Not every action writes to the log, so the page is told here as well. */
export const done = new EventTarget();

/**
 * @template {Operation} Name
 * @param {Name} name
 * @param {RequestOf<Name>} request
 * @param {string | ((reply: ReplyOf<Name>) => string)} outcome What to tell the person.
 */
export async function act(name, request, outcome) {
  const reply = await send(name, request);
  return typeof outcome === "string" ? outcome : outcome(reply);
}

/**
 * Runs one action at a time for a control, and says whether it worked.
 * @param {Element} control
 * @param {() => Promise<string>} action
 */
async function perform(control, action) {
  if (control.ariaBusy === "true") return false;
  control.ariaBusy = control.ariaDisabled = "true";
  try {
    toast("good", await action());
    return true;
  } catch (error) {
    const { message, hint } = Refusal.from(error);
    toast("bad", [h("strong", null, prose(sentence(message))), h("span", null, prose(sentence(hint)))]);
    return false;
  } finally {
    control.ariaBusy = control.ariaDisabled = null;
    done.dispatchEvent(new Event("action"));
  }
}

/**
 * @param {string} label
 * @param {() => Promise<string>} action
 * @param {Props} [props]
 */
export function button(label, action, props) {
  /**
   * The second half of a double click would land on whatever has taken this button's place.
   * @param {MouseEvent & {currentTarget: Element}} event
   */
  const onclick = (event) => event.detail < 2 && perform(event.currentTarget, action);
  return h("button.button", { type: "button", key: label, onclick, ...props }, label);
}

/**
 * What has been typed stays unless the action works.
 * @param {Props} props
 * @param {(field: (name: string) => string) => Promise<string>} action
 * @param {...Child} children
 */
export function form(props, action, ...children) {
  /** @param {SubmitEvent & {currentTarget: HTMLFormElement}} event */
  const onsubmit = async (event) => {
    event.preventDefault();
    const element = event.currentTarget;
    const data = new FormData(element, event.submitter);
    /** @param {string} name */
    const field = (name) =>
      data
        .getAll(name)
        .filter((value) => typeof value === "string")
        .join(" ");
    if (!(await perform(element, () => action(field)))) return;
    // Choices stay, so that the next message goes to the same peer.
    for (const box of element.querySelectorAll("textarea, input:not([type])")) Reflect.set(box, "value", "");
  };
  return h("form.form", { onsubmit, ...props }, children);
}

/**
 * @param {string} label
 * @param {Props} [props]
 */
export function submit(label, props) {
  return h("button.button", { type: "submit", "data-kind": "primary", ...props }, label);
}

/**
 * @param {string} label
 * @param {Child} control
 */
export function labelled(label, control) {
  return h("label.field", { key: label }, h("span", null, label), control);
}

/**
 * @param {Props} props
 * @param {(string | [value: string, label: string])[]} options
 * @param {string} [chosen]
 */
export function select(props, options, chosen) {
  const pairs = options.map((option) => (typeof option === "string" ? [option, option] : option));
  const items = pairs.map(([value, label]) => h("option", { key: value, value, selected: value === chosen }, label));
  return h("select", props, items);
}

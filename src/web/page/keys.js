// The keyboard.

import { h } from "./dom.js";
import { href, panelHref } from "./route.js";

/** @type {[keys: string[], meaning: string][]} */
const MEANINGS = [
  [["1", "…", "7"], "Go to a view"],
  [["j", "k"], "Next and previous item"],
  [["Enter"], "Open it"],
  [["/"], "Search"],
  [["n"], "Propose a task"],
  [["m"], "Write a message"],
  [["Ctrl", "Enter"], "Send what you have written"],
  [["t"], "Light or dark"],
  [["Esc"], "Close the panel, or leave a field"],
  [["?"], "This list"],
];

export function help() {
  const rows = MEANINGS.map(([keys, meaning]) =>
    h(
      "li",
      null,
      meaning,
      h(
        "span",
        null,
        keys.map((key) => (key === "…" ? key : h("kbd", null, key))),
      ),
    ),
  );
  return Promise.resolve({ title: "Keyboard", body: h("ul.keys", null, rows) });
}

/** @param {number} step */
function move(step) {
  const items = [...document.querySelectorAll("main [data-item]")].filter((item) => item instanceof HTMLElement);
  const at = items.findIndex((item) => item.contains(document.activeElement));
  items[Math.min(Math.max(at + step, 0), items.length - 1)]?.focus();
}

/**
 * @param {string[]} views In the order of their keys.
 * @param {() => void} switchTheme
 */
export function listen(views, switchTheme) {
  const search = () => /** @type {HTMLElement | null} */ (document.querySelector("main input[type=search]"));
  /** @type {Record<string, (() => void) | undefined>} */
  const commands = {
    ...Object.fromEntries(views.map((view, index) => [index + 1, () => location.assign(href({}, view))])),
    j: () => move(1),
    k: () => move(-1),
    "/": () => (search() ? search()?.focus() : location.assign(href({ focus: "1" }, "board"))),
    n: () => location.assign(panelHref({ open: "propose" })),
    m: () => location.assign(panelHref({ open: "message" })),
    t: switchTheme,
    "?": () => location.assign(panelHref({ open: "keys" })),
  };
  document.addEventListener("keydown", (event) => {
    const { target, key, ctrlKey, metaKey, altKey } = event;
    const isInPanel = document.querySelector("dialog[open]") !== null;
    if (
      target instanceof HTMLInputElement ||
      target instanceof HTMLTextAreaElement ||
      target instanceof HTMLSelectElement
    ) {
      // A form with two verdicts has no default one.
      const hasOneAction = target.form?.querySelectorAll("[type=submit]").length === 1;
      if (key === "Enter" && (ctrlKey || metaKey) && hasOneAction) target.form?.requestSubmit();
      if (key === "Escape" && (!isInPanel || (target.value !== "" && !(target instanceof HTMLSelectElement)))) {
        // The first Esc only leaves the field, so that it cannot throw away what was typed.
        event.preventDefault();
        target.blur();
      }
    } else if (!isInPanel && !ctrlKey && !metaKey && !altKey && commands[key]) {
      event.preventDefault();
      commands[key]();
    }
  });
}

// The page's address, `#/view?name=value`, which holds all of its state.

/** They name what is open in the panel. */
export const NO_PANEL = {
  task: undefined,
  turn: undefined,
  undo: undefined,
  open: undefined,
  whole: undefined,
  to: undefined,
  reply: undefined,
};

export function route() {
  const [path = "", query] = location.hash.slice(2).split("?");
  /** @type {Params} */
  const params = Object.fromEntries(new URLSearchParams(query));
  return { view: path, params };
}

/**
 * The address with these changes. Another view starts afresh, in the same project.
 * @param {Params} changes
 * @param {string} [view]
 */
export function href(changes, view) {
  const now = route();
  const params = Object.entries({ ...(view ? { project: now.params.project } : now.params), ...changes });
  const query = new URLSearchParams(params.flatMap(([name, value]) => (value ? [[name, value]] : []))).toString();
  return `#/${view ?? now.view}${query && "?"}${query}`;
}

/** @param {Params} panel */
export function panelHref(panel) {
  return href({ ...NO_PANEL, ...panel });
}

/**
 * Changes the address without a step in the history, as typing in a search box should.
 * @param {Params} changes
 */
export function amend(changes) {
  location.replace(href(changes));
}

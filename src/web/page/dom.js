// Describing elements, and changing the document to match. A string only ever becomes a text node or an attribute.

const SVG = "http://www.w3.org/2000/svg";
/** Characters that could hide or reorder the text around them. */
const ACTIVE = /(?![\t\n])[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu;

/** @type {WeakMap<Node, {identity: string, props: Props}>} */
const drawn = new WeakMap();

/**
 * @param {string} selector A tag and its classes, as in `div.card`.
 * @param {Props | null} [props]
 * @param {...Child} children
 * @returns {Tag}
 */
export function h(selector, props, ...children) {
  return { selector, props: props ?? {}, children };
}

/**
 * Elements that are still wanted stay, so a live update keeps the focus, the scrolling and what has been typed.
 * @param {Element} parent
 * @param {Child} children
 */
export function draw(parent, children) {
  const old = new Map([...parent.childNodes].map((node) => [drawn.get(node)?.identity, node]));
  const wanted = identified(flattened(children)).map(({ identity, child }) => {
    const kept = old.get(identity);
    old.delete(identity);
    return { identity, child, node: kept ?? create(parent, child), isNew: !kept };
  });
  old.forEach((node) => node.remove());

  let next = parent.firstChild;
  for (const { identity, child, node, isNew } of wanted) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);

    const before = drawn.get(node)?.props ?? {};
    drawn.set(node, { identity, props: typeof child === "string" ? {} : child.props });
    if (typeof child === "string") {
      if (node.nodeValue !== child) node.nodeValue = child;
    } else if (node instanceof HTMLElement || node instanceof SVGElement) {
      update(node, before, child.props);
      draw(node, child.children);
      if (isNew) child.props.mounted?.(node);
    }
  }
}

/** @param {string} text */
export function inert(text) {
  return text.replaceAll("\r\n", "\n").replace(ACTIVE, (active) => `\\u{${active.charCodeAt(0).toString(16)}}`);
}

/**
 * @param {Child} child
 * @returns {(Tag | string)[]}
 */
function flattened(child) {
  if (Array.isArray(child)) return child.flatMap(flattened);
  if (child === false || child === null || child === undefined || child === "") return [];
  return [typeof child === "object" ? child : inert(String(child))];
}

/** @param {(Tag | string)[]} children */
function identified(children) {
  /** @type {Map<string, number>} */
  const seen = new Map();
  return children.map((child) => {
    const kind = typeof child === "string" ? "" : `${child.selector} ${child.props.key ?? ""}`;
    seen.set(kind, (seen.get(kind) ?? 0) + 1);
    return { identity: `${kind} ${seen.get(kind)}`, child };
  });
}

/**
 * @param {Element} parent
 * @param {Tag | string} child
 * @returns {ChildNode}
 */
function create(parent, child) {
  if (typeof child === "string") return document.createTextNode(child);
  const [tag = "div", ...classes] = child.selector.split(".");
  const isSvg = tag === "svg" || parent instanceof SVGElement;
  const element = isSvg ? document.createElementNS(SVG, tag) : document.createElement(tag);
  if (classes.length > 0) element.classList.add(...classes);
  return element;
}

/**
 * @param {HTMLElement | SVGElement} element
 * @param {Props} before
 * @param {Props} after
 */
function update(element, before, after) {
  for (const name of Object.keys({ ...before, ...after })) {
    const value = after[name];
    if (value === before[name] || name === "key" || name === "mounted") continue;
    if (name === "style") {
      // The content security policy allows no style attribute.
      for (const property of Object.keys({ ...before.style, ...after.style })) {
        element.style.setProperty(property, String(after.style?.[property] ?? ""));
      }
    } else if (name.startsWith("on")) {
      Reflect.set(element, name, typeof value === "function" ? value : null);
    } else if (typeof value === "string" || typeof value === "number" || value === true) {
      element.setAttribute(name, value === true ? "" : inert(String(value)));
    } else {
      element.removeAttribute(name);
    }
    // Once it has been touched, a control takes no notice of these attributes.
    if (name === "selected" && element instanceof HTMLOptionElement) element.selected = element.defaultSelected;
    if (name === "value" && element instanceof HTMLInputElement && element !== document.activeElement) {
      element.value = element.defaultValue;
    }
  }
}

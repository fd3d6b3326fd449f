// The page's frame: signing in, the navigation, and keeping the view and the panel current.

import { done, select } from "./actions.js";
import { draw, h, inert } from "./dom.js";
import { number } from "./format.js";
import { help, listen } from "./keys.js";
import { compose } from "./panels/compose.js";
import { propose } from "./panels/propose.js";
import { task } from "./panels/task.js";
import { turn } from "./panels/turn.js";
import { failure, icon } from "./parts.js";
import { Region } from "./region.js";
import { NO_PANEL, amend, href, panelHref, route } from "./route.js";
import { Refusal, follow, forgetReplies, projects, signIn } from "./server.js";
import { board } from "./views/board.js";
import { catchUp } from "./views/catch-up.js";
import { memory } from "./views/memory.js";
import { messages } from "./views/messages.js";
import { needs } from "./views/needs.js";
import { now } from "./views/now.js";
import { allProjects } from "./views/projects.js";
import { report } from "./views/report.js";
import { timeline } from "./views/timeline.js";

/** A process that dies, or a prompt that appears in a terminal, writes nothing to the log. */
const LOOK_AGAIN_MS = 5000;
const THEME = "ahub.theme";

/** @typedef {{id: import("./parts.js").Icon, title: string, show: (params: Params) => Promise<Child>}} View */
/** @type {View} */
const PROJECTS = { id: "projects", title: "Projects", show: allProjects };
/** @type {View} */
const NOW = { id: "now", title: "Now", show: now };
/** @type {View[]} */
const VIEWS = [
  NOW,
  { id: "timeline", title: "Timeline", show: timeline },
  { id: "board", title: "Board", show: board },
  { id: "messages", title: "Messages", show: messages },
  { id: "catch-up", title: "Catch up", show: catchUp },
  { id: "memory", title: "Memory", show: memory },
  { id: "report", title: "Report", show: report },
];

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const dialog = /** @type {HTMLDialogElement} */ (element("panel"));

/** @type {Awaited<ReturnType<typeof projects>>} */
let listed = { all: false, projects: [] };
/** @type {{project?: string, stop: () => void} | undefined} */
let following;
let isLive = false;
let isOpen = false;
let needCount = 0;
let shownView = "";

const hasProject = () => !listed.all || route().params.project !== undefined;

function currentView() {
  const { view } = route();
  if (listed.all && (view === PROJECTS.id || !hasProject())) return PROJECTS;
  return VIEWS.find(({ id }) => id === view) ?? NOW;
}

function switchTheme() {
  const isDark =
    (localStorage.getItem(THEME) ?? (matchMedia("(prefers-color-scheme: dark)").matches && "dark")) === "dark";
  localStorage.setItem(THEME, isDark ? "light" : "dark");
  applyTheme();
}

function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(THEME) ?? "";
}

function sidebar() {
  const name = listed.all ? route().params.project : listed.projects[0]?.name;
  document.title = inert(`${needCount > 0 ? `(${needCount}) ` : ""}${currentView().title} · ${name ?? "ahub"}`);
  /** @param {View} view */
  const item = (view) =>
    h(
      "a",
      { key: view.id, href: href({}, view.id), "aria-current": view === currentView() && "page" },
      icon(view.id),
      h("span", null, view.title),
      view === NOW && needCount > 0 && h("span.count", { title: "Need you" }, number(needCount)),
    );
  /** @param {Event & {target: HTMLSelectElement}} event */
  const onchange = ({ target }) =>
    location.assign(href({ project: target.value }, currentView() === PROJECTS ? NOW.id : currentView().id));
  const names = listed.projects.map((project) => project.name);
  const chooser = select({ "aria-label": "Project", onchange }, name ? names : [["", "Choose…"], ...names], name);
  return [
    h("div.brand", null, h("img", { src: "icon.svg", alt: "ahub" }), listed.all ? chooser : h("strong", null, name)),
    h("nav", { "aria-label": "Views" }, hasProject() && VIEWS.map(item), listed.all && item(PROJECTS)),
    h(
      "footer",
      null,
      h("span.link-state", { "data-live": isLive }, hasProject() && (isLive ? "Live" : "Connecting")),
      h(
        "a.icon-button",
        { href: panelHref({ open: "keys" }), "aria-label": "Keyboard", title: "Keyboard (?)" },
        icon("keys"),
      ),
      h(
        "button.icon-button",
        { onclick: switchTheme, "aria-label": "Light or dark", title: "Light or dark (t)" },
        icon("theme"),
      ),
    ),
  ];
}

/** @param {Params} params */
function chosenPanel(params) {
  if (params.open === "keys") return help();
  if (!hasProject()) return undefined;
  if (params.task) return task(params.task, params);
  if (params.turn) return turn(params.turn, params);
  if (params.open === "propose") return propose();
  return params.open === "message" ? compose(params) : undefined;
}

function closePanel() {
  amend(NO_PANEL);
}

/** @param {{title: Child, body: Child}} content */
function framed({ title, body }) {
  const close = h("button.icon-button", { onclick: closePanel, "aria-label": "Close" }, icon("close"));
  const { task, turn, open } = route().params;
  const header = h("header", null, h("h2", { id: "panel-title" }, title), close);
  return h(
    "div.panel",
    { key: JSON.stringify([task, turn, open]) },
    header,
    h("div.body", { tabindex: -1, autofocus: !open }, body),
  );
}

/**
 * @param {(refusal: Refusal) => Child} explain
 * @returns {(refusal: Refusal) => Child}
 */
function unlessShutOut(explain) {
  return (refusal) => {
    if (refusal.code === "unauthorized") return shutOut(refusal);
    if (refusal.code !== "unreachable") return explain(refusal);
    // It may only be the network changing, so what has been typed stays while the page tries again.
    element("offline").hidden = false;
    return undefined;
  };
}

/**
 * Takes the hub's data off the screen.
 * @param {Refusal} refusal
 */
function shutOut(refusal) {
  following?.stop();
  [following, isOpen, document.title] = [undefined, false, "ahub"];
  regions.forEach((region) => region.abandon());
  element("offline").hidden = true;
  dialog.close();
  draw(element("sidebar"), []);
  draw(element("panel-content"), []);
  view.element.ariaBusy = null;
  draw(view.element, h("div.gate", null, h("img", { src: "icon.svg", alt: "ahub" }), failure(refusal)));
  return undefined;
}

/** A modal dialog makes the rest of the page inert, so the toasts go where the person is. */
function showOrHidePanel() {
  const isWanted = isOpen && element("panel-content").hasChildNodes();
  if (isWanted && !dialog.open) dialog.showModal();
  if (!isWanted) dialog.close();
  const host = isWanted ? dialog : document.body;
  if (element("toasts").parentNode !== host) host.append(element("toasts"));
}

async function loadView() {
  const [view, { params }] = [currentView(), route()];
  return h("div.view", { key: `${view.id} ${params.project}`, "data-view": view.id }, await view.show(params));
}

async function loadPanel() {
  const content = await chosenPanel(route().params);
  return content ? framed(content) : [];
}

async function loadSidebar() {
  if (listed.all) listed = await projects({ full: false });
  needCount = hasProject() ? (await needs()).length : 0;
  element("offline").hidden = true;
  return sidebar();
}

/** @type {Region} */
const view = new Region(element("view"), loadView, unlessShutOut(failure));
/** @type {Region[]} */
const regions = [
  view,
  new Region(
    element("panel-content"),
    loadPanel,
    unlessShutOut((refusal) => framed({ title: "Not available", body: failure(refusal) })),
    showOrHidePanel,
  ),
  new Region(element("sidebar"), loadSidebar, unlessShutOut(sidebar)),
];

function refresh() {
  if (!isOpen || document.hidden) return;
  forgetReplies();
  regions.forEach((region) => region.refresh());
}

function navigate() {
  const { project } = route().params;
  if (!following || following.project !== project) {
    following?.stop();
    [isLive, needCount] = [false, 0];
    // A click on what one project has left on the screen would act on the other.
    if (following) [view.element, element("panel-content")].forEach((region) => draw(region, []));
    /** @param {boolean} isConnected */
    const onNews = (isConnected) => {
      isLive = isConnected;
      refresh();
    };
    following = hasProject() ? { project, stop: follow(project, onNews) } : undefined;
  }
  if (shownView !== `${currentView().id} ${project}`) {
    shownView = `${currentView().id} ${project}`;
    view.element.ariaBusy = "true";
    view.element.scrollTo(0, 0);
  }
  draw(element("sidebar"), sidebar());
  forgetReplies();
  regions.forEach((region) => void region.reload());
}

/** A new link may be pasted into a tab that is already open, which changes only the fragment. */
async function enter() {
  const ticket = /^#ticket=(.*)/.exec(location.hash)?.[1];
  try {
    /** @type {Refusal | undefined} */
    let refused;
    if (ticket !== undefined) {
      history.replaceState(null, "", "#/");
      await signIn(ticket).catch((error) => (refused = Refusal.from(error)));
    }
    // A used link does no harm in a browser that is signed in already.
    if (!isOpen)
      listed = await projects({ full: false }).catch((error) => Promise.reject(refused ?? Refusal.from(error)));
    isOpen = true;
    navigate();
  } catch (error) {
    shutOut(Refusal.from(error));
  }
}

applyTheme();
listen(
  VIEWS.map(({ id }) => id),
  switchTheme,
);
dialog.addEventListener("cancel", (event) => {
  event.preventDefault();
  closePanel();
});
// A browser may close it without asking, as on a second Esc.
dialog.addEventListener("close", () => !dialog.open && element("panel-content").hasChildNodes() && closePanel());
dialog.addEventListener("mousedown", ({ target }) => target === dialog && closePanel());
addEventListener("hashchange", () => void enter());
document.addEventListener("visibilitychange", refresh);
done.addEventListener("action", refresh);
setInterval(refresh, LOOK_AGAIN_MS);
await enter();

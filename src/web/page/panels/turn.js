// One turn: its diff, and undoing it after a preview.

import { act, button } from "../actions.js";
import { diff } from "../diff.js";
import { h } from "../dom.js";
import { ago, count, number, span } from "../format.js";
import { badge, facts, failure, joined, link, path, peer, section, state, taskLink, turnLink } from "../parts.js";
import { amend, href } from "../route.js";
import { Refusal, call } from "../server.js";

/** @type {Record<Api<"ChangeKind">, string>} */
const EFFECTS = { added: "Will be brought back", modified: "Will be reverted", deleted: "Will be deleted" };
/** @type {Record<Api<"Left">, string>} */
const LEFT = {
  uncertain: "Stays: may be someone else's",
  not_covered: "Stays: was not stored",
  already_undone: "Already undone",
};

/**
 * @param {string} id
 * @param {Params} params
 */
export async function turn(id, params) {
  const [it, preview] = await Promise.all([
    call("turns/show", { id }),
    params.undo && undoPreview(id, params.undo === "uncertain"),
  ]);
  const body = [
    facts([
      ["State", state(it.state)],
      ["Started", ago(it.started)],
      ["Took", it.ended && span((Date.parse(it.ended) - Date.parse(it.started)) / 1000)],
      ["Task", it.task && taskLink(it.task)],
      ["Work tree", it.worktree !== "." && it.worktree],
      ["Undoes", joined(it.undoes.map(turnLink))],
      ["Tokens", it.tokens && `${number(it.tokens.input)} in, ${number(it.tokens.output)} out`],
      [
        "Snapshot",
        ["failed", "disabled", "expired", "lost"].includes(it.snapshot) && (it.snapshot_error ?? it.snapshot),
      ],
    ]),
    preview,
    section(
      "Changes",
      !preview && it.files.some((file) => !file.undone) && link("Undo…", href({ undo: "certain" })),
      it.private_files > 0 &&
        h("p.notice", null, `It changed ${count(it.private_files, "private file")}, which are not shown.`),
      it.files.length === 0
        ? h("p.muted", null, "No change to a file is recorded for this turn.")
        : diff(it.files, it.diff ?? "", params),
    ),
  ];
  return { title: [`Turn ${it.id} `, peer(it.peer)], body };
}

/**
 * @param {string} id
 * @param {boolean} uncertain
 */
async function undoPreview(id, uncertain) {
  const back = link("Keep the changes", href({ undo: undefined }));
  /** @type {Api<"UndoView">} */
  let plan;
  try {
    plan = await call("undo", { turn: id, uncertain, apply: false });
  } catch (error) {
    return section("Undo", back, failure(Refusal.from(error)));
  }
  const changing = plan.files.filter((file) => file.effect).length;
  const apply = async () => {
    const said = (/** @type {Api<"UndoView">} */ it) =>
      it.applied ? `Undid turn ${id}. Undoing turn ${it.turn} would bring it back.` : "There was nothing left to undo.";
    const outcome = await act("undo", { turn: id, uncertain, apply: true }, said);
    amend({ undo: undefined });
    return outcome;
  };
  /** @param {Api<"UndoFile">} file */
  const row = (file) =>
    h(
      "li",
      { key: file.path },
      h("span.grow", null, path(file.path)),
      file.effect &&
        file.inferred &&
        badge("From snapshots", "plain", "A save of yours during the command would count as part of it"),
      file.effect && !file.certain && badge(`May be by ${file.candidates.join(" or ")}`, "warn"),
      file.merged && badge("Later edits are kept", "good"),
      file.effect && badge(EFFECTS[file.effect], "busy"),
      file.left && badge(LEFT[file.left], "warn"),
    );
  return section(
    "Undo",
    h("span.muted", null, "A preview. Nothing has changed yet."),
    h("ul.rows", null, plan.files.map(row)),
    h(
      "div.line",
      null,
      plan.files.some((file) => file.left === "uncertain") &&
        link("Include uncertain changes", href({ undo: "uncertain" }), { "data-kind": "quiet" }),
      back,
      changing > 0 && button(`Undo ${count(changing, "file")}`, apply, { "data-kind": "danger" }),
    ),
  );
}

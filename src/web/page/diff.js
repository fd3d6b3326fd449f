// A patch in git's format, as files with numbered lines.

import { h } from "./dom.js";
import { count } from "./format.js";
import { badge, link, path, state } from "./parts.js";
import { href } from "./route.js";

/** A patch is cut here until the person asks for all of it, since each line is four elements. */
const USUAL_LINES = 1500;

/** @typedef {{sign: string, text: string, before?: number, after?: number}} Line */

/** @param {string} patch */
function parse(patch) {
  /** @type {{name: string, notes: string[], lines: Line[]}[]} */
  const files = [];
  let [before, after] = [0, 0];
  for (const text of patch.replace(/\n$/, "").split(/\r?\n/)) {
    const [file, hunk] = [files.at(-1), /^@@ -(\d+)\S* \+(\d+)/.exec(text)];
    if (text.startsWith("diff --git ")) {
      files.push({ name: nameIn(text), notes: [], lines: [] });
    } else if (hunk) {
      [before, after] = [Number(hunk[1]), Number(hunk[2])];
      file?.lines.push({ sign: "@", text });
    } else if (file?.lines.length) {
      const sign = text.charAt(0);
      const numbers = {
        before: "- ".includes(sign) ? before++ : undefined,
        after: "+ ".includes(sign) ? after++ : undefined,
      };
      file.lines.push({ sign, text: text.slice(1), ...numbers });
    } else if (/^(Binary|GIT binary|old mode|new mode)/.test(text)) {
      file?.notes.push(text);
    }
  }
  return files;
}

/**
 * ahub's patches have no renames, so the header's two halves name one file. git quotes a name as C would.
 * @param {string} header
 */
function nameIn(header) {
  const both = header.slice("diff --git ".length);
  const first = both.slice(0, (both.length - 1) / 2);
  if (!first.startsWith('"')) return first.slice("a/".length);
  const escaped = first.slice('"a/'.length, -1);
  const percent = escaped.replace(
    /\\([0-7]{3})|\\(.)|%/g,
    (/** @type {string} */ all, /** @type {string=} */ octal, /** @type {string=} */ letter) =>
      octal
        ? `%${parseInt(octal, 8).toString(16).padStart(2, "0")}`
        : encodeURIComponent({ n: "\n", t: "\t", r: "\r" }[letter ?? ""] ?? letter ?? all),
  );
  try {
    return decodeURIComponent(percent);
  } catch {
    return escaped;
  }
}

/** @param {Api<"FileView">} file */
export function fileFlags(file) {
  return [
    file.change !== "modified" && state(file.change),
    !file.certain && badge("Uncertain", "warn", `It may be the work of ${file.candidates.join(" or ")}`),
    file.not_covered && badge(`Not stored: ${file.not_covered.replaceAll("_", " ")}`),
    file.undone && badge("Undone"),
  ];
}

/** @param {Line} line */
function row({ sign, text, before, after }) {
  const cells = [h("td", null, before), h("td", null, after), h("td", null, text)];
  return h("tr", { "data-sign": sign }, cells);
}

/**
 * @param {Api<"FileView">[]} files
 * @param {string} patch
 * @param {Params} params
 */
export function diff(files, patch, params) {
  const parsed = parse(patch);
  const total = parsed.reduce((sum, file) => sum + file.lines.length, 0);
  let room = params.whole ? Infinity : USUAL_LINES;
  // A reviewer must see all of the patch, even a part whose name matches no file in the list.
  const names = new Set([...files.map((file) => file.path), ...parsed.map((file) => file.name)]);
  const [listed, patched] = [new Map(files.map((file) => [file.path, file])), Map.groupBy(parsed, (it) => it.name)];
  const blocks = [...names].map((name) => {
    const [file, parts] = [listed.get(name), patched.get(name) ?? []];
    const lines = parts.flatMap((part) => part.lines);
    const shown = lines.slice(0, room);
    room -= shown.length;
    /** @param {string} sign */
    const marked = (sign) => lines.filter((line) => line.sign === sign).length;
    const size = lines.length > 0 && [h("ins", null, `+${marked("+")}`), h("del", null, `−${marked("-")}`)];
    return h(
      "details.diff",
      { key: name, open: true },
      h("summary", null, path(name), file && fileFlags(file), h("span.size", null, size)),
      parts.flatMap((part) => part.notes).map((note) => h("p.muted", null, note)),
      shown.length > 0 && h("table", null, h("tbody", null, shown.map(row))),
    );
  });
  const rest = params.whole ? 0 : total - USUAL_LINES;
  return [blocks, rest > 0 && link(`Show the other ${count(rest, "line")}`, href({ whole: "1" }))];
}

// Numbers, times and ahub's own sentences, as a person reads them.

import { h } from "./dom.js";

const CLOCK = new Intl.DateTimeFormat(undefined, { hour: "2-digit", minute: "2-digit" });
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const NUMBER = new Intl.NumberFormat();
const COMPACT = new Intl.NumberFormat(undefined, { notation: "compact" });

/** @param {number} value */
export const number = (value) => NUMBER.format(value);
/** @param {number} value */
export const compact = (value) => COMPACT.format(value);
/** @param {string | number | Date} time */
export const clock = (time) => CLOCK.format(new Date(time));
/** @param {string | number | Date} time */
export const day = (time) => DAY.format(new Date(time));

/**
 * @param {number} amount
 * @param {string} noun
 */
export function count(amount, noun) {
  return `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;
}

/**
 * In its largest whole unit, as the command line shows it.
 * @param {number} seconds
 */
export function span(seconds) {
  if (seconds < 60) return `${Math.max(0, Math.floor(seconds))}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m`;
  return seconds < 86400 ? `${Math.floor(seconds / 3600)}h` : `${Math.floor(seconds / 86400)}d`;
}

/** @param {string} time */
export function ago(time) {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  const title = `${day(time)}, ${clock(time)}`;
  return h("time", { datetime: time, title }, seconds < 10 ? "just now" : `${span(seconds)} ago`);
}

/**
 * `changes_requested` as "Changes requested".
 * @param {string} word
 */
export function label(word) {
  return word.charAt(0).toUpperCase() + word.slice(1).replaceAll("_", " ");
}

/** @param {string} text */
export function sentence(text) {
  return text.charAt(0).toUpperCase() + text.slice(1) + (/[.?!]$/.test(text) ? "" : ".");
}

/**
 * ahub puts commands between backticks.
 * @param {string} text
 */
export function prose(text) {
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 === 1 ? h("code", null, part) : part));
}

// A part of the page that is drawn from the server's replies.

import { draw } from "./dom.js";
import { Refusal } from "./server.js";

/** However busy the hub is, a region rests for as long as its last load took, up to this. */
const LONGEST_REST_MS = 2000;

export class Region {
  /** Counts loads, so that a slow one cannot draw over a later one. */
  #latest = 0;
  #isBusy = false;
  #isStale = false;

  /**
   * @param {Element} element
   * @param {() => Promise<Child>} load
   * @param {(refusal: Refusal) => Child} explain `undefined` leaves the region as it is.
   * @param {() => void} [onDrawn]
   */
  constructor(element, load, explain, onDrawn) {
    this.element = element;
    this.load = load;
    this.explain = explain;
    this.onDrawn = onDrawn;
  }

  /** For a new address, which must not wait for a load of the old one. */
  async reload() {
    const [mine, began] = [++this.#latest, performance.now()];
    [this.#isBusy, this.#isStale] = [true, false];
    const content = await this.load().catch((error) => mine === this.#latest && this.explain(Refusal.from(error)));
    if (mine !== this.#latest) return;
    if (content !== undefined) draw(this.element, content);
    this.element.ariaBusy = null;
    this.onDrawn?.();
    if (this.#isStale)
      await new Promise((wake) => setTimeout(wake, Math.min(performance.now() - began, LONGEST_REST_MS)));
    if (mine !== this.#latest) return;
    this.#isBusy = false;
    if (this.#isStale) void this.reload();
  }

  /** Whatever is being loaded will not be drawn. */
  abandon() {
    [this.#isBusy, this.#isStale] = [false, false];
    this.#latest++;
  }

  /** For news. Any amount that comes during a load costs one more. */
  refresh() {
    if (this.#isBusy) this.#isStale = true;
    else void this.reload();
  }
}

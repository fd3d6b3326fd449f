// Gives each test a world of its own, and fails it on any fault that its pages showed.

import assert from "node:assert/strict";
import { after } from "node:test";
import { World, launch } from "./world.js";

const browser = await launch();
after(() => browser.close());

/** @param {(world: World) => Promise<void>} body */
export function inWorld(body) {
  return async () => {
    const world = new World(browser);
    try {
      await body(world);
      assert.deepEqual(world.faults, []);
    } finally {
      await world.end();
    }
  };
}

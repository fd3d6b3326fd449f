// A hub in the middle of a working day, with something for every view to show.

import { Session } from "./world.js";

const CART = `export function total(items) {
  let sum = 0;
  for (const item of items) {
    sum += item.price * item.quantity;
  }
  return sum;
}

export function isEmpty(items) {
  return items.length === 0;
}
`;
const CHECKOUT = `import { total } from "./cart.js";

export async function checkout(cart, gateway) {
  const amount = total(cart.items);
  return gateway.charge(amount);
}
`;
export const FILES = { "src/cart.js": CART, "src/checkout.js": CHECKOUT, "src/search.js": "export const PAGE = 10;\n" };

/**
 * @param {import("./world.js").Repo} repo It holds `FILES`.
 * @param {() => void} [later] Called wherever time would pass.
 */
export function tell(repo, later = () => {}) {
  /** @type {(title: string, ...flags: string[]) => string} */
  const propose = (title, ...flags) =>
    /** @type {Api<"TaskView">} */ (repo.json("task", "propose", title, ...flags)).id;
  const [claude, second, codex] = [
    new Session(repo, "claude", "a"),
    new Session(repo, "claude", "b"),
    new Session(repo, "codex", "c"),
  ];
  const cents = propose(
    "Keep prices in whole cents",
    "--path",
    "src/cart.js",
    "--detail",
    "Totals drift by a cent on large carts.",
  );
  const retry = propose("Retry a declined charge once", "--path", "src/checkout.js", "--priority", "1");
  const paging = propose("Page through search results", "--path", "src/search.js");
  const codes = propose("Apply discount codes at checkout", "--after", cents, "--after", retry);
  const tax = propose("Show tax on the receipt", "--after", cents);
  propose("Cover checkout end to end", "--class", "test", "--after", codes, "--after", tax);
  propose("Fix the crash on an empty cart", "--urgent");
  repo.ahub("backlog", "add", "Move sessions out of the database");

  repo.ahub("--as", "claude", "task", "accept", cents);
  repo.ahub("--as", "codex", "task", "accept", retry);
  repo.ahub("--as", "claude-2", "task", "accept", paging);
  claude
    .prompt()
    .edit("src/cart.js", "    sum += item.price * item.quantity;", "    sum += item.cents * item.quantity;");
  later();
  second.prompt().edit("src/search.js", "export const PAGE = 10;", "export const PAGE = 25;");
  later();
  claude.stop();
  codex
    .prompt()
    .edit("src/checkout.js", "  return gateway.charge(amount);", "  return gateway.charge(amount, { retries: 1 });");
  later();
  second.stop();
  claude.prompt().edit("src/cart.js", "  return sum;", "  // Whole cents, so nothing is left to round.\n  return sum;");
  later();
  codex.stop();
  claude.stop();
  repo.ahub(
    "--as",
    "claude",
    "task",
    "done",
    cents,
    "--summary",
    "Totals are integers now. Prices are converted once, on import.",
  );
  later();
  codex.prompt().edit("src/cart.js", "  return items.length === 0;", "  return !items?.length;");
  repo.ahub("--as", "codex", "say", "@claude", "I changed isEmpty in cart.js too, as checkout can be given no items.");
  repo.ahub(
    "--as",
    "codex",
    "task",
    "checkpoint",
    retry,
    "The retry works. Writing the test for a second decline.",
    "--next",
    "Test a second decline",
  );
  later();
  second.prompt().stop();
  repo.ahub("--as", "claude-2", "task", "question", paging, "Should pages use a cursor or an offset?");
  repo.ahub(
    "--as",
    "claude",
    "remember",
    "Money is whole cents everywhere but the templates.",
    "--kind",
    "decision",
    "--path",
    "src/cart.js",
  );
  repo.ahub(
    "--as",
    "codex",
    "remember",
    "Retrying inside the gateway client charges twice.",
    "--kind",
    "fail",
    "--path",
    "src/checkout.js",
  );
  for (const peer of ["claude", "codex"]) {
    repo.ahub(
      "--as",
      peer,
      "remember",
      "Run the linter before calling a task done.",
      "--kind",
      "lesson",
      "--class",
      "lint",
    );
  }
  repo.ahub("budget", "set", "claude", "0.42", "--resets-in", "3h");
  repo.ahub("budget", "set", "claude-2", "0.18", "--resets-in", "4h");
  repo.ahub("budget", "set", "codex", "0.77", "--resets-in", "50m");
  return { cents };
}

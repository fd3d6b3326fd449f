// An ACP agent that asks to run whatever follows "run:" in its prompt, and then says what it was answered.

import readline from "node:readline";

/** @typedef {{id?: unknown, method?: string, params?: {prompt?: {text: string}[]}, result?: {outcome: {optionId?: string}}}} Message */

/** @param {object} message */
const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const sessionId = "session";

/** @type {unknown} */
let prompt;
/** After a denial, ahub prompts again, and only what is said then reaches the person. */
let answer = "";

/** @param {string} text */
function endTurn(text) {
  const update = { sessionUpdate: "agent_message_chunk", content: { type: "text", text } };
  send({ method: "session/update", params: { sessionId, update } });
  const usage = { inputTokens: 18_400, outputTokens: 1_250, totalTokens: 19_650 };
  send({ id: prompt, result: { stopReason: "end_turn", usage } });
}

for await (const line of readline.createInterface({ input: process.stdin })) {
  /** @type {unknown} */
  const parsed = JSON.parse(line);
  const { id, method, params, result } = /** @type {Message} */ (parsed);
  if (method === "initialize") {
    send({ id, result: { protocolVersion: 1, agentCapabilities: {} } });
  } else if (method === "session/new") {
    send({ id, result: { sessionId } });
  } else if (method === "session/prompt") {
    prompt = id;
    const command = /run: (.*)/.exec(params?.prompt?.[0]?.text ?? "")?.[1];
    const options = ["allow_once", "reject_once"].map((kind) => ({ optionId: kind, name: kind, kind }));
    const toolCall = { toolCallId: command, kind: "execute", title: "shell", rawInput: { command } };
    if (command) send({ id: "ask", method: "session/request_permission", params: { sessionId, toolCall, options } });
    else endTurn(answer);
  } else if (result) {
    answer = `I was told ${result.outcome.optionId}.`;
    endTurn(answer);
  }
}

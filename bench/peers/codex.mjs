// Reads one turn of the agent given as the argument, through the Codex SDK.
import { Codex } from "@openai/codex-sdk";

const { events } = await new Codex({ codexPathOverride: process.argv[2] }).startThread().runStreamed("go");
let answer;
for await (const event of events) {
  if (event.item?.type === "agent_message") answer = event.item.text;
}
console.log(answer);

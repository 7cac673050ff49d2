// Asks twice with OpenAI's client for Node, whole and streamed, and prints the streamed answer.
const assert = require("node:assert");
const { OpenAI } = require("openai");

async function main(baseURL, apiKey, request) {
  const { completions } = new OpenAI({ baseURL, apiKey }).chat;
  const whole = await completions.parse(JSON.parse(request));
  const streamed = await completions.stream(JSON.parse(request)).finalChatCompletion();
  assert.ok(Number.isInteger(whole.choices[0].message.parsed.quantity));
  console.log(streamed.choices[0].message.content);
}

main(...process.argv.slice(2));

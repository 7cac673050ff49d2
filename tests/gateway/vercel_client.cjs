// The Vercel AI SDK with its defaults. Prints the order that it got, and the arguments that its tool ran with.
const { generateObject, generateText, stepCountIs, streamObject, streamText, tool } = require("ai");
const { createOpenAI } = require("@ai-sdk/openai");
const { z } = require("zod");

const schema = z.object({ item: z.string(), quantity: z.number().int().min(1) });

async function askForOrder(model, prompt, streams) {
  if (!streams) return (await generateObject({ model, schema, prompt })).object;
  const stream = streamObject({ model, schema, prompt });
  for await (const _ of stream.partialObjectStream);
  return stream.object;
}

async function runTurn(model, prompt, streams) {
  const ran = [];
  const execute = async (order) => `Placed order ${ran.push(order)}.`;
  const turn = { model, prompt, tools: { place: tool({ inputSchema: schema, execute }) }, stopWhen: stepCountIs(2) };
  const result = streams ? streamText(turn) : await generateText(turn);
  return { text: await result.text, ran };
}

async function main(baseURL, apiKey, name, prompt, task, how) {
  const model = createOpenAI({ baseURL, apiKey })(name);
  const ask = task === "turn" ? runTurn : askForOrder;
  console.log(JSON.stringify(await ask(model, prompt, how === "streamed")));
}

main(...process.argv.slice(2));

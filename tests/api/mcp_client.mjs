// Plays a script on the TypeScript SDK's client. It prints "waiting" whenever it is told to call
// again, and at the end all that it saw. Arguments: the folder with node_modules, and the plan.
import { createRequire } from "node:module";

const require = createRequire(`${process.argv[2]}/`);
const sdk = (path) => require(`@modelcontextprotocol/sdk/${path}.js`);
const types = sdk("types");
const plan = JSON.parse(process.argv[3]);
const capabilities = { roots: { listChanged: true }, sampling: {}, elicitation: { form: {}, url: {} } };
const client = new (sdk("client/index").Client)({ name: "script", version: "1" }, { capabilities });
const seen = [];
let root = plan.root;

client.setRequestHandler(types.ListRootsRequestSchema, () => ({ roots: [{ uri: root }] }));
for (const [schema, reply] of [
  [types.ElicitRequestSchema, plan.form],
  [types.CreateMessageRequestSchema, plan.sample],
]) {
  client.setRequestHandler(schema, (request) => (seen.push(request), reply));
}
await client.connect(
  plan.url
    ? new (sdk("client/streamableHttp").StreamableHTTPClientTransport)(new URL(plan.url), {
        requestInit: { headers: plan.headers },
      })
    : new (sdk("client/stdio").StdioClientTransport)({ ...plan.process, stderr: "ignore" }),
);
seen.push(client.getServerVersion(), client.getServerCapabilities(), client.getInstructions());

async function send(method, params) {
  for (;;) {
    const progress = [];
    const reply = await client
      .request({ method, params }, types.ResultSchema, { onprogress: (one) => progress.push(one) })
      .catch(({ code, message, data }) => ({ code, message, data }));
    if (!JSON.stringify(reply).includes("Still waiting")) {
      // The SDK drops the last step if the result comes right behind it.
      return { reply, progress: progress.filter((one) => one.progress < one.total) };
    }
    console.log("waiting");
  }
}

for (const [step, params, until] of plan.steps) {
  if (step === "root") {
    root = params;
    await client.sendRootsListChanged();
    continue;
  }
  let answer;
  do answer = await send(step, params);
  while (until && !JSON.stringify(answer).includes(until));
  seen.push(answer);
  if (answer.reply.task) seen.push(await send("tasks/result", { taskId: answer.reply.task.taskId }));
}
console.log(JSON.stringify(seen));
await client.close();

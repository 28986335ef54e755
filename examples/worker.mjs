// A worker for Node 20 or later:  JOBSITE_TOKEN=... node examples/worker.mjs
const { JOBSITE_URL = "http://127.0.0.1:8000", JOBSITE_TOKEN } = process.env;
const worker = `node-${crypto.randomUUID().slice(0, 8)}`, queue_name = "node";
const tasks = { "text.shout": async (text) => text.toUpperCase() };

async function call(method, path, body) {
  const headers = { Authorization: `Bearer ${JOBSITE_TOKEN}`, "Content-Type": "application/json" };
  const reply = await fetch(`${JOBSITE_URL}/api/v1${path}`, { method, headers, body: JSON.stringify(body) }).catch(() => null);
  if (!reply || reply.status >= 500) return new Promise((wake) => setTimeout(wake, 2000)).then(() => call(method, path, body));
  if (!reply.ok) throw new Error((await reply.json()).detail);
  return reply.status === 204 ? null : reply.json();
}

async function run({ id, token, task, args, kwargs }) {
  try {
    return { id, token, result: await tasks[task](...args, kwargs) };
  } catch (error) {
    return { id, token, error: { type: error.name, message: error.message ?? String(error), traceback: error.stack } };
  }
}

await call("PUT", "/tasks", { tasks: Object.keys(tasks).map((name) => ({ name, queue_name })) });
for (let claim; !claim?.order; ) {
  claim = await call("POST", "/claims", { worker, queues: [queue_name], tasks: Object.keys(tasks), limit: 100, wait: 30 });
  const jobs = claim.items.map(({ id, token }) => ({ id, token }));
  const heartbeat = setInterval(() => call("POST", "/heartbeats", { jobs }), claim.heartbeat_every * 1000);
  await call("POST", "/outcomes", { jobs: await Promise.all(claim.items.map(run)) });
  clearInterval(heartbeat);
}
await call("DELETE", `/workers/${worker}`);

// A worker for Node 20 or later:  JOBSITE_TOKEN=... node examples/worker.mjs
import { setTimeout as sleep } from "node:timers/promises";

const { JOBSITE_URL = "http://127.0.0.1:8000", JOBSITE_TOKEN } = process.env;
const worker = `node-${crypto.randomUUID().slice(0, 8)}`, queue_name = "node", concurrency = 10;
// A task gets its job, and a signal that aborts when the job has to stop.
const tasks = {
  "text.shout": ({ args: [text] }) => text.toUpperCase(),
  "clock.sleep": ({ args: [seconds] }, signal) => sleep(seconds * 1000, "awake", { signal }),
};
const running = new Set();

async function call(method, path, body) {
  const headers = { Authorization: `Bearer ${JOBSITE_TOKEN}`, "Idempotency-Key": crypto.randomUUID() };
  for (; ; await sleep(2000)) {
    const reply = await fetch(`${JOBSITE_URL}/api/v1${path}`, { method, headers, body: JSON.stringify(body) }).catch(() => null);
    if (reply?.ok) return reply.status === 204 ? null : reply.json();
    if (reply?.status < 500) throw new Error((await reply.json()).detail);
  }
}

async function run(job, heartbeat_every) {
  const attempt = { id: job.id, token: job.token }, stopper = new AbortController();
  const heartbeat = setInterval(async () => {
    const { stop, order } = await call("POST", "/heartbeats", { jobs: [attempt] });
    if (stop.length || order === "stop") stopper.abort();
  }, heartbeat_every * 1000);
  let outcome;
  try {
    outcome = { result: await tasks[job.task](job, stopper.signal) };
  } catch (thrown) {
    const error = { type: thrown?.name, message: thrown?.message ?? String(thrown), traceback: thrown?.stack };
    outcome = stopper.signal.aborted ? { stopped: true } : { error };
  }
  await call("POST", "/outcomes", { jobs: [{ ...attempt, ...outcome }] });
  clearInterval(heartbeat);
}

await call("PUT", "/tasks", { tasks: Object.keys(tasks).map((name) => ({ name, queue_name })) });
for (let claim; !claim?.order; ) {
  const limit = concurrency - running.size;
  claim = await call("POST", "/claims", { worker, queues: [queue_name], tasks: Object.keys(tasks), limit, wait: 30 });
  for (const job of claim.items) {
    const end = run(job, claim.heartbeat_every).then(() => running.delete(end));
    running.add(end);
  }
  if (running.size === concurrency) await Promise.race(running);
}
await Promise.all(running);
await call("DELETE", `/workers/${worker}`);

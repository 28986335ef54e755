// BullMQ on Node: its worker, or a producer that answers as drivers/common.py does.
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { Queue, Worker } from "bullmq";
import { Redis } from "ioredis";

const settings = JSON.parse(process.env.BENCHMARK_SETTINGS);
const connection = new Redis(process.env.BENCHMARK_REDIS_URL, { maxRetriesPerRequest: null });
const NOOP = "benchmark.tasks.noop";
const PROBE = "benchmark.tasks.probe";
const ARGUMENT = "x".repeat(100);

// Node's wall clock has only milliseconds. This one is the same in every process.
const now = () => Number(process.hrtime.bigint()) / 1e9;

function work() {
  const run = async ({ name, data }) => (name === NOOP ? data.length : now() - Number(data));
  new Worker("benchmark", run, { connection, concurrency: settings.concurrency });
}

async function produce() {
  const queue = new Queue("benchmark", { connection });
  let ids = [];
  const requests = {
    forget() {
      ids = [];
    },
    async one_by_one(count) {
      const start = now();
      for (let n = 0; n < count; n++) ids.push((await queue.add(NOOP, ARGUMENT)).id);
      return now() - start;
    },
    async in_bulk(count) {
      const start = now();
      for (let first = 0; first < count; first += settings.bulk) {
        const length = Math.min(settings.bulk, count - first);
        const jobs = Array.from({ length }, () => ({ name: NOOP, data: ARGUMENT }));
        for (const job of await queue.addBulk(jobs)) ids.push(job.id);
      }
      return now() - start;
    },
    async probes(pauses, delay) {
      for (const pause of pauses) {
        await sleep(pause * 1000);
        const text = (now() + delay).toFixed(6).padStart(100, "0");
        ids.push((await queue.add(PROBE, text, { delay: Math.ceil(delay * 1000) })).id);
      }
    },
    results(step) {
      const chosen = ids.filter((_, n) => n % step === 0);
      return Promise.all(chosen.map(async (id) => (await queue.getJob(id)).returnvalue));
    },
    queued: () => queue.getWaitingCount(),
    finished: () => queue.getCompletedCount(),
  };
  for await (const line of createInterface({ input: process.stdin })) {
    const [request, ...args] = JSON.parse(line);
    console.log(JSON.stringify((await requests[request](...args)) ?? null));
  }
  process.exit();
}

await (process.argv[2] === "worker" ? work() : produce());

// BullMQ on Node: its worker, or a producer that answers as drivers/common.py does.
import { randomBytes } from "node:crypto";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { Queue, QueueEvents, Worker } from "bullmq";
import { Redis } from "ioredis";

const settings = JSON.parse(process.env.BENCHMARK_SETTINGS);
const connection = new Redis(process.env.BENCHMARK_REDIS_URL, { maxRetriesPerRequest: null });
connection.setMaxListeners(0);
const QUEUES = Array.from({ length: settings.queues ?? 1 }, (_, n) => (n ? `q${n}` : "default"));
const NOOP = "benchmark.tasks.noop";
const PROBE = "benchmark.tasks.probe";
const FLAKY = "benchmark.tasks.flaky";
const ARGUMENT = "x".repeat(100);
const ERROR = "The gateway gave no answer.";
const LINE = "A line of the log";

// Node's wall clock has only milliseconds. This one is the same in every process.
const now = () => Number(process.hrtime.bigint()) / 1e9;
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

// As in drivers/jobs.py.
const tasks = {
  [NOOP]: async ({ data }) => data.length,
  [PROBE]: async ({ data }) => now() - Number(data),
  "benchmark.tasks.asleep": ({ data }) => sleep(10, data.length),
  async "benchmark.tasks.fail"() {
    throw new Error(ERROR);
  },
  async [FLAKY]({ data, attemptsMade }) {
    if (!attemptsMade) throw new Error(ERROR);
    return data.length;
  },
  async "benchmark.tasks.updates"(job) {
    await Promise.all([job.log(LINE), job.log(LINE), job.log(LINE)]);
    return job.data.length;
  },
};

function work() {
  const options = { connection, concurrency: settings.concurrency };
  for (const name of QUEUES) new Worker(name, (job) => tasks[job.name](job), options);
}

// As `Mix.orders`, but by queue, since a bulk goes to one.
function orders(count, name = NOOP, length = ARGUMENT.length, priorities = 0, unique = false) {
  const filler = randomBytes(length).toString("hex");
  const byQueue = QUEUES.map(() => []);
  for (let n = 0; n < count; n++) {
    const options = {
      ...(name === FLAKY && { attempts: 2 }),
      ...(priorities && { priority: 1 + (n % priorities) }),
      ...(unique && { deduplication: { id: `key-${n}` } }),
    };
    const opts = Object.keys(options).length ? options : undefined;
    byQueue[n % QUEUES.length].push({ name, data: `${n} ${filler}`.slice(0, length), opts });
  }
  // Node would otherwise put each string together at its first use, on BullMQ's time.
  return JSON.parse(JSON.stringify(byQueue));
}

function* bulks(byQueue) {
  for (const [n, jobs] of byQueue.entries()) {
    for (let first = 0; first < jobs.length; first += settings.bulk) {
      yield [n, jobs.slice(first, first + settings.bulk)];
    }
  }
}

async function produce() {
  const queues = QUEUES.map((name) => new Queue(name, { connection }));
  const [queue] = queues;
  const count = async (...states) =>
    sum(await Promise.all(queues.map((each) => each.getJobCountByTypes(...states))));
  let handles = [];
  const keep = (job, where = queue) => handles.push([where, job.id]);

  const requests = {
    forget() {
      handles = [];
    },
    async one_by_one(count) {
      const start = now();
      for (let n = 0; n < count; n++) keep(await queue.add(NOOP, ARGUMENT));
      return now() - start;
    },
    async at_once(count, callers) {
      const start = now();
      const share = (_, n) => requests.one_by_one(Math.ceil((count - n) / callers));
      await Promise.all(Array.from({ length: callers }, share));
      return now() - start;
    },
    async in_bulk(count, ...mix) {
      const byQueue = orders(count, ...mix);
      const start = now();
      const remaining = bulks(byQueue);
      // With several on their way, Node and Redis work at the same time.
      const send = async () => {
        for (const [n, bulk] of remaining) {
          for (const job of await queues[n].addBulk(bulk)) keep(job, queues[n]);
        }
      };
      await Promise.all(Array.from({ length: settings.senders }, send));
      return now() - start;
    },
    async probes(pauses, delay) {
      for (const pause of pauses) {
        await sleep(pause * 1000);
        const text = (now() + delay).toFixed(6).padStart(100, "0");
        keep(await queue.add(PROBE, text, { delay: Math.ceil(delay * 1000) }));
      }
    },
    async round_trips(pauses) {
      const events = new QueueEvents(queue.name, { connection });
      await events.waitUntilReady();
      const seconds = [];
      for (const pause of pauses) {
        await sleep(pause * 1000);
        const start = now();
        const job = await queue.add(NOOP, ARGUMENT);
        const result = await job.waitUntilFinished(events, 30_000);
        seconds.push(now() - start);
        if (result !== ARGUMENT.length) throw new Error(`The result is ${result}.`);
        keep(job);
      }
      await events.close();
      return seconds;
    },
    async results(step) {
      const found = [];
      for (let n = 0; n < handles.length; n += step) {
        const job = await handles[n][0].getJob(handles[n][1]);
        found.push(job.returnvalue ?? job.failedReason);
      }
      return found;
    },
    async read_back(step) {
      const start = now();
      const found = await requests.results(step);
      return (now() - start) / found.length;
    },
    last_log: async () => (await queue.getJobLogs(handles.at(-1)[1])).logs,
    queued: () => count("waiting", "prioritized"),
    finished: () => count("completed", "failed"),
  };
  for await (const line of createInterface({ input: process.stdin })) {
    const [request, ...args] = JSON.parse(line);
    console.log(JSON.stringify((await requests[request](...args)) ?? null));
  }
  process.exit();
}

await (process.argv[2] === "worker" ? work() : produce());

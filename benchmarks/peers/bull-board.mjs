// bull-board on the port given, with a driver's requests to fail jobs and to count them.
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { createBullBoard } from "@bull-board/api";
import { BullMQAdapter } from "@bull-board/api/bullMQAdapter";
import { ExpressAdapter } from "@bull-board/express";
import { Queue, Worker } from "bullmq";
import express from "express";
import { Redis } from "ioredis";

const connection = new Redis(process.env.BENCHMARK_REDIS_URL, { maxRetriesPerRequest: null });
const queue = new Queue("payments", { connection });
const serverAdapter = new ExpressAdapter();
createBullBoard({ queues: [new BullMQAdapter(queue)], serverAdapter });
express().use(serverAdapter.getRouter()).listen(Number(process.argv[2]), "127.0.0.1");

async function charge() {
  throw new Error("The gateway gave no answer in 30 s.");
}

const requests = {
  async add(count) {
    const job = (_, customer_id) => ({
      name: "shop.tasks.charge",
      data: { customer_id, amount: 1999, note: "Monthly subscription", trouble: "timeout" },
    });
    await queue.addBulk(Array.from({ length: count }, job));
  },
  async failAll(count) {
    const worker = new Worker(queue.name, charge, { connection, concurrency: 200 });
    while ((await queue.getFailedCount()) < count) await sleep(20);
    await worker.close();
  },
  count: (state) => (state === "queued" ? queue.getWaitingCount() : queue.getFailedCount()),
};
for await (const line of createInterface({ input: process.stdin })) {
  const [request, ...args] = JSON.parse(line);
  console.log(JSON.stringify((await requests[request](...args)) ?? null));
}
process.exit();

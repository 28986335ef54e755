// @oada/jobs 1 and @oada/list-lib 1, with their client. That speaks only TLS, so a proxy adds it.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import net from 'node:net';
import tls from 'node:tls';
import { client, domain, newService, ownKeys, scenario, today, token, tree, until } from './harness.mjs';

const require = createRequire(import.meta.url);
const { Service } = require('jobs-1');
const { ListWatch } = require('list-lib-1');
const { connect } = createRequire(require.resolve('list-lib-1'))('@oada/client');

const { hostname, port } = new URL(domain);
const [key, cert] = [process.env.OADA_TLS_KEY, process.env.NODE_EXTRA_CA_CERTS].map((file) => readFileSync(file));
const proxy = tls.createServer({ key, cert }, (socket) => {
  socket.setNoDelay().pipe(net.connect({ port, host: hostname, noDelay: true })).pipe(socket);
});
await once(proxy.listen(0, '127.0.0.1'), 'listening');
const secure = `127.0.0.1:${proxy.address().port}`;

await scenario('older: a Service runs and files jobs', async () => {
  const { oada, read, create } = await client('http');
  const { service: name, root } = newService();
  async function post(config) {
    const job = await create({ service: name, type: 'double', config });
    await oada.put({ path: `${root}/${job.key}`, data: { _id: job._id } });
    return job;
  }
  const early = await post({ n: 2 });
  const service = new Service(name, secure, token, 5);
  service.on('double', 5000, async ({ config }, { log }) => {
    if (!config.n) throw { message: 'no number' };
    await log.info('doubling', config);
    return { n: config.n * 2 };
  });
  await service.start();
  const [late, bad] = [await post({ n: 3 }), await post({})];
  await until('an empty list', async () => !ownKeys(await read(root)).length);
  const filed = (outcome, job) => read(`${root}-${outcome}/day-index/${today()}/${job.key}`);
  assert.deepEqual((await filed('success', early)).result, { n: 4 });
  const updates = Object.values((await filed('success', late)).updates);
  assert.deepEqual(updates.map((update) => update.status), ['started', 'doubling', 'success']);
  assert.deepEqual((await filed('failure', bad)).result, { message: 'no number' });
});

await scenario('older: a ListWatch sees items come, change and go, and resumes', async () => {
  const { oada, create } = await client('http');
  const path = `${newService().root}/success/day-index/${today()}`;
  await oada.ensure({ path, data: {}, tree });
  async function add(name) {
    const { _id } = await create({ name });
    await oada.put({ path, data: { [name]: { _id, _rev: 0 } } });
  }
  const seen = [];
  const watch = async () => new ListWatch({
    path, name: 'check', resume: true, conn: await connect({ domain: secure, token }),
    onAddItem: async (item) => { seen.push(`add ${item.name}`); },
    onChangeItem: async (_, id) => { seen.push(`change ${id}`); },
    onRemoveItem: async (id) => { seen.push(`remove ${id}`); },
  });
  const saw = (event) => until(event, () => seen.includes(event));
  await add('a');
  const first = await watch();
  await saw('add a');
  await add('b');
  await saw('add b');
  await oada.put({ path: `${path}/a`, data: { more: 1 } });
  await saw('change a');
  await first.stop();
  await add('c');
  await oada.delete({ path: `${path}/b` });
  await watch();
  await saw('add c');
  await saw('remove b');
  assert.deepEqual(seen.filter((event) => event.startsWith('add')), ['add a', 'add b', 'add c']);
});

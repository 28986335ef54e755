// What the libraries rely on without saying so.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { doJob } from '@oada/client/jobs';
import WebSocket from 'ws';
import {
  JOB, KSUID, LIST, client, domain, next, overBoth, ownKeys, plainWorker, scenario, status, today, token, tree, until,
} from './harness.mjs';

await scenario('raw socket: changes are held until the pong', async () => {
  const path = `/${(await (await client('http')).create({}))._id}`;
  const socket = new WebSocket(domain.replace(/^http/, 'ws'), { autoPong: false });
  await once(socket, 'open');
  const frames = [];
  socket.on('message', (text) => frames.push(JSON.parse(text)));
  const headers = { authorization: `Bearer ${token}`, 'x-oada-rev': '0' };
  socket.send(JSON.stringify({ requestId: 'w', method: 'watch', path, headers }));
  const [payload] = await once(socket, 'ping');
  await sleep(300);
  assert.deepEqual(frames.map((frame) => frame.status), [200]);
  socket.pong(payload);
  await until('the change', () => frames[1]?.change);
  socket.close();
});

await overBoth('a busy client loses no change that follows its watch', async ({ oada, read, post }, { service, root }, via) => {
  const path = `${root}/pending`;
  await oada.ensure({ path, data: {}, tree });
  const rev = (await read(path))._rev;
  const { key } = await post(root, { service, type: 't' });
  const watching = await client(via);
  await watching.oada.watch({ path: '/bookmarks' }); // opens the socket
  const busy = setInterval(() => { for (const end = Date.now() + 250; Date.now() < end;); }, 0);
  const { changes } = await watching.oada.watch({ path, rev }).finally(() => clearInterval(busy));
  assert.ok((await next(changes)).body[key]);
});

await overBoth('every way to post a job', async (c, { service, root }) => {
  const { oada, read, create, post } = c;
  const job = { service, type: 't' };
  const path = `${root}/pending`;
  const first = await post(root, job); // before any worker has made the tree
  assert.deepEqual([(await read(path))._type, (await read(root)).pending._rev], [LIST, undefined]);
  const [second, third] = [await create(job), await create(job)];
  await oada.put({ path, data: { [second.key]: { _id: second._id } } });
  await oada.post({ path, data: { _id: third._id } });
  await oada.post({ path, data: job, tree });
  await oada.put({ path: `${path}/${first.key}`, data: { _id: first._id } }); // again
  await assert.rejects(oada.put({ path: `${path}/${first.key}`, data: { _id: third._id } }), status(422));
  const keys = ownKeys(await read(path));
  assert.equal(keys.length, 4);
  for (const key of keys) {
    assert.match(key, KSUID);
    const found = await read(`${path}/${key}`);
    assert.deepEqual([found.service, found._type], [service, JOB]);
  }
});

await overBoth('clients that build one tree at once lose nothing', async ({ read, create }, { service, root }, via) => {
  const path = `${root}/typed-failure/timeout/day-index/${today()}`;
  const keys = await Promise.all([1, 2, 3].map(async () => {
    const [{ oada }, { _id, key }] = [await client(via), await create({ service, type: 't' })];
    await oada.put({ path, data: { [key]: { _id, _rev: 0 } }, tree });
    return key;
  }));
  assert.deepEqual(ownKeys(await read(path)).sort(), keys.sort());
});

await overBoth('a position in _meta, kept as list-lib keeps it', async ({ oada, read, post }, { service, root }) => {
  const list = `${root}/pending`;
  const position = `${list}/_meta/oada-list-lib/watch`;
  await oada.ensure({ path: list, data: {}, tree });
  assert.equal(await read(position), undefined);
  const made = await oada.post({ path: '/resources/', data: {}, contentType: 'application/json' });
  const linked = await oada.put({ path: position, data: { _id: made.headers['content-location'].slice(1) } });
  const rev = Number(linked.headers['x-oada-rev']);
  await oada.put({ path: position, data: { rev } });
  const { _id, _rev, _meta } = await read(list);
  assert.deepEqual([_rev, _meta], [rev, { _id: `${_id}/_meta`, _rev }]);
  assert.equal((await read(position)).rev, rev);
  const { key } = await post(root, { service, type: 't' });
  const { changes } = await oada.watch({ path: list, rev });
  assert.deepEqual(ownKeys((await next(changes)).body), [key]);
  assert.ok((await read(`${list}/_meta/_changes/${rev + 1}`))[0].body[key]);
});

await overBoth('a watch with a first request, and to its end', async ({ oada, create }) => {
  const path = `/${(await create({ config: { a: 1 } }))._id}`;
  const { changes, data } = await oada.watch({ path: `${path}/config`, initialMethod: 'get' });
  assert.deepEqual(data, { a: 1 });
  await oada.put({ path, data: { status: 'x' } });
  assert.equal((await next(changes)).body.status, 'x');
  await oada.delete({ path });
  const last = await next(changes);
  assert.deepEqual([last.type, last.body], ['delete', null]);
});

await overBoth('values come back as they went in', async ({ read, create }) => {
  const config = {
    z: [], a: {}, none: null, numbers: [0.1 + 0.2, 2 ** 53, 1e21, 5e-324], id: { _id: 5 },
    'a/b~c é': '\u0000😀\\"', mongo: { _id: '507f191e810c19729de860ea', _rev: 'x' },
  };
  const { _id } = await create({ config });
  assert.equal(JSON.stringify(await read(`/${_id}/config`)), JSON.stringify(config));
  assert.equal(await read(`/${_id}/config/numbers/1`), 2 ** 53);
  assert.equal(await read(`/${_id}/config/none`), undefined);
});

await overBoth('many doJob calls at once', async ({ read }, { service, root }, via) => {
  await plainWorker(await client(via), root, ({ config }) => ({ status: 'success', result: config }));
  const { oada } = await client(via, { concurrency: 10 });
  const numbers = [...Array(25).keys()];
  const jobs = await Promise.all(numbers.map((n) => doJob(oada, { service, type: 't', config: { n } })));
  assert.deepEqual(jobs.map((job) => job.result.n), numbers);
  await until('an empty list', async () => !ownKeys(await read(`${root}/pending`)).length);
});

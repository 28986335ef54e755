// Requests, watches and doJob, as @oada/client makes them.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { doJob, JobsRequest, JobEventType } from '@oada/client/jobs';
import { assert as assertResource } from '@oada/types/oada/resource.js';
import WebSocket from 'ws';
import {
  JOB, KSUID, client, domain, next, overBoth, ownKeys, plainWorker, scenario, status, today, tree, until,
} from './harness.mjs';

await scenario('auto: connect picks a working transport', async () => {
  assertResource(await (await client('auto')).read('/bookmarks'));
});
await scenario('raw socket: ping, bad frame, unknown unwatch', async () => {
  const socket = new WebSocket(domain.replace(/^http/, 'ws'));
  await once(socket, 'open');
  const ask = async (text) => (socket.send(text), JSON.parse((await once(socket, 'message'))[0]));
  const frame = (method) => JSON.stringify({ requestId: method, method, path: '', headers: { authorization: '' } });
  assert.equal((await ask('{')).status, 400);
  const pong = await ask(frame('ping'));
  assert.deepEqual([[pong.requestId].flat(), pong.status], [['ping'], 204]);
  assert.equal((await ask(frame('unwatch'))).status, 200);
  socket.close();
});

await overBoth('wrong token is 401', async (_, __, via) => {
  const { oada } = await client(via, { token: 'not-the-token' });
  await assert.rejects(oada.get({ path: '/bookmarks' }), status(401));
  await assert.rejects(oada.watch({ path: '/bookmarks' }), status(401));
});
await overBoth('create, merge, post, delete, If-Match', async ({ oada, read, create }, { service }) => {
  const { _id, key } = await create({ service, type: 't', config: { a: { x: 1 }, list: [1, 2] } });
  const path = `/${_id}`;
  assert.match(key, KSUID);
  const first = await oada.get({ path });
  assertResource(first.data);
  assert.deepEqual([first.data._rev, first.data._type], [1, JOB]);
  const etagIfMatch = first.headers.etag;
  const put = await oada.put({ path, data: { config: { a: { y: 2 }, list: [3] } }, etagIfMatch });
  assert.deepEqual([put.status, put.headers['x-oada-rev']], [201, '2']);
  assert.deepEqual(await read(`${path}/config`), { a: { x: 1, y: 2 }, list: [3] });
  await assert.rejects(oada.put({ path, data: { status: 'x' }, etagIfMatch }), status(412));
  await assert.rejects(oada.put({ path, data: { _id: 'resources/other' } }), status(422));
  const update = { status: 'note', time: new Date().toISOString() };
  const where = (await oada.post({ path: `${path}/updates`, data: update })).headers['content-location'];
  assert.match(where.replace(`${path}/updates/`, ''), KSUID);
  assert.deepEqual(await read(where), update);
  assert.equal((await oada.delete({ path: `${path}/config/a` })).status, 204);
  await assert.rejects(oada.head({ path: `${path}/config/a` }), status(404));
});
await overBoth('ensure, link, unlink', async ({ oada, read, post }, { service, root }) => {
  await oada.ensure({ path: `${root}/pending`, data: {}, tree });
  assertResource(await read(`${root}/pending`));
  const { _id, key } = await post(root, { service, type: 't' });
  const list = await read(`${root}/pending`);
  assert.deepEqual(Object.keys(list).sort(), [key, '_id', '_meta', '_rev', '_type'].sort());
  assert.deepEqual(list[key], { _id });
  assert.equal((await oada.head({ path: `${root}/pending/${key}` })).headers['content-location'], `/${_id}`);
  for (let n = 0; n < 2; n++) await oada.delete({ path: `${root}/pending/${key}` }); // repeatable
  assert.deepEqual(ownKeys(await read(`${root}/pending`)), []);
  assert.equal((await read(`/${_id}`)).type, 't');
});
await overBoth('watch replays from a revision, then goes live', async ({ oada, read, post }, { service, root }, via) => {
  const path = `${root}/pending`;
  await oada.ensure({ path, data: {}, tree });
  const rev = (await read(path))._rev;
  const a = await post(root, { service, type: 't' });
  const b = await post(root, { service, type: 't' });
  const watching = await client(via);
  const { changes, requestId } = await watching.oada.watch({ path, rev });
  await oada.put({ path: `/${a._id}`, data: { status: 'running' } }); // must not reach the list
  await oada.delete({ path: `${path}/${a.key}` });
  const expected = [['merge', a.key, { _id: a._id }], ['merge', b.key, { _id: b._id }], ['delete', a.key, null]];
  for (const [index, [type, key, value]] of expected.entries()) {
    const change = await next(changes);
    assert.deepEqual([change.type, change.path, change.body._rev, change.body[key]], [type, '', rev + index + 1, value]);
  }
  assert.equal((await watching.oada.unwatch(requestId)).status, 200);
});
await overBoth('a change to a day reaches the success list', async ({ oada, create }, { service, root }) => {
  const day = `/day-index/${today()}`;
  await oada.ensure({ path: `${root}/success${day}`, data: {}, tree });
  const { changes } = await oada.watch({ path: `${root}/success`, type: 'tree' });
  const { _id, key } = await create({ service, type: 't', status: 'success' });
  await oada.put({ path: `${root}/success${day}`, data: { [key]: { _id, _rev: 0 } }, tree });
  let parent, child;
  while (!child?.body[key]) [parent, child] = await next(changes);
  assert.deepEqual([parent.path, child.path, child.body[key]._id], ['', day, _id]);
  assert.equal(parent.body['day-index'][today()]._rev, child.body._rev);
  assert.ok(!child.body._meta?._id, 'list-lib would take _meta for a new item');
});
await overBoth('doJob and JobsRequest with a plain worker', async (c, { service, root }, via) => {
  await plainWorker(await client(via), root, ({ type, config }) => type === 'double'
    ? { status: 'success', result: { n: config.n * 2 } }
    : { status: 'failure', result: { name: 'Error', message: 'no' } });
  const job = await doJob(c.oada, { service, type: 'double', config: { n: 4 } });
  assert.deepEqual(job.result, { n: 8 });
  await c.finished(root, { _id: job._id, key: job._id.split('/')[1] }, 'success');
  await assert.rejects(doJob(c.oada, { service, type: 'other' }), { message: 'no' });
  const request = new JobsRequest({ oada: c.oada, job: { service, type: 'double', config: { n: 1 } } });
  const seen = [];
  for (const event of ['Update', 'Success', 'Status', 'Result', 'Failure']) await request.on(JobEventType[event], () => { seen.push(event); });
  await c.finished(root, await request.start(), 'success');
  await until('five events', () => seen.length >= 5);
  assert.deepEqual(seen, ['Update', 'Success', 'Status', 'Result', 'Update']);
});

// What the scenarios share.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';

function refuse(why) {
  console.error(why);
  console.log('0 passed, 1 failed');
  process.exit(1);
}
function loopback(name) {
  if (!URL.canParse(process.env[name] ?? '')) refuse(`${name} must be a URL`);
  const url = new URL(process.env[name]);
  if (!/^https?:$/.test(url.protocol) || !/^(127(\.\d+){3}|localhost|\[::1\])$/.test(url.hostname))
    refuse(`${name} must be an http(s) URL on loopback`);
  return url.origin;
}
export const domain = loopback('OADA_URL');
export const token = process.env.OADA_TOKEN || refuse('OADA_TOKEN must be set');

const { connect } = await import('@oada/client');
const { assert: assertJob } = await import('@oada/types/oada/service/job.js');

export const LIST = 'application/vnd.oada.service.jobs.1+json';
export const JOB = 'application/vnd.oada.service.job.1+json';
export const KSUID = /^[0-9A-Za-z]{27}$/;
const log = { _type: LIST, _rev: 0, 'day-index': { '*': { _type: LIST, _rev: 0 } } };
export const tree = { bookmarks: { _type: 'application/vnd.oada.bookmarks.1+json', services: {
  _type: 'application/vnd.oada.services.1+json', _rev: 0, '*': {
    _type: 'application/vnd.oada.service.1+json', _rev: 0,
    jobs: { _type: LIST, pending: { _type: LIST, '*': { _type: JOB } }, success: log, failure: log,
      'typed-failure': { '*': log } } } } } };

export const count = { passed: 0, failed: 0 };
let stray = [];
process.on('unhandledRejection', (error) => stray.push(error));
export async function scenario(name, body) {
  if (process.argv[2] && !name.includes(process.argv[2])) return;
  try {
    await Promise.race([body(), sleep(Number(process.env.OADA_CHECK_MS ?? 15_000)).then(() => assert.fail('timed out'))]);
    if (stray.length) throw stray[0];
    count.passed++; console.log(`ok   ${name}`);
  } catch (error) {
    count.failed++; console.log(`FAIL ${name}: ${String((stray[0] ?? error)?.message ?? JSON.stringify(stray[0] ?? error)).replace(/\s+/g, ' ').slice(0, 300)}`);
  }
  stray = [];
}
export async function until(what, probe) {
  for (const end = Date.now() + 5000; Date.now() < end; await sleep(40)) {
    const value = await probe();
    if (value) return value;
  }
  assert.fail(`never saw ${what}`);
}
export const status = (code) => (error) => (assert.equal(error.code, `${code}`), true);
export const ownKeys = (object) => Object.keys(object).filter((key) => !key.startsWith('_'));
export const today = () => new Date().toLocaleDateString('sv');
export function newService() {
  const service = `check-${randomBytes(5).toString('hex')}`;
  return { service, root: `/bookmarks/services/${service}/jobs` };
}
export async function client(connection, options) {
  const oada = await connect({ domain, token, connection, ...options });
  const read = (path) => oada.get({ path }).then((r) => r.data, (e) => { if (e.code !== '404') throw e; });
  async function create(data) {
    const { headers } = await oada.post({ path: '/resources', data, contentType: JOB });
    const _id = headers['content-location'].slice(1);
    return { _id, key: _id.split('/')[1] };
  }
  async function post(root, data) {
    const job = await create(data);
    await oada.put({ path: `${root}/pending/${job.key}`, data: { _id: job._id }, contentType: JOB });
    return job;
  }
  // Waits for the job to leave `pending`, checks where it was filed and returns it.
  async function finished(root, { _id, key }, outcome) {
    await until('the job leave pending', async () => !(key in await read(`${root}/pending`)));
    const job = await read(`${root}/${outcome}/day-index/${today()}/${key}`);
    assert.equal(job?._id, _id, `job is not filed under ${outcome}`);
    assert.equal(job.status, outcome);
    assertJob(job);
    return job;
  }
  return { oada, read, create, post, finished };
}
export const next = async (changes) => (await changes.next()).value;

// A worker made of plain client calls in the order that @oada/jobs 5 makes them.
export async function plainWorker({ oada, read }, root, work) {
  for (const list of ['pending', 'failure', 'success']) await oada.ensure({ path: `${root}/${list}`, data: {}, tree });
  const { changes } = await oada.watch({ path: `${root}/pending`, rev: (await read(`${root}/pending`))._rev });
  void (async () => {
    for await (const { type, body } of changes) for (const key of type === 'merge' ? ownKeys(body) : []) {
      const { _id } = body[key];
      const note = (s) => oada.post({ path: `/${_id}/updates`, contentType: JOB, data: { status: s, time: new Date().toISOString() } });
      const data = work(await read(`/${_id}`));
      await note('started');
      await oada.put({ path: `/${_id}`, data });
      await note(data.status);
      await oada.put({ path: `${root}/${data.status}/day-index/${today()}`, data: { [key]: { _id, _rev: 0 } }, tree });
      await oada.delete({ path: `${root}/pending/${key}` });
    }
  })();
}

// Runs a scenario over each transport, with a client and a new service.
export async function overBoth(name, body) {
  for (const via of ['http', 'ws']) await scenario(`${via}: ${name}`, async () => body(await client(via), newService(), via));
}

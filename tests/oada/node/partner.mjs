// The Node side of the tests of Python services and producers.
//
//   node partner.mjs do SERVICE TYPE CONFIG    prints how doJob ends
//   node partner.mjs work SERVICE GATE         doubles config.n once the file GATE exists
import { existsSync } from 'node:fs';
import { doJob } from '@oada/client/jobs';
import { JOB, client, today, tree, until, ownKeys } from './harness.mjs';

const [role, service, ...rest] = process.argv.slice(2);
const { oada, read } = await client('ws');
const root = `/bookmarks/services/${service}/jobs`;
const { assert: assertJob } = await import('@oada/types/oada/service/job.js');

if (role === 'do') {
  try {
    const job = await doJob(oada, { service, type: rest[0], config: JSON.parse(rest[1]) });
    assertJob(job);
    console.log('resolved', JSON.stringify(job.result));
  } catch (error) {
    console.log('rejected', error.message);
  }
  process.exit(0);
}

// The calls of @oada/jobs 5, in its order.
for (const list of ['pending', 'failure', 'success']) await oada.ensure({ path: `${root}/${list}`, data: {}, tree });
const { changes } = await oada.watch({ path: `${root}/pending`, rev: (await read(`${root}/pending`))._rev });
console.log('working');
for await (const { type, body } of changes) for (const key of type === 'merge' ? ownKeys(body) : []) {
  const { _id } = body[key];
  const note = (status, meta) => oada.post({ path: `/${_id}/updates`, contentType: JOB, data: { status, meta, time: new Date().toISOString() } });
  const { config } = await read(`/${_id}`);
  await note('started', 'Runner started');
  await note('doubling in Node', config);
  while (!(await until('the gate', () => existsSync(rest[0])).catch(() => false)));
  await oada.put({ path: `/${_id}`, data: { status: 'success', result: { n: 2 * config.n } } });
  await note('success', 'Runner finshed');
  await oada.put({ path: `${root}/success/day-index/${today()}`, data: { [key]: { _id, _rev: 0 } }, tree });
  await oada.delete({ path: `${root}/pending/${key}` });
}

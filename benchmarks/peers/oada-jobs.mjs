// node oada-jobs.mjs proxy PORT TO_PORT KEY CERTIFICATE    adds the TLS that @oada/jobs 1 insists on
// node oada-jobs.mjs work SERVICE DOMAIN TOKEN CONCURRENCY
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import net from 'node:net';
import tls from 'node:tls';

const [role, ...rest] = process.argv.slice(2);
if (role === 'proxy') {
  const [key, cert] = rest.slice(2).map((file) => readFileSync(file));
  tls.createServer({ key, cert }, (socket) => {
    const server = net.connect({ port: Number(rest[1]), host: '127.0.0.1', noDelay: true });
    for (const each of [socket, server]) each.on('error', () => [socket, server].map((s) => s.destroy()));
    socket.setNoDelay().pipe(server).pipe(socket);
  }).listen(Number(rest[0]), '127.0.0.1', () => console.log('It is ready.'));
} else {
  const { Service } = createRequire(new URL('../../tests/oada/node/', import.meta.url))('jobs-1');
  const service = new Service(rest[0], rest[1], rest[2], Number(rest[3]));
  service.on('measure', 60_000, async ({ config }) => ({ length: config.text.length }));
  await service.start();
  console.log('It is ready.');
}

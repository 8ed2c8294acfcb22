import assert from 'node:assert/strict';
import { join } from 'node:path';
import { parse, stringify } from 'yaml';
import { ROOT } from '../checkout.mjs';
import { freePort } from '../free-port.mjs';
import { readShipped } from './workbench.mjs';

/** What Grafana would fill in. */
const VARIABLES = { $job: 'tercet', $__rate_interval: '1m', $__range: '1h' };

/** Has a real Prometheus scrape the processes, until every query of the dashboard has data. */
export async function checkMonitoring(bench, processes, makeTraffic) {
  const query = await startPrometheus(bench, processes);
  const hasData = async (expr) => {
    const { result } = await query(expr.replace(/\$\w+/g, (name) => VARIABLES[name]));
    return result.some(({ value }) => value[1] !== 'NaN');
  };

  const { panels } = JSON.parse(readShipped('grafana/dashboard.json'));
  const alerted = new Set(readShipped('prometheus/alerts.yml').match(/tercet_\w+/g));
  const empty = new Set([...panels.flatMap(({ targets }) => targets.map(({ expr }) => expr)), ...alerted]);
  await bench.until(async () => {
    await makeTraffic();
    for (const expr of empty) if (await hasData(expr)) empty.delete(expr);
    assert.deepEqual([...empty], []);
    return true;
  });

  for (const { admin } of processes.values()) {
    const input = await (await fetch(`http://${admin}/metrics`)).text();
    await bench.run(['promtool', 'check', 'metrics'], { input });
  }
}

async function startPrometheus(bench, processes) {
  const { scrape_configs } = parse(readShipped('prometheus/prometheus.yml'));
  const [{ job_name, dns_sd_configs }] = scrape_configs;
  assert.deepEqual(dns_sd_configs[0].names.toSorted(), [...processes.keys()].toSorted());

  const config = {
    global: { scrape_interval: '2s' },
    rule_files: [join(ROOT, 'docker/prometheus/alerts.yml')],
    scrape_configs: [
      { job_name, static_configs: [{ targets: [...processes.values()].map(({ admin }) => admin) }] },
    ],
  };
  const address = `127.0.0.1:${await freePort()}`;
  bench.start([
    'prometheus',
    `--config.file=${bench.write('prometheus.yml', stringify(config))}`,
    `--storage.tsdb.path=${join(bench.folder, 'prometheus')}`,
    `--web.listen-address=${address}`,
  ]);

  return async (query) => {
    const response = await fetch(`http://${address}/api/v1/query?${new URLSearchParams({ query })}`);
    const { data, error } = await response.json();
    assert.equal(error, undefined);
    return data;
  };
}

// The embedded report, and ways to group and order it.

/** @type {ReportData} */
const report = JSON.parse(byId('data').textContent ?? '');

/** @type {Record<Metric, {name: string, unit: string, higherIsBetter: boolean}>} */
const METRICS = {
  tput_per_gpu: {name: 'Throughput', unit: 'tok/s/GPU', higherIsBetter: true},
  output_tput_per_working_gpu: {name: 'Output', unit: 'tok/s/GPU', higherIsBetter: true},
  median_intvty: {name: 'Interactivity', unit: 'tok/s/user', higherIsBetter: true},
  median_ttft: {name: 'TTFT', unit: 's', higherIsBetter: false},
  median_e2el: {name: 'End-to-end', unit: 's', higherIsBetter: false},
  joules_per_total_token: {name: 'Energy', unit: 'J/token', higherIsBetter: false},
};

const ALL_METRICS = /** @type {Metric[]} */ (Object.keys(METRICS));

/** @type {HistoryMetric[]} */
const HISTORY_METRICS = ['tput_per_gpu', 'median_intvty', 'median_ttft'];

const compareText = new Intl.Collator('en', {numeric: true}).compare;

/**
 * @template Item, Key
 * @param {Item[]} items
 * @param {(item: Item) => Key} keyOf
 * @returns {Map<Key, Item[]>}
 */
function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) {
      groups.set(key, []);
    }
    groups.get(key).push(item);
  }
  return groups;
}

/** @param {{run: number}} item */
function runName(item) { return report.runs[item.run].name; }

/**
 * @template {{run: number}} Item
 * @param {Item[]} items
 */
function newestFirst(items) { return [...items].sort((left, right) => right.run - left.run); }

/**
 * @param {Point} point
 * @param {Metric} metric
 */
function medianOf(point, metric) { return point.metrics[metric]?.median ?? null; }

// The embedded report, and ways to group and order it.

/** @type {ReportData} */
const report = JSON.parse(byId('data').textContent ?? '');

const METRICS = report.metrics;
const ALL_METRICS = Object.keys(METRICS);
const HISTORY_METRICS = ALL_METRICS.filter(metric => METRICS[metric].hasHistory);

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

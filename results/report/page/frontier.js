// Pareto frontiers of throughput against another metric.

/**
 * Splits the points that have both metrics. A point is dominated if another is as good on both and
 * better on one, so equal points share a place on the frontier.
 * @param {Point[]} points One series.
 * @param {Metric} metric
 * @returns {{frontier: ChartDatum[], dominated: ChartDatum[]}} The frontier is in order along the
 *     axis.
 */
function splitByFrontier(points, metric) {
  /** @type {ChartDatum[]} */
  const placed = [];
  for (const point of points) {
    const x = medianOf(point, metric);
    const y = medianOf(point, 'tput_per_gpu');
    if (x !== null && y !== null) {
      placed.push({x, y, point});
    }
  }
  const bestFirst = METRICS[metric].higherIsBetter ? -1 : 1;
  placed.sort((left, right) => bestFirst * (left.x - right.x) || right.y - left.y);

  /** @type {ChartDatum[]} */
  const frontier = [];
  const dominated = [];
  for (const candidate of placed) {
    const best = frontier[frontier.length - 1];
    if (!best || candidate.y > best.y || (candidate.y === best.y && candidate.x === best.x)) {
      frontier.push(candidate);
    } else {
      dominated.push(candidate);
    }
  }
  return {frontier, dominated};
}

/**
 * @param {Series[]} allSeries
 * @param {Metric} metric
 */
function frontierPoints(allSeries, metric) {
  const placed = allSeries.flatMap(series => splitByFrontier(series.points, metric).frontier);
  return new Set(placed.map(datum => datum.point));
}

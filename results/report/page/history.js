// How the filtered points changed from run to run.

/**
 * @typedef {{run: number, value: number}} Reading
 * @typedef {{point: Point, series: Series, readings: Reading[]}} Trend
 */

// More lines than this cannot be told apart.
const MOST_HISTORY_LINES = 30;
const LONGEST_RUN_LABEL = 24;

/**
 * @param {Point} point
 * @param {Metric} metric
 * @returns {Reading[]}
 */
function readingsOf(point, metric) {
  return point.history.flatMap(entry => {
    const value = entry[metric];
    return value === null ? [] : [{run: entry.run, value}];
  });
}

/**
 * @param {Reading} from
 * @param {Reading} to
 */
function changeBetween(from, to) { return from.value === 0 ? null : to.value / from.value - 1; }

/** @param {Trend} trend */
function firstReading(trend) { return trend.readings[0]; }

/** @param {Trend} trend */
function previousReading(trend) { return trend.readings[trend.readings.length - 2]; }

/** @param {Trend} trend */
function latestReading(trend) { return trend.readings[trend.readings.length - 1]; }

/** @param {Trend} trend */
function overallChange(trend) { return changeBetween(firstReading(trend), latestReading(trend)); }

/**
 * An axis of the runs in order. It is numeric, so that a long name can be cut without merging runs.
 * @param {Reading[]} readings
 */
function runAxis(readings) {
  const runs = [...new Set(readings.map(reading => reading.run))];
  runs.sort((left, right) => left - right);
  const positions = new Map(runs.map((run, position) => [run, position]));
  /** @param {number} position */
  const nameAt = position => position in runs ? report.runs[runs[position]].name : '';
  /** @param {number} position */
  const callback = position => shortened(nameAt(position), LONGEST_RUN_LABEL) || null;
  const ticks = {callback, precision: 0, maxRotation: 0, autoSkipPadding: 12};
  return {
    /** @param {Reading} reading */
    positionOf: reading => positions.get(reading.run) ?? 0,
    nameAt,
    scale: axis('', {type: 'linear', min: -0.25, max: runs.length - 0.75, ticks}),
  };
}

/**
 * @param {Trend[]} trends
 * @param {Metric} metric
 * @param {PointOpener} open
 */
function drawTrends(trends, metric, open) {
  const runs = runAxis(trends.flatMap(trend => trend.readings));
  const datasets = trends.map(({point, series, readings}) => {
    const data = readings.flatMap(reading => {
      const change = changeBetween(readings[0], reading);
      return change === null ? [] : [{x: runs.positionOf(reading), y: change, point}];
    });
    return {...seriesDataset(series, data), showLine: true, borderWidth: 1};
  });
  const title = `${METRICS[metric].name}, change since first run`;
  const changeAxis = axis(title, {
    suggestedMin: -0.01,
    suggestedMax: 0.01,
    ticks: {callback: formatChange, maxTicksLimit: 7},
  });
  /** @param {ChartDatum} datum */
  const describe = datum => [`${runs.nameAt(datum.x)}: ${formatChange(datum.y)}`];
  drawChart(byId('history-chart'), `${title}. The table below has the values.`, {
    type: 'scatter',
    data: {datasets},
    options: {...chartOptions({x: runs.scale, y: changeAxis}, describe), ...clickOptions(open)},
  });
}

/**
 * @param {string} title
 * @param {(trend: Trend) => Reading} pick
 * @returns {Column<Trend>}
 */
function readingColumn(title, pick) {
  return {
    title,
    kind: 'number',
    value: trend => pick(trend).value,
    cell: trend => withNote(formatMeasure(pick(trend).value), runName(pick(trend))),
  };
}

/**
 * @param {PointOpener} open
 * @returns {DataTable<Trend>}
 */
function makeHistoryTable(open) {
  /** @param {Trend} trend */
  const latestChange = trend => changeBetween(previousReading(trend), latestReading(trend));
  /** @type {Column<Trend>[]} */
  const columns = [
    openerColumn(open),
    {
      title: 'Series',
      value: trend => trend.series.name,
      cell: trend => withMarker(trend.series, trend.series.name),
    },
    {title: 'Layout', value: trend => trend.point.layout},
    numberColumn('Conc.', trend => trend.point.conc),
    numberColumn('Runs', trend => trend.readings.length),
    readingColumn('First', firstReading),
    readingColumn('Previous', previousReading),
    readingColumn('Latest', latestReading),
    numberColumn('Since previous', latestChange, formatChange),
    numberColumn('Since first', overallChange, formatChange),
  ];
  return new DataTable('History', columns, 10);
}

/**
 * The points that more than one run measured, those that changed most first.
 * @param {Series[]} allSeries
 * @param {Metric} metric
 * @returns {Trend[]}
 */
function trendsOf(allSeries, metric) {
  const trends = allSeries.flatMap(series => {
    return series.points.map(point => ({point, series, readings: readingsOf(point, metric)}));
  });
  /** @param {Trend} trend */
  const size = trend => Math.abs(overallChange(trend) ?? 0);
  const repeated = trends.filter(trend => trend.readings.length > 1);
  return repeated.sort((left, right) => size(right) - size(left));
}

/**
 * @param {Trend[]} trends
 * @param {Metric} metric
 */
function historyCaption(trends, metric) {
  if (trends.length === 0) {
    return 'None of the filtered points has this metric from more than one run.';
  }
  const better = METRICS[metric].higherIsBetter ? 'higher' : 'lower';
  const subset = trends.length > MOST_HISTORY_LINES ?
      ` The chart shows the ${MOST_HISTORY_LINES} that changed most.` :
      '';
  return `${metricTitle(metric)} of ${counted(trends.length, 'filtered point')} that several ` +
      `runs measured; ${better} is better.${subset} Changes are not tested against noise.`;
}

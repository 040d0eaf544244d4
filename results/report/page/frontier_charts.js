// The charts of throughput against interactivity and against latency.

const DOMINATED_OPACITY = '55';
const ERROR_BAR_CAP = 3;
// Queueing can stretch a latency so far that a linear axis would pile most points on its edge.
const LOG_AXIS_RATIO = 100;

/**
 * @param {Chart} chart
 * @param {Point} point
 * @param {Metric} metric
 */
function traceErrorBars(chart, point, metric) {
  const across = point.metrics[metric];
  const up = point.metrics.tput_per_gpu;
  if (!across || !up) {
    return;
  }
  const {ctx, scales} = chart;
  const [left, x, right] =
      [across.low, across.median, across.high].map(value => scales.x.getPixelForValue(value));
  const [bottom, y, top] =
      [up.low, up.median, up.high].map(value => scales.y.getPixelForValue(value));
  /** @type {(fromX: number, fromY: number, toX: number, toY: number) => void} */
  const line = (fromX, fromY, toX, toY) => {
    ctx.moveTo(fromX, fromY);
    ctx.lineTo(toX, toY);
  };
  if (across.low < across.high) {
    line(left, y, right, y);
    line(left, y - ERROR_BAR_CAP, left, y + ERROR_BAR_CAP);
    line(right, y - ERROR_BAR_CAP, right, y + ERROR_BAR_CAP);
  }
  if (up.low < up.high) {
    line(x, bottom, x, top);
    line(x - ERROR_BAR_CAP, bottom, x + ERROR_BAR_CAP, bottom);
    line(x - ERROR_BAR_CAP, top, x + ERROR_BAR_CAP, top);
  }
}

/** @param {Metric} metric */
function errorBarPlugin(metric) {
  return {
    id: 'errorBars',
    /** @param {Chart} chart */
    beforeDatasetsDraw(chart) {
      chart.ctx.save();
      chart.ctx.lineWidth = 1;
      for (const dataset of chart.data.datasets) {
        chart.ctx.strokeStyle = dataset.borderColor;
        chart.ctx.beginPath();
        for (const datum of dataset.data) {
          traceErrorBars(chart, datum.point, metric);
        }
        chart.ctx.stroke();
      }
      chart.ctx.restore();
    },
  };
}

/**
 * Labels only the 1, 2 and 5 of each decade.
 * @param {number} value
 */
function logTickLabel(value) {
  const label = value.toLocaleString('en', {maximumSignificantDigits: 3});
  return /^[125]\.00e/.test(value.toExponential(2)) ? label : null;
}

/**
 * An axis with room for the error bars, which Chart.js does not know of.
 * @param {Point[]} points
 * @param {Metric} metric
 */
function metricAxis(points, metric) {
  const measures = points.flatMap(point => point.metrics[metric] ?? []);
  const lowest = measures.reduce((least, measure) => Math.min(least, measure.low), Infinity);
  const highest = measures.reduce((most, measure) => Math.max(most, measure.high), 0);
  const isLatency = !METRICS[metric].higherIsBetter;
  if (isLatency && lowest > 0 && highest / lowest > LOG_AXIS_RATIO) {
    return axis(`${metricTitle(metric)}, log scale`, {
      type: 'logarithmic',
      min: lowest / 1.2,
      max: highest * 1.2,
      ticks: {callback: logTickLabel, maxRotation: 0},
    });
  }
  return axis(metricTitle(metric), {
    beginAtZero: true,
    suggestedMax: highest * 1.02,
    ticks: {maxTicksLimit: 9, maxRotation: 0},
  });
}

/**
 * @param {Point} point
 * @param {Metric} metric
 */
function frontierTooltip(point, metric) {
  const lines = [
    metricLine('tput_per_gpu', medianOf(point, 'tput_per_gpu')),
    metricLine(metric, medianOf(point, metric)),
    counted(point.samples, 'sample'),
  ];
  if (point.failed_requests > 0) {
    lines.push(`Failed requests: ${failedRequestsText(point)}`);
  }
  if (point.synthetic) {
    lines.push(weightsRemark(point).title);
  }
  if (point.roofline?.beats_physics) {
    lines.push('Beats physics: faster than the hardware allows');
  }
  return lines;
}

/**
 * @param {HTMLElement} holder
 * @param {Series[]} allSeries
 * @param {Metric} metric
 * @param {PointOpener} open
 */
function drawFrontierChart(holder, allSeries, metric, open) {
  const datasets = allSeries.flatMap(series => {
    const {frontier, dominated} = splitByFrontier(series.points, metric);
    return [
      {...seriesDataset(series, frontier), showLine: true, order: 0},
      {...seriesDataset(series, dominated, DOMINATED_OPACITY), showLine: false, order: 1},
    ];
  });
  const drawn = datasets.flatMap(dataset => dataset.data.map(datum => datum.point));
  const scales = {x: metricAxis(drawn, metric), y: metricAxis(drawn, 'tput_per_gpu')};
  const description = `Throughput against ${metricTitle(metric)}. The points table has the values.`;
  drawChart(holder, description, {
    type: 'scatter',
    data: {datasets},
    options: {
      ...chartOptions(scales, datum => frontierTooltip(datum.point, metric)),
      ...clickOptions(open),
    },
    plugins: [errorBarPlugin(metric)],
  });
}

/** @param {Series[]} allSeries */
function showLegend(allSeries) {
  const entries = allSeries.map(series => element('li', {}, withMarker(series, series.name)));
  byId('legend').replaceChildren(...entries);
}

// What all the charts share.

const OLDEST_CHART_VERSION = 3;

function canDrawCharts() {
  return typeof Chart !== 'undefined' && parseInt(Chart.version ?? '0') >= OLDEST_CHART_VERSION;
}

/**
 * Replaces a holder's chart.
 * @param {HTMLElement} holder
 * @param {string} description For screen readers.
 * @param {ChartConfig} config
 */
function drawChart(holder, description, config) {
  if (!canDrawCharts()) {
    const message = `Charts need Chart.js ${OLDEST_CHART_VERSION} or later, which this report ` +
        'was made without. The tables have every value.';
    holder.replaceChildren(element('p', {class: 'empty'}, message));
    return;
  }
  const previous = holder.querySelector('canvas');
  if (previous) {
    Chart.getChart(previous)?.destroy();
  }
  if (config.data.datasets.every(dataset => dataset.data.length === 0)) {
    holder.replaceChildren(element('p', {class: 'empty'}, 'No points to draw.'));
    return;
  }
  Chart.defaults.color = themeColour('--muted');
  Chart.defaults.borderColor = themeColour('--line');
  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  const canvas = element('canvas', {role: 'img', 'aria-label': description, tabindex: '-1'});
  holder.replaceChildren(canvas);
  new Chart(canvas, config);
}

/**
 * @param {string} title
 * @param {object} options
 */
function axis(title, options) {
  return {
    title: {display: title !== '', text: title},
    grid: {color: themeColour('--line')},
    ...options,
  };
}

/**
 * @param {{x: object, y: object}} scales
 * @param {(datum: ChartDatum) => string[]} describe The lines of a tooltip.
 */
function chartOptions(scales, describe) {
  const callbacks = {
    /** @param {{raw: ChartDatum}[]} items */
    title: items => seriesName(items[0].raw.point),
    /** @param {{raw: ChartDatum}} item */
    label: item => [placeInSeries(item.raw.point), ...describe(item.raw)],
  };
  // Of several points in one spot, describe the one that a click opens.
  /** @type {(item: unknown, index: number) => boolean} */
  const filter = (_item, index) => index === 0;
  const tooltip = {displayColors: false, padding: 10, filter, callbacks};
  return {
    animation: false,
    maintainAspectRatio: false,
    locale: 'en',
    interaction: {mode: 'nearest', intersect: true},
    plugins: {legend: {display: false}, tooltip},
    scales,
  };
}

/**
 * Options that make a chart's points clickable.
 * @param {PointOpener} open
 */
function clickOptions(open) {
  return {
    /** @type {(event: unknown, hits: ChartHit[], chart: Chart) => void} */
    onHover: (_event, hits, chart) => {
      chart.canvas.style.cursor = hits.length > 0 ? 'pointer' : '';
    },
    /** @type {(event: unknown, hits: ChartHit[], chart: Chart) => void} */
    onClick: (_event, [hit], chart) => {
      if (hit) {
        open(chart.data.datasets[hit.datasetIndex].data[hit.index].point, chart.canvas);
      }
    },
  };
}

// Turns numbers and labels into text.

const ABSENT = '–';

const wholeNumbers = new Intl.NumberFormat('en', {maximumFractionDigits: 0});
const threeDigits =
    new Intl.NumberFormat('en', {minimumSignificantDigits: 3, maximumSignificantDigits: 3});
const percentages = new Intl.NumberFormat('en', {style: 'percent', minimumFractionDigits: 1});
const changes = new Intl.NumberFormat(
    'en', {style: 'percent', minimumFractionDigits: 1, signDisplay: 'exceptZero'});

/** @param {number|null} value */
function formatCount(value) { return value === null ? ABSENT : wholeNumbers.format(value); }

/** @param {number|null} value */
function formatMeasure(value) {
  return value === null || value >= 100 ? formatCount(value) : threeDigits.format(value);
}

/** @param {number|null} share */
function formatShare(share) { return share === null ? ABSENT : percentages.format(share); }

/** @param {number|null} change */
function formatChange(change) { return change === null ? ABSENT : changes.format(change); }

/** @param {string} timestamp */
function formatTime(timestamp) {
  return timestamp.replace(/^(\d{4}-\d\d-\d\d)T(\d\d:\d\d)[:.\d]*Z$/, '$1 $2 UTC');
}

/**
 * @param {number} count
 * @param {string} noun
 */
function counted(count, noun) { return `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`; }

/**
 * @param {string} text
 * @param {number} limit
 */
function shortened(text, limit) {
  const characters = [...text];
  return characters.length > limit ? `${characters.slice(0, limit - 1).join('')}…` : text;
}

/** @param {...string} parts */
function joinLabels(...parts) { return parts.filter(part => part !== '').join(' · '); }

/** @param {Labels|Eval} labels */
function seriesName(labels) {
  return joinLabels(labels.hardware, labels.framework, labels.precision);
}

/** @param {Labels} labels */
function placeInSeries(labels) {
  return joinLabels(labels.layout, `concurrency ${labels.conc}`, labels.config_key);
}

/** @param {Metric} metric */
function metricTitle(metric) { return `${METRICS[metric].name} (${METRICS[metric].unit})`; }

/**
 * @param {Metric} metric
 * @param {number|null} value
 */
function metricLine(metric, value) {
  return `${METRICS[metric].name}: ${formatMeasure(value)} ${METRICS[metric].unit}`;
}

/** @param {Point} point */
function failedRequestsText(point) {
  if (point.requests === 0) {
    return point.failed_requests > 0 ? formatCount(point.failed_requests) : ABSENT;
  }
  return `${formatCount(point.failed_requests)} of ${formatCount(point.requests)}`;
}

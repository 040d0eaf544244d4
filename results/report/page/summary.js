// The top and bottom of the page: what the report holds, and what a reader must know first.

const SYNTHETIC_WEIGHTS = 'The engine ran the shape of this model, without its real weights.';
const REHEARSAL = 'A miniature of this model ran on a CPU, so these figures measure nothing.';
const MOCK = 'Mock workers took the place of the engine, so these figures measure nothing.';
const BEATS_PHYSICS = 'That is faster than the hardware allows, so the measurement or the ' +
    'description of the model or hardware is wrong.';

/**
 * @param {'warning'|'bad'} tone
 * @param {string} lead
 * @param {...Content} rest
 */
function notice(tone, lead, ...rest) {
  return element('p', {class: `notice ${tone}`}, element('strong', {}, lead), ' ', ...rest);
}

function showSummary() {
  const models = new Set(report.points.map(point => point.model));
  const hardware = new Set(report.points.map(point => point.hardware));
  byId('summary').textContent = joinLabels(
      counted(report.points.length, 'point'), counted(models.size, 'model'),
      counted(hardware.size, 'hardware type'), counted(report.runs.length, 'run'));
  if (report.failures.length > 0) {
    const link = element('a', {href: '#failures'}, counted(report.failures.length, 'failure'));
    byId('summary').append(' · ', link);
  }
  byId('footer').textContent =
      `Made by infersweep ${report.version}, ${formatTime(report.generated_at)}.`;
}

function showNotices() {
  const notices = byId('notices');
  if (report.missing.length > 0) {
    const link = element('a', {href: '#missing'}, counted(report.missing.length, 'planned point'));
    notices.append(notice('bad', 'This report is incomplete.', 'It has no result for ', link, '.'));
  }
  if (report.points.length === 0) {
    notices.append(notice('warning', 'No valid measurements.', 'There is nothing to chart.'));
  }
  for (const note of report.notes) {
    notices.append(element('p', {class: 'notice'}, note));
  }
}

function showContents() {
  for (const section of document.querySelectorAll('#points, #history, #sections > section')) {
    const title = section.querySelector('h2')?.textContent ?? '';
    if (!section.hasAttribute('hidden')) {
      byId('contents').append(element('a', {href: `#${section.id}`}, title));
    }
  }
}

/**
 * Returns the title and the text of the warning for a point whose weights are not real.
 * @param {Point} point
 */
function weightsRemark(point) {
  if (point.rehearsal) {
    return {title: 'Rehearsal', text: REHEARSAL};
  }
  return point.mock ? {title: 'Mock workers', text: MOCK} :
                      {title: 'Synthetic weights', text: SYNTHETIC_WEIGHTS};
}

/** @param {Point} point */
function weightsWarnings(point) {
  const {title, text} = weightsRemark(point);
  return point.synthetic ? [notice('warning', `${title}.`, text)] : [];
}

/**
 * @param {Point} example Has the chosen model and workload.
 * @param {Series[]} allSeries
 */
function showSelection(example, allSeries) {
  const points = allSeries.flatMap(series => series.points);
  const count = points.length > 0 ? counted(points.length, 'point') : 'no point passes the filters';
  byId('selection').textContent = joinLabels(example.model, example.workload, count);

  const warnings = weightsWarnings(example);
  const impossible = points.filter(point => point.roofline?.beats_physics).length;
  if (impossible > 0) {
    const lead =
        `${counted(impossible, 'point')} here ${impossible > 1 ? 'beat' : 'beats'} physics.`;
    warnings.push(notice('bad', lead, BEATS_PHYSICS));
  }
  byId('chart-warnings').replaceChildren(...warnings);
}

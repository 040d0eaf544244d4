// The dialog that shows how one point was run.

/** @typedef {(point: Point, opener: HTMLElement) => void} PointOpener */

/** @param {{title: string, line: string}} command */
function commandBlock(command) {
  const line = element('pre', {}, command.line);
  const copy = button('Copy', async () => {
    try {
      await navigator.clipboard.writeText(command.line);
      copy.textContent = 'Copied';
    } catch {
      // Browsers withhold the clipboard from pages served over plain HTTP.
      getSelection()?.selectAllChildren(line);
      copy.textContent = 'Selected: press Ctrl+C';
    }
  });
  copy.setAttribute('aria-live', 'polite');
  copy.addEventListener('blur', () => copy.replaceChildren('Copy'));
  const heading = element('div', {class: 'heading'}, element('h3', {}, command.title), copy);
  return element('div', {role: 'group', 'aria-label': command.title}, heading, line);
}

/**
 * @param {string} name
 * @param {string} value
 * @param {string} note
 */
function figure(name, value, note = '') {
  const definition = element('dd', {}, element('strong', {}, value), element('small', {}, note));
  return element('div', {}, element('dt', {}, name), definition);
}

/** @param {Point} point */
function figuresOf(point) {
  const figures = element('dl', {class: 'figures'});
  for (const metric of ALL_METRICS) {
    const measure = point.metrics[metric];
    if (measure) {
      const range = `${formatMeasure(measure.low)} to ${formatMeasure(measure.high)}`;
      const note = measure.low < measure.high ? range : '';
      figures.append(figure(metricTitle(metric), formatMeasure(measure.median), note));
    }
  }
  const failedSamples = point.failed_samples > 0 ? `${point.failed_samples} failed` : '';
  figures.append(
      figure('Failed requests', failedRequestsText(point)),
      figure('Samples', formatCount(point.samples), failedSamples));
  if (point.roofline) {
    const {share, limit} = point.roofline;
    figures.append(figure('Roofline', formatShare(share), `of the ${limit} limit`));
  }
  return figures;
}

/** @param {Point} point */
function warningsOf(point) {
  const warnings = weightsWarnings(point);
  if (point.roofline?.beats_physics) {
    warnings.push(notice('bad', 'Beats physics.', BEATS_PHYSICS));
  }
  if (point.remark) {
    warnings.push(notice('warning', 'Remark.', point.remark));
  }
  return warnings;
}

/** @param {Point} point */
function launchOf(point) {
  /** @param {string} title */
  const heading = title => element('div', {class: 'heading'}, element('h3', {}, title));
  const parts = point.commands.map(commandBlock);
  if (parts.length === 0) {
    const explanation = 'No launch line was recorded for this point.';
    parts.push(element('div', {}, heading('Launch'), element('p', {class: 'muted'}, explanation)));
  }
  if (point.provenance.length > 0) {
    const list = element('dl', {class: 'provenance'});
    for (const {name, value} of point.provenance) {
      list.append(element('dt', {}, name), element('dd', {}, value));
    }
    parts.push(element('div', {}, heading('Provenance'), list));
  }
  return parts;
}

/** @param {Point} point */
function pointHistoryTable(point) {
  /** @type {Column<HistoryEntry>[]} */
  const columns = [
    RUN_COLUMN,
    {title: 'Started', value: entry => formatTime(report.runs[entry.run].started_at)},
  ];
  for (const metric of HISTORY_METRICS) {
    const {name, unit} = METRICS[metric];
    columns.push(numberColumn(name, entry => entry[metric], formatMeasure, unit));
  }
  return new DataTable('History of this point', columns, 10).show(newestFirst(point.history));
}

class Details {
  constructor() {
    this.dialog = /** @type {HTMLDialogElement} */ (byId('details'));
    /** @type {{point: Point, series: Series, opener: HTMLElement}|null} */
    this.shown = null;
    this.metric = metricSwitch('details-metric', HISTORY_METRICS, () => this.drawHistory());

    byId('details-close').addEventListener('click', () => this.dialog.close());
    this.dialog.addEventListener('mousedown', event => {
      // The second press of a double click on a point lands on the backdrop.
      if (event.target === this.dialog && event.detail === 1) {
        event.preventDefault();
        this.dialog.close();
      }
    });
    this.dialog.addEventListener('close', () => this.shown?.opener.focus({preventScroll: true}));
  }

  /**
   * @param {Point} point
   * @param {Series} series
   * @param {HTMLElement} opener Where focus returns.
   */
  open(point, series, opener) {
    this.shown = {point, series, opener};
    byId('details-title').replaceChildren(withMarker(series, series.name));
    byId('details-subtitle').textContent = joinLabels(
        point.model, point.workload, placeInSeries(point), `run ${runName(point)}`, point.id);
    byId('details-launch')
        .replaceChildren(...warningsOf(point), figuresOf(point), ...launchOf(point));
    byId('details-history').replaceChildren(pointHistoryTable(point));
    this.dialog.showModal();
    byId('details-body').scrollTop = 0;
    this.drawHistory();
  }

  drawHistory() {
    if (!this.shown || !this.dialog.open) {
      return;
    }
    const {point, series} = this.shown;
    const metric = this.metric();
    const readings = readingsOf(point, metric);
    const runs = runAxis(readings);
    const data = readings.map(reading => ({x: runs.positionOf(reading), y: reading.value, point}));
    const valueAxis = axis(METRICS[metric].unit, {grace: '10%', ticks: {maxTicksLimit: 5}});
    /** @param {ChartDatum} datum */
    const describe = datum => [runs.nameAt(datum.x), metricLine(metric, datum.y)];
    drawChart(byId('details-chart'), `${metricTitle(metric)} by run, as in the table below.`, {
      type: 'scatter',
      data: {datasets: [{...seriesDataset(series, data), showLine: true}]},
      options: chartOptions({x: runs.scale, y: valueAxis}, describe),
    });
  }
}

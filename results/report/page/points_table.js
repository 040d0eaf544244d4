// The table of the filtered points.

/** @typedef {{point: Point, series: Series, frontier: string|null}} PointRow */

/**
 * @param {PointOpener} open
 * @returns {Column<{point: Point}>}
 */
function openerColumn(open) {
  return {
    title: 'Point',
    value: row => row.point.id,
    cell: ({point}) => {
      const opener = button(point.id, pressed => open(point, pressed));
      const label = `${point.id}: details of ${seriesName(point)}, ${placeInSeries(point)}`;
      opener.setAttribute('aria-label', label);
      opener.setAttribute('aria-haspopup', 'dialog');
      return opener;
    },
  };
}

/** @param {PointRow} row */
function seriesCell({point, series}) {
  const cell = withNote(withMarker(series, series.name), point.config_key);
  if (point.remark) {
    cell.append(element('small', {class: 'remark'}, point.remark));
  }
  return cell;
}

/** @param {PointRow} row */
function failedRequestsCell({point}) {
  const text = failedRequestsText(point);
  return point.failed_requests > 0 ? badge('bad', text) : text;
}

/** @param {PointRow} row */
function samplesCell({point}) {
  const valid = formatCount(point.samples);
  return point.failed_samples > 0 ? withNote(valid, `${point.failed_samples} failed`) : valid;
}

/** @param {PointRow} row */
function rooflineCell({point: {roofline}}) {
  if (!roofline) {
    return ABSENT;
  }
  const share = formatShare(roofline.share);
  if (roofline.beats_physics) {
    return element(
        'div', {class: 'impossible'}, share, element('br'), badge('bad', 'beats physics'));
  }
  return withNote(share, roofline.limit);
}

/**
 * @param {Metric} metric
 * @returns {Column<PointRow>}
 */
function metricColumn(metric) {
  const {name, unit} = METRICS[metric];
  return numberColumn(name, row => medianOf(row.point, metric), formatMeasure, unit);
}

/**
 * @param {Point[]} points The table has a column for each metric that any of these has.
 * @param {PointOpener} open
 * @returns {DataTable<PointRow>}
 */
function makePointsTable(points, open) {
  const measured = ALL_METRICS.filter(metric => points.some(point => point.metrics[metric]));
  /** @type {Column<PointRow>[]} */
  const columns = [
    openerColumn(open),
    {
      title: 'Series',
      value: row => row.series.name,
      cell: seriesCell,
    },
    {title: 'Layout', value: row => row.point.layout},
    numberColumn('GPUs', row => row.point.gpus),
    numberColumn('Conc.', row => row.point.conc),
    {title: 'Frontier', value: row => row.frontier},
    ...measured.map(metricColumn),
    {
      title: 'Failed',
      unit: 'requests',
      kind: 'number',
      value: row => row.point.failed_requests,
      cell: failedRequestsCell,
    },
    {title: 'Samples', kind: 'number', value: row => row.point.samples, cell: samplesCell},
    {
      title: 'Roofline',
      kind: 'number',
      value: row => row.point.roofline?.share ?? null,
      cell: rooflineCell,
    },
    {title: 'Run', value: row => row.point.run, cell: row => runName(row.point)},
  ];
  return new DataTable('Points', columns);
}

/**
 * @param {Series[]} allSeries
 * @param {Metric} interactivity
 * @param {Metric} latency
 * @returns {PointRow[]}
 */
function pointRows(allSeries, interactivity, latency) {
  const onInteractivity = frontierPoints(allSeries, interactivity);
  const onLatency = frontierPoints(allSeries, latency);
  /** @param {Point} point */
  const frontierOf = point => {
    if (onInteractivity.has(point)) {
      return onLatency.has(point) ? 'both' : 'interactivity';
    }
    return onLatency.has(point) ? 'latency' : null;
  };
  return allSeries.flatMap(series => {
    return series.points.map(point => ({point, series, frontier: frontierOf(point)}));
  });
}

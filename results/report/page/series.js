// A series is one hardware, framework and precision, with its own colour and marker.

/**
 * @typedef {{name: string, pointStyle: string, rotation: number, radius: number}} Shape
 * @typedef {{name: string, colourVariable: string, shape: Shape, points: Point[]}} Series
 */

// Seven colours and eight shapes share no factor, so 56 series pass before a pair repeats.
const SERIES_COLOURS = 7;

/** @type {Shape[]} */
const SHAPES = [
  {name: 'circle', pointStyle: 'circle', rotation: 0, radius: 3.5},
  {name: 'square', pointStyle: 'rect', rotation: 0, radius: 4.5},
  {name: 'up', pointStyle: 'triangle', rotation: 0, radius: 4.5},
  {name: 'diamond', pointStyle: 'rectRot', rotation: 0, radius: 4.5},
  {name: 'down', pointStyle: 'triangle', rotation: 180, radius: 4.5},
  {name: 'times', pointStyle: 'crossRot', rotation: 0, radius: 6},
  {name: 'right', pointStyle: 'triangle', rotation: 90, radius: 4.5},
  {name: 'plus', pointStyle: 'cross', rotation: 0, radius: 6},
];

/**
 * @param {Point[]} points Of one model and workload.
 * @returns {Series[]}
 */
function splitIntoSeries(points) {
  const byLabels =
      groupBy(points, point => JSON.stringify([point.hardware, point.framework, point.precision]));
  const groups = [...byLabels.values()];
  groups.sort((left, right) => compareText(seriesName(left[0]), seriesName(right[0])));
  return groups.map((members, index) => {
    members.sort((left, right) => compareText(left.layout, right.layout) || left.conc - right.conc);
    return {
      name: seriesName(members[0]),
      colourVariable: `--series-${index % SERIES_COLOURS}`,
      shape: SHAPES[index % SHAPES.length],
      points: members,
    };
  });
}

/**
 * @param {Series} series
 * @param {string} label
 */
function withMarker(series, label) {
  const marker = element('span', {class: `marker ${series.shape.name}`});
  marker.style.background = `var(${series.colourVariable})`;
  return element('span', {}, marker, label);
}

/**
 * @param {Series} series
 * @param {ChartDatum[]} data
 * @param {string} opacity Two hex digits.
 * @returns {ChartDataset}
 */
function seriesDataset(series, data, opacity = 'ff') {
  const colour = themeColour(series.colourVariable) + opacity;
  return {
    label: series.name,
    data,
    borderColor: colour,
    backgroundColor: colour,
    borderWidth: 2,
    pointStyle: series.shape.pointStyle,
    pointRotation: series.shape.rotation,
    pointRadius: series.shape.radius,
    pointHoverRadius: series.shape.radius + 2,
    pointBorderWidth: 2,
    pointHoverBorderWidth: 2,
    pointHitRadius: 6,
  };
}

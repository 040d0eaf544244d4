// The sections that the filters do not touch, so that no failure hides behind a default choice.

/**
 * Adds a section, unless it has no rows.
 * @template Row
 * @param {string} id
 * @param {string} title
 * @param {string} explanation
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 */
function addSection(id, title, explanation, columns, rows) {
  if (rows.length === 0) {
    return;
  }
  const heading = element(
      'div', {class: 'heading'}, element('h2', {}, title),
      element('p', {class: 'muted'}, explanation));
  const table = new DataTable(title, columns, 15).show(rows);
  byId('sections').append(element('section', {id, class: 'card'}, heading, table));
}

/** @type {Column<Labels>[]} */
const LABEL_COLUMNS = [
  RUN_COLUMN,
  {title: 'Model', value: row => row.model},
  {title: 'Series', value: seriesName},
  {title: 'Workload', value: row => row.workload},
  {title: 'Layout', value: row => row.layout, cell: row => withNote(row.layout, row.config_key)},
  numberColumn('Conc.', row => row.conc),
];

/** @param {Failure} failure */
function reasonCell(failure) {
  const cell = element('div', {}, failure.reason || 'No reason was recorded.');
  if (failure.log_tail !== '') {
    const log = element('pre', {}, failure.log_tail);
    cell.append(element('details', {}, element('summary', {}, 'Log tail'), log));
  }
  return cell;
}

/** @param {Failure} failure */
function failureStatusCell({status, phase}) {
  return withNote(badge(status === 'failed' ? 'bad' : 'warning', status), phase);
}

function addFailures() {
  /** @type {Column<Failure>[]} */
  const columns = [
    ...LABEL_COLUMNS,
    {title: 'Status', value: row => `${row.status} ${row.phase}`, cell: failureStatusCell},
    {title: 'Reason', kind: 'prose', value: row => row.reason, cell: reasonCell},
  ];
  const explanation = 'Failed and invalid points of every model and workload';
  addSection('failures', 'Failures', explanation, columns, newestFirst(report.failures));
}

function addMissing() {
  const explanation = 'Points that were planned, but have no result';
  addSection('missing', 'Missing', explanation, LABEL_COLUMNS, newestFirst(report.missing));
}

/** @param {Eval} row */
function evalStatusCell({status}) {
  return status === '' ? ABSENT : badge(status === 'passed' ? 'good' : 'bad', status);
}

function addEvals() {
  /** @type {Column<Eval>[]} */
  const columns = [
    RUN_COLUMN,
    {title: 'Model', value: row => row.model},
    {title: 'Series', value: seriesName},
    numberColumn('Conc.', row => row.conc),
    {title: 'Task', value: row => row.task},
    numberColumn('Score', row => row.score, formatShare),
    numberColumn('Standard error', row => row.score_se, formatShare),
    numberColumn('Questions', row => row.n),
    {title: 'Status', value: row => row.status || null, cell: evalStatusCell},
  ];
  addSection('evals', 'Evals', 'Accuracy of every model', columns, newestFirst(report.evals));
}

/** @param {Success} row */
function successRate(row) { return row.total > 0 ? row.succeeded / row.total : null; }

/** @param {Success} row */
function successCell(row) {
  const rate = successRate(row);
  const meter = element('meter', {value: String(rate ?? 0), 'aria-hidden': 'true'});
  return element('span', {}, meter, formatShare(rate));
}

function addSuccess() {
  /** @type {Column<Success>[]} */
  const columns = [
    RUN_COLUMN,
    {title: 'Hardware', value: row => row.hardware},
    numberColumn('Succeeded', row => row.succeeded),
    numberColumn('Jobs', row => row.total),
    {title: 'Rate', value: successRate, cell: successCell},
  ];
  const explanation = 'Jobs that succeeded, by hardware';
  addSection('success', 'Success rate', explanation, columns, newestFirst(report.success));
}

/**
 * Any other scheme could run a script or open a local file.
 * @param {string} address
 */
function linkIfWeb(address) {
  if (!/^https?:\/\//i.test(address)) {
    return address;
  }
  return element('a', {href: address, rel: 'noreferrer'}, address);
}

/** @param {ChangelogEntry} entry */
function changelogBlock(entry) {
  const lines = entry.description.map(line => element('li', {}, line));
  return element(
      'div', {class: 'change'}, element('ul', {}, ...lines),
      element('small', {}, entry.config_keys.join(', ')),
      element('small', {}, linkIfWeb(entry.pr_link)));
}

/** @param {Run} run */
function runStateCell({state}) {
  return state === 'running' || state === 'interrupted' ? badge('warning', state) : state;
}

function addRuns() {
  const changelogs = groupBy(report.changelog, entry => entry.run);
  /** @type {Column<Run&{run: number}>[]} */
  const columns = [
    RUN_COLUMN,
    {title: 'Started', value: row => formatTime(row.started_at)},
    {title: 'Branch', value: row => row.branch},
    {title: 'Commit', value: row => row.commit.slice(0, 12)},
    {title: 'State', value: row => row.state, cell: runStateCell},
    numberColumn('Valid', row => row.ok),
    numberColumn('Invalid', row => row.invalid),
    numberColumn('Failed', row => row.failed),
    numberColumn('Missing', row => row.missing),
  ];
  if (changelogs.size > 0) {
    columns.push({
      title: 'Changelog',
      kind: 'prose',
      value: row => changelogs.get(row.run)?.length ?? null,
      cell: row =>
          element('div', {}, ...(changelogs.get(row.run)?.map(changelogBlock) ?? [ABSENT])),
    });
  }
  const rows = report.runs.map((run, index) => ({...run, run: index}));
  addSection('runs', 'Runs', 'What each run measured and changed', columns, newestFirst(rows));
}

function addSections() {
  addFailures();
  addMissing();
  addEvals();
  addSuccess();
  addRuns();
}

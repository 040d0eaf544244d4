// Connects the controls to what they govern.

/** The charts, the points table and the history, which all follow the filters. */
class Explorer {
  constructor() {
    this.filters = new Filters(report.points, () => this.showAll());
    this.details = new Details();
    this.latency = metricSwitch('latency', ['median_e2el', 'median_ttft'], () => this.showPoints());
    this.historyMetric = metricSwitch('history-metric', HISTORY_METRICS, () => this.showHistory());

    /** @type {PointOpener} */
    this.open = (point, opener) => {
      const series = this.filters.series().find(candidate => candidate.points.includes(point));
      if (series) {
        this.details.open(point, series, opener);
      }
    };
    /** The default x-axis of the chosen scenario, for which the switch and the table were made. */
    this.usualInteractivity = '';
    this.interactivity = () => this.usualInteractivity;
    this.pointsTable = makePointsTable([], this.open);
    this.historyTable = makeHistoryTable(this.open);
    byId('history-table').append(this.historyTable.root);
  }

  /** Scenarios differ in their metrics, so each has its own x-axes and columns. */
  followScenario() {
    const usual = this.filters.example().interactivity;
    if (usual === this.usualInteractivity) {
      return;
    }
    this.usualInteractivity = usual;
    const choices = [...new Set([usual, 'median_intvty'])];
    byId('interactivity').replaceChildren();
    byId('interactivity').hidden = choices.length === 1;
    this.interactivity = metricSwitch('interactivity', choices, () => this.showPoints());
    const points = report.points.filter(point => point.interactivity === usual);
    this.pointsTable = makePointsTable(points, this.open);
    byId('points-table').replaceChildren(this.pointsTable.root);
  }

  showAll() {
    this.followScenario();
    showSelection(this.filters.example(), this.filters.series());
    showLegend(this.filters.series());
    this.showPoints();
    this.showHistory();
  }

  showPoints() {
    this.pointsTable.show(pointRows(this.filters.series(), this.interactivity(), this.latency()));
    this.drawFrontiers();
  }

  showHistory() {
    const trends = this.trends();
    byId('history-caption').textContent = historyCaption(trends, this.historyMetric());
    byId('history-body').hidden = trends.length === 0;
    this.historyTable.show(trends);
    this.drawHistory(trends);
  }

  redrawCharts() {
    this.drawFrontiers();
    this.drawHistory(this.trends());
    this.details.drawHistory();
  }

  trends() { return trendsOf(this.filters.series(), this.historyMetric()); }

  drawFrontiers() {
    const series = this.filters.series();
    drawFrontierChart(byId('interactivity-chart'), series, this.interactivity(), this.open);
    drawFrontierChart(byId('latency-chart'), series, this.latency(), this.open);
  }

  /** @param {Trend[]} trends */
  drawHistory(trends) {
    drawTrends(trends.slice(0, MOST_HISTORY_LINES), this.historyMetric(), this.open);
  }
}

function main() {
  const explorer = report.points.length > 0 ? new Explorer() : null;
  for (const id of ['filters', 'charts', 'points', 'history']) {
    byId(id).hidden = explorer === null;
  }
  setUpTheme(() => explorer?.redrawCharts());
  showSummary();
  showNotices();
  addSections();
  showContents();
  explorer?.showAll();
}

main();

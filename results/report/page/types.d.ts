// The data that `infersweep report` embeds. Every string in it is untrusted text.

interface ReportData {
  version: string;
  generated_at: string;
  notes: string[];
  metrics:
      Record<Metric, {name: string, unit: string, higherIsBetter: boolean, hasHistory: boolean}>;
  /** Oldest first. Every `run` field below is an index into this list. */
  runs: Run[];
  /** The newest valid measurement of each point. */
  points: Point[];
  failures: Failure[];
  /** Planned, but with no result. */
  missing: Labels[];
  evals: Eval[];
  success: Success[];
  changelog: ChangelogEntry[];
}

interface Run {
  name: string;
  branch: string;
  commit: string;
  state: 'running'|'finished'|'interrupted'|'ingested';
  started_at: string;
  ok: number;
  invalid: number;
  failed: number;
  missing: number;
}

interface Labels {
  run: number;
  /** Ends in " (synthetic)", " (mock)" or " (rehearsal)" where the weights are not real. */
  model: string;
  hardware: string;
  framework: string;
  precision: string;
  workload: string;
  layout: string;
  config_key: string;
  conc: number;
  synthetic: boolean;
  /** A miniature stood in for the job, so `synthetic` holds too. */
  rehearsal: boolean;
  /** Mock workers stood in for the engine, so `synthetic` holds too. */
  mock: boolean;
}

/** `low` and `high` are the range of the repeats. */
interface Measure {
  median: number;
  low: number;
  high: number;
}

/** A key of `ReportData.metrics`. */
type Metric = string;
type HistoryEntry = Record<Metric, number|null>&{run: number};

interface Point extends Labels {
  /** Not unique where a point has several launches. */
  id: string;
  /**
   * The speed that its scenario's frontiers have on their x-axis unless the reader picks another.
   */
  interactivity: Metric;
  gpus: number;
  samples: number;
  failed_samples: number;
  /** Zero if unknown. */
  requests: number;
  failed_requests: number;
  /** Says why a figure is absent, or what else a reader of this valid point should know. */
  remark: string;
  metrics: Partial<Record<Metric, Measure>>;
  roofline: null|{share: number, limit: 'compute'|'memory', beats_physics: boolean};
  commands: {title: string, line: string}[];
  provenance: {name: string, value: string}[];
  /** Oldest first, with the current measurement. */
  history: HistoryEntry[];
}

interface Failure extends Labels {
  status: 'failed'|'invalid';
  phase: string;
  reason: string;
  log_tail: string;
}

interface Eval {
  run: number;
  model: string;
  hardware: string;
  framework: string;
  precision: string;
  conc: number|null;
  task: string;
  score: number|null;
  score_se: number|null;
  n: number|null;
  status: 'passed'|'failed'|'';
}

interface Success {
  run: number;
  hardware: string;
  succeeded: number;
  total: number;
}

interface ChangelogEntry {
  run: number;
  config_keys: string[];
  description: string[];
  pr_link: string;
}

// The part of Chart.js that the page uses, which is the same in versions 3 and 4.

interface ChartDatum {
  x: number;
  y: number;
  point: Point;
}

interface ChartDataset {
  label: string;
  data: ChartDatum[];
  borderColor: string;
  [option: string]: unknown;
}

interface ChartScale {
  getPixelForValue(value: number): number;
}

interface ChartHit {
  datasetIndex: number;
  index: number;
}

interface ChartConfig {
  type: 'scatter';
  data: {datasets: ChartDataset[]};
  options: object;
  plugins?: object[];
}

declare class Chart {
  /** Absent before version 3. */
  static version?: string;
  static defaults: {color: string, borderColor: string, font: {family: string}};
  static getChart(canvas: HTMLCanvasElement): Chart|undefined;
  constructor(canvas: HTMLCanvasElement, config: ChartConfig);
  canvas: HTMLCanvasElement;
  ctx: CanvasRenderingContext2D;
  data: ChartConfig['data'];
  scales: {x: ChartScale, y: ChartScale};
  destroy(): void;
}

// The filters. Model and workload take one value each, as points across them are not comparable.

/** @typedef {'hardware'|'framework'|'precision'} Facet */

/** @type {Facet[]} */
const FACETS = ['hardware', 'framework', 'precision'];

/**
 * Offers one option for each group, and chooses the largest unless the last choice is still there.
 * @param {HTMLSelectElement} select
 * @param {Map<string, Point[]>} groups
 * @param {(point: Point) => string} labelOf
 */
function offerGroups(select, groups, labelOf) {
  let chosen = select.value;
  if (select.length === 0 || !groups.has(chosen)) {
    const largestFirst = [...groups].sort((left, right) => right[1].length - left[1].length);
    chosen = largestFirst[0][0];
  }
  const options = [...groups].map(([key, points]) => new Option(labelOf(points[0]), key));
  options.sort((left, right) => compareText(left.text, right.text));
  select.replaceChildren(...options);
  select.value = chosen;
}

/** A row of check boxes, in which choosing none means all. */
class FacetFilter {
  /**
   * @param {Facet} facet
   * @param {() => void} onChange
   */
  constructor(facet, onChange) {
    this.facet = facet;
    this.onChange = onChange;
    /** @type {Map<string, HTMLInputElement>} */
    this.boxes = new Map();
    this.all = element('input', {type: 'checkbox'});
    this.all.addEventListener('change', () => {
      for (const box of this.boxes.values()) {
        box.checked = false;
      }
      this.refreshAll();
      onChange();
    });
  }

  /** @param {Point[]} points */
  offer(points) {
    const values = [...new Set(points.map(point => point[this.facet]))].sort(compareText);
    this.boxes = new Map(values.map(value => [value, this.makeBox(value)]));
    const chips = [...this.boxes].map(([value, box]) => chip(box, value || ABSENT));
    byId(this.facet).replaceChildren(chip(this.all, 'All'), ...chips);
    this.refreshAll();
  }

  /** @param {string} value */
  makeBox(value) {
    const box = element('input', {type: 'checkbox', value});
    box.checked = this.isChosen(value);
    box.addEventListener('change', () => {
      this.refreshAll();
      this.onChange();
    });
    return box;
  }

  /**
   * @param {string} value
   * @returns {boolean}
   */
  isChosen(value) { return this.boxes.get(value)?.checked ?? false; }

  refreshAll() { this.all.checked = ![...this.boxes.values()].some(box => box.checked); }

  /** @param {Point} point */
  accepts(point) { return this.all.checked || this.isChosen(point[this.facet]); }
}

class Filters {
  /**
   * @param {Point[]} points At least one.
   * @param {() => void} onChange
   */
  constructor(points, onChange) {
    this.model = /** @type {HTMLSelectElement} */ (byId('model'));
    this.workload = /** @type {HTMLSelectElement} */ (byId('workload'));
    this.facets = FACETS.map(facet => new FacetFilter(facet, onChange));
    // The flag is in the key so that no name can put real and synthetic weights together.
    this.byModel = groupBy(points, point => JSON.stringify([point.model, point.synthetic]));
    /** @type {Series[]} */
    this.unfiltered = [];

    offerGroups(this.model, this.byModel, point => point.model);
    this.refreshChoices();
    for (const select of [this.model, this.workload]) {
      select.addEventListener('change', () => {
        this.refreshChoices();
        onChange();
      });
    }
  }

  refreshChoices() {
    const byWorkload = groupBy(this.byModel.get(this.model.value) ?? [], point => point.workload);
    offerGroups(this.workload, byWorkload, point => point.workload);
    const points = byWorkload.get(this.workload.value) ?? [];
    for (const facet of this.facets) {
      facet.offer(points);
    }
    // Styles are dealt before the facets apply, so that filtering does not recolour a series.
    this.unfiltered = splitIntoSeries(points);
  }

  /** A point that has the chosen model and workload. */
  example() { return this.unfiltered[0].points[0]; }

  series() {
    return this.unfiltered.filter(series => {
      return this.facets.every(facet => facet.accepts(series.points[0]));
    });
  }
}

// A sortable table. It shows a page at a time, so that thousands of rows cost no more than a few.

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {string} [unit]
 * @property {'number'|'prose'} [kind]
 * @property {(row: Row) => string|number|null} value What it sorts by, and by default shows.
 * @property {(row: Row) => Content} [cell]
 */

/** @template Row */
class DataTable {
  /**
   * @param {string} label
   * @param {Column<Row>[]} columns
   * @param {number} pageSize
   */
  constructor(label, columns, pageSize = 25) {
    this.columns = columns;
    this.pageSize = pageSize;
    this.page = 0;
    /** @type {Row[]} */
    this.rows = [];
    /** @type {Column<Row>|null} */
    this.sortColumn = null;
    this.descending = false;

    this.headers = columns.map(column => this.makeHeader(column));
    this.body = element('tbody');
    this.position = element('span', {class: 'muted', role: 'status'});
    this.previous = button('Previous', () => this.showPage(this.page - 1));
    this.next = button('Next', () => this.showPage(this.page + 1));
    this.pager = element('div', {class: 'pager'}, this.position, this.previous, this.next);

    const head = element('thead', {}, element('tr', {}, ...this.headers));
    const table = element('table', {'aria-label': label}, head, this.body);
    const scroller = element('div', {class: 'scroller'}, table);
    this.root = element('div', {}, scroller, this.pager);
  }

  /** @param {Row[]} rows */
  show(rows) {
    this.rows = [...rows];
    this.sortRows();
    this.showPage(0);
    return this.root;
  }

  /** @param {Column<Row>} column */
  makeHeader(column) {
    const sorter = button('', () => this.sortBy(column));
    sorter.append(element('span', {}, column.title), element('small', {}, column.unit ?? ''));
    return element('th', {scope: 'col', class: column.kind ?? ''}, sorter);
  }

  /** @param {Column<Row>} column */
  sortBy(column) {
    this.descending = column === this.sortColumn ? !this.descending : column.kind === 'number';
    this.sortColumn = column;
    for (const header of this.headers) {
      header.removeAttribute('aria-sort');
    }
    const header = this.headers[this.columns.indexOf(column)];
    header.setAttribute('aria-sort', this.descending ? 'descending' : 'ascending');
    this.show(this.rows);
  }

  sortRows() {
    const column = this.sortColumn;
    if (!column) {
      return;
    }
    const direction = this.descending ? -1 : 1;
    this.rows.sort((leftRow, rightRow) => {
      const left = column.value(leftRow);
      const right = column.value(rightRow);
      if (left === null || right === null) {
        // Blanks go last in both directions.
        return Number(left === null) - Number(right === null);
      }
      if (typeof left === 'number' && typeof right === 'number') {
        return direction * (left - right);
      }
      return direction * compareText(String(left), String(right));
    });
  }

  /** @param {number} wanted */
  showPage(wanted) {
    const lastPage = Math.max(0, Math.ceil(this.rows.length / this.pageSize) - 1);
    this.page = Math.min(Math.max(wanted, 0), lastPage);
    const start = this.page * this.pageSize;
    const shown = this.rows.slice(start, start + this.pageSize);
    this.body.replaceChildren(...shown.map(row => this.makeRow(row)));

    this.pager.hidden = lastPage === 0;
    const range = `${formatCount(start + 1)}–${formatCount(start + shown.length)}`;
    this.position.textContent = `${range} of ${formatCount(this.rows.length)}`;
    // A button that is truly disabled would drop the keyboard's focus.
    this.previous.setAttribute('aria-disabled', String(this.page === 0));
    this.next.setAttribute('aria-disabled', String(this.page === lastPage));
  }

  /** @param {Row} row */
  makeRow(row) {
    const cells = this.columns.map(column => {
      const content = column.cell ? column.cell(row) : String(column.value(row) ?? '');
      return element('td', {class: column.kind ?? ''}, content || ABSENT);
    });
    return element('tr', {}, ...cells);
  }
}

/**
 * @template Row
 * @param {string} title
 * @param {(row: Row) => number|null} value
 * @param {(value: number|null) => string} format
 * @param {string} unit
 * @returns {Column<Row>}
 */
function numberColumn(title, value, format = formatCount, unit = '') {
  return {title, unit, kind: 'number', value, cell: row => format(value(row))};
}

/** @type {Column<{run: number}>} */
const RUN_COLUMN = {
  title: 'Run',
  value: row => row.run,
  cell: runName,
};

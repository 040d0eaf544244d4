// Builds elements. Strings only ever become text nodes, so data cannot become markup.

/** @typedef {Node|string} Content */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {...Content} children
 */
function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    made.setAttribute(name, value);
  }
  made.append(...children);
  return made;
}

/** @param {string} id */
function byId(id) {
  const found = document.getElementById(id);
  if (!found) {
    throw new Error(`The page has no element "${id}"`);
  }
  return found;
}

/**
 * @param {string} label
 * @param {(pressed: HTMLButtonElement) => void} onPress
 */
function button(label, onPress) {
  const made = element('button', {type: 'button'}, label);
  made.addEventListener('click', () => onPress(made));
  return made;
}

/**
 * @param {'good'|'warning'|'bad'} tone
 * @param {string} text
 */
function badge(tone, text) { return element('span', {class: `badge ${tone}`}, text); }

/**
 * @param {Content} main
 * @param {string} note
 */
function withNote(main, note) { return element('div', {}, main, element('small', {}, note)); }

/**
 * @param {HTMLInputElement} input
 * @param {string} label
 */
function chip(input, label) { return element('label', {}, input, element('span', {}, label)); }

/**
 * Fills a radio group with metrics, of which the first starts out chosen.
 * @template {Metric} Choice
 * @param {string} id
 * @param {Choice[]} metrics
 * @param {() => void} onChange
 * @returns {() => Choice} Reads the choice.
 */
function metricSwitch(id, metrics, onChange) {
  let chosen = metrics[0];
  for (const metric of metrics) {
    const radio = element('input', {type: 'radio', name: id, value: metric});
    radio.checked = metric === chosen;
    radio.addEventListener('change', () => {
      chosen = metric;
      onChange();
    });
    byId(id).append(chip(radio, METRICS[metric].name));
  }
  return () => chosen;
}

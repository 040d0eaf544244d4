// Light and dark. The page follows the system until the reader chooses.

/** @param {() => void} onChange Canvases do not follow the style sheet, and need redrawing. */
function setUpTheme(onChange) {
  const systemIsDark = matchMedia('(prefers-color-scheme: dark)');
  /** @type {boolean|null} */
  let choseDark = null;
  const isDark = () => choseDark ?? systemIsDark.matches;

  function apply() {
    document.documentElement.dataset.theme = isDark() ? 'dark' : 'light';
    byId('theme').textContent = isDark() ? 'Light theme' : 'Dark theme';
  }

  systemIsDark.addEventListener('change', () => {
    apply();
    onChange();
  });
  byId('theme').addEventListener('click', () => {
    choseDark = !isDark();
    apply();
    onChange();
  });
  apply();
}

/** @param {string} variable */
function themeColour(variable) {
  return getComputedStyle(document.documentElement).getPropertyValue(variable).trim();
}

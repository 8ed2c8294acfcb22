const NAME = 'tercet.theme';

const ofSystem = () => (matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light');

export function applyTheme(): void {
  document.documentElement.dataset.theme = localStorage.getItem(NAME) ?? '';
}

/** Switching back to the system's theme follows the system again. */
export function switchTheme(): void {
  const next = (localStorage.getItem(NAME) ?? ofSystem()) === 'dark' ? 'light' : 'dark';
  if (next === ofSystem()) localStorage.removeItem(NAME);
  else localStorage.setItem(NAME, next);
  applyTheme();
}

const PATHS = {
  overview: 'M1.5 8.5h3l2-5.5 3 10 2-4.5h3',
  catalog: 'M2.5 2.5h4v4h-4zM9.5 2.5h4v4h-4zM2.5 9.5h4v4h-4zM9.5 9.5h4v4h-4z',
  tasks: 'M2 4.5l1.25 1.25L5.5 3.5M8.5 4.5H14M2 11.5l1.25 1.25 2.25-2.25M8.5 11.5H14',
  approvals: 'M2 9l1.75-6h8.5L14 9v4H2zM2 9h3.5l1 1.5h3l1-1.5H14',
  directory: 'M8 2a6 6 0 100 12A6 6 0 008 2zM2 8h12M8 2c3 3.5 3 8.5 0 12-3-3.5-3-8.5 0-12z',
  audit: 'M3.5 2h9v12h-9zM6 5.25h4M6 8h4M6 10.75h2',
  assistant: 'M2 3h12v8H7l-3 2.75V11H2z',
  accounts: 'M10.5 2.5a3 3 0 100 6 3 3 0 000-6zM8.4 7.6l-5.9 5.9M4.25 11.75L6 13.5M6.25 9.75L7.5 11',
  theme: 'M13.5 9.5a5.75 5.75 0 11-7-7 5 5 0 007 7z',
  leave: 'M6 2.5H2.5v11H6M6.5 8H14M11 5l3 3-3 3',
  copy: 'M5.5 5.5h8v8h-8zM10.5 3.5v-1h-8v8h1',
  check: 'M3 8.5l3.25 3.25L13 4.5',
  cross: 'M4 4l8 8M12 4l-8 8',
  search: 'M7 2.5a4.5 4.5 0 100 9 4.5 4.5 0 000-9zM10.5 10.5L14 14',
  person: 'M8 2.5a2.5 2.5 0 100 5 2.5 2.5 0 000-5zM3 13.5c.5-4.5 9.5-4.5 10 0',
  alert: 'M8 2a6 6 0 100 12A6 6 0 008 2zM8 5v3.5M8 11h0',
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg className="icon" viewBox="0 0 16 16" aria-hidden>
      <path d={PATHS[name]} />
    </svg>
  );
}

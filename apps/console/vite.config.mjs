export default {
  // Relative, so that a proxy may serve the console under any path.
  base: './',
  logLevel: 'warn',
  build: {
    outDir: '../../dist/apps/console',
    emptyOutDir: true,
    // The content security policy allows no data: URL.
    assetsInlineLimit: 0,
    modulePreload: false,
    reportCompressedSize: false,
    // TanStack Query marks its files "use client", which means nothing without server components.
    rolldownOptions: { checks: { moduleLevelDirective: false } },
    license: { fileName: 'licenses.md' },
  },
};

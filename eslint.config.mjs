import js from '@eslint/js';
import nx from '@nx/eslint-plugin';
import { defineConfig, globalIgnores } from 'eslint/config';
import ts from 'typescript-eslint';

const TESTS = ['**/*.spec.ts', '**/fixtures/**', '**/e2e/**'];
const HOSTING = ['config', 'loader', 'lock', 'http', 'admin', 'nest'];
const BASE = ['core', 'tasks', 'store', 'telemetry', 'outbound', 'files', 'access', 'clients', 'shell'];

/** Which projects each project may import, by Nx tag. docs/architecture.md gives the reasons. */
const MAY_IMPORT = {
  core: [],
  tasks: ['core', 'files'],
  store: ['core'],
  telemetry: ['core'],
  outbound: ['core'],
  nest: ['core'],
  files: ['core', 'outbound'],
  access: ['core', 'outbound'],
  clients: ['core', 'outbound'],
  shell: ['core', 'tasks', 'outbound', 'access'],
  upstreams: ['core', 'outbound', 'clients'],
  directory: ['core', 'outbound', 'clients'],
  assistant: ['core', 'shell'],
  protocol: ['shell'],
  config: [...BASE, 'upstreams', 'directory', 'assistant'],
  loader: ['core', 'shell', 'config', 'protocol'],
  lock: ['core', 'outbound', 'clients', 'config'],
  http: ['core', 'tasks', 'files', 'access', 'shell', 'config'],
  admin: [...BASE, 'upstreams', 'directory', 'config', 'http'],
  host: [...BASE, 'upstreams', 'directory', 'assistant', ...HOSTING],
  tercet: ['core', 'host'],
  testing: ['core', 'shell', 'clients', 'config', 'host'],
  app: [...BASE, ...HOSTING, 'protocol', 'host'],
  user: ['tercet', 'shell', 'testing'],
};

const TRANSPORTS = ['fastify', '@nestjs/platform-*', 'undici', '@modelcontextprotocol/*', '@a2a-js/*'];
const DRIVERS = ['ioredis', 'bullmq', 'libsql'];

const depConstraints = Object.entries(MAY_IMPORT).map(([tag, allowed]) => ({
  sourceTag: tag,
  onlyDependOnLibsWithTags: allowed,
  bannedExternalImports: ['core', 'tasks'].includes(tag) ? [...TRANSPORTS, ...DRIVERS] : [],
}));

export default defineConfig(
  globalIgnores(['**/dist', '.nx']),
  js.configs.recommended,
  {
    files: ['**/*.{ts,tsx}'],
    ignores: TESTS,
    extends: [ts.configs.strictTypeChecked],
    plugins: { '@nx': nx },
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@nx/enforce-module-boundaries': [
        'error',
        { depConstraints, checkDynamicDependenciesExceptions: ['#.*'] },
      ],
      '@typescript-eslint/no-confusing-void-expression': ['error', { ignoreArrowShorthand: true }],
      '@typescript-eslint/no-extraneous-class': ['error', { allowWithDecorator: true }],
      // Nest declares its option objects as classes.
      '@typescript-eslint/no-unsafe-class-instance-assignment': 'off',
      '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true, argsIgnorePattern: '^_' }],
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
    },
  },
  {
    files: ['libs/**/src/**/*.ts'],
    ignores: [...TESTS, 'libs/loader/src/register.ts'],
    rules: {
      'no-restricted-syntax': [
        'error',
        {
          selector: ':matches(AwaitExpression, ForOfStatement[await=true]):not(:function *)',
          message:
            'No top-level await: require() cannot load it, and Node 20 aborts if a thread is terminated as it begins.',
        },
      ],
    },
  },
  { files: TESTS, extends: [ts.configs.recommended] },
  { files: ['**/*.{cjs,mjs}', ...TESTS], rules: { 'no-undef': 'off' } },
);

export { accountRoutes } from './accounts.js';
export { approvalRoutes } from './approvals.js';
export { callbackRoutes } from './callbacks.js';
export { auditRoutes } from './audit.js';
export { consoleRoutes, type ConsoleAnswers, type ConsoleDependencies } from './console/routes.js';

export {
  checkInput,
  explain,
  keyHolders,
  type Explanation,
  type KeyHolder,
  type NeededApprovals,
  type RuleSummary,
  type UsedTool,
} from './explain.js';
export { eraseRoutes, type Erased } from './erase.js';
export { metricsRoutes, type MetricsDependencies } from './metrics.js';
export { operatorRoutes, type PresentedDetails, type PresentedTask } from './operator.js';
export { probeRoutes } from './probes.js';

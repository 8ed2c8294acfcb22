export { logSettings, openLog, type LogSettings, type LogTarget } from './log.js';
export { Metrics } from './metrics.js';

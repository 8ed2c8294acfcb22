export { clients } from '#clients';
export type { Connect, Session, ShellClient, Target, TaskClient, TaskReport } from '#clients';
export type { TestCaller } from './callers.js';
export { shellContract, type ContractOptions } from './contract/contract.js';
export { startGateway, type TestGateway, type TestGatewayOptions } from './start-gateway.js';

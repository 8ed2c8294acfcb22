const { runInContext, runInNewContext } = require('node:vm');
const { TestEnvironment } = require('jest-environment-node');

/** Fake timers replace the first two, Jest the third, and the last is special only under its own name. */
const LEFT_ALONE = ['Date', 'Intl', 'console', 'eval'];

const BUILT_INS = Object.entries(runInNewContext('Object.getOwnPropertyDescriptors(this)'))
  .filter(([name, { configurable }]) => configurable && !LEFT_ALONE.includes(name))
  .map(([name]) => name);

/**
 * In Jest's sandbox each mention of a global, even of `Object`, goes through native code and a proxy.
 * A variable of the same name is found first, and at no cost.
 */
module.exports = class extends TestEnvironment {
  async setup() {
    await super.setup();
    runInContext(`let { ${BUILT_INS.join()}, Buffer, process } = this;`, this.getVmContext());
  }
};

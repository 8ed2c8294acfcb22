const { existsSync } = require('node:fs');
const { resolve } = require('node:path');

/** Source files import each other as `./name.js`; under test that means `./name.ts`. */
module.exports = (request, options) => {
  const source = request.replace(/^(\..*)\.js$/, '$1.ts');
  const isOurs = source !== request && !options.basedir.includes('node_modules');
  return options.defaultResolver(
    isOurs && existsSync(resolve(options.basedir, source)) ? source : request,
    options,
  );
};

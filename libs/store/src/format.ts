/** The version of what both drivers store. docs/stores.md describes it. */
export const FORMAT_VERSION = 1;

export function newerFormat(version: number): string {
  return (
    `it has format version ${version}, and this release reads version ${FORMAT_VERSION}. ` +
    'Upgrade Tercet, or use another store'
  );
}
